// The one way in which pages load, poll and act.
import { useEffect, useRef, useState } from "preact/hooks";
import { changes } from "./api";

export interface Load<T> {
  data?: T;
  error?: Error;
  /** False while `data` or `error` is still that of earlier inputs. */
  isCurrent: boolean;
  reload(): void;
}

interface LoadOptions {
  /** Seconds between polls. What is polled is also loaded again after each change that this page makes. */
  every?: number;
  /** Milliseconds to wait for more typing. */
  delay?: number;
  /** The same thing is loaded again when this changes. */
  version?: unknown;
}

/** A late answer to earlier inputs is dropped. If loading the same thing again fails, its data stays beside the error. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown[], options: LoadOptions = {}): Load<T> {
  const { every, delay = 0, version } = options;
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; data?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  const latest = useRef(load);
  latest.current = load;

  // biome-ignore lint/correctness/useExhaustiveDependencies: a new version or round is there only to start it again
  useEffect(() => {
    let isWanted = true;
    let timer = setTimeout(attempt, delay);
    async function attempt() {
      if (!(every && document.hidden)) {
        try {
          const data = await latest.current();
          if (isWanted) setState({ key, data });
        } catch (error) {
          if (isWanted)
            setState((old) => ({ key, data: old.key === key ? old.data : undefined, error: error as Error }));
        }
      }
      if (isWanted && every) timer = setTimeout(attempt, document.hidden ? 500 : every * 1000);
    }
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, every, delay, version, round]);

  useEffect(() => {
    if (!every) return;
    const again = () => setRound((old) => old + 1);
    changes.addEventListener("change", again);
    return () => changes.removeEventListener("change", again);
  }, [every]);

  return {
    data: state.data,
    error: state.error,
    isCurrent: state.key === key,
    reload: () => setRound((old) => old + 1),
  };
}

export interface Action<A extends unknown[], R> {
  run(...values: A): Promise<void>;
  isBusy: boolean;
  result?: R;
  error?: Error;
}

/** Something that the person starts. While it is under way, it cannot be started again. */
export function useAction<A extends unknown[], R>(action: (...values: A) => Promise<R>): Action<A, R> {
  const [state, setState] = useState<{ isBusy: boolean; result?: R; error?: Error }>({ isBusy: false });
  const isUnderWay = useRef(false);
  async function run(...values: A) {
    if (isUnderWay.current) return;
    isUnderWay.current = true;
    setState({ isBusy: true });
    try {
      setState({ isBusy: false, result: await action(...values) });
    } catch (error) {
      setState({ isBusy: false, error: error as Error });
    }
    isUnderWay.current = false;
  }
  return { ...state, run };
}
