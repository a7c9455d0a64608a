// The one way in which pages say what went wrong, or what is still to come.
import type { ComponentChildren } from "preact";
import { specAddress } from "./address";
import type { Load } from "./loading";

export type Tone = "good" | "warn" | "bad" | "busy" | "";

// Messages are also written for the terminal. Where a page does what a command does, it stands in the command's place.
const PAGES_FOR_COMMANDS: [RegExp, string, (name: string) => string][] = [
  [/^quadflow shapes (\S+)$/, "The tab Type mapping", (name) => specAddress(name, "mapping")],
  [/^quadflow rejects (\S+)$/, "The tab Type mapping", (name) => specAddress(name, "mapping")],
  [/^quadflow links (\S+) --band verify$/, "the tab Links", (name) => specAddress(name, "links", { view: "verify" })],
];

/** Messages put keys and commands between backticks. */
export function Message({ text }: { text: string }) {
  return <>{text.split(/`([^`\n]+)`/).map((piece, place) => (place % 2 ? quoted(piece) : piece))}</>;
}

function quoted(piece: string) {
  for (const [command, title, pageOf] of PAGES_FOR_COMMANDS) {
    const name = piece.match(command)?.[1];
    if (name) return <a href={pageOf(name)}>{title}</a>;
  }
  return <code>{piece}</code>;
}

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export function Failure({ error, children }: { error?: Error; children?: ComponentChildren }) {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <Message text={error.message} />
      {children}
    </Notice>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

interface LoadedProps<T> {
  load: Load<T>;
  waiting?: string;
  children: (data: T) => ComponentChildren;
}

/** What was loaded stays in place, with all that was typed into it, while a poll fails or newer data is on its way. */
export function Loaded<T>({ load, waiting = "Loading…", children }: LoadedProps<T>) {
  const { data, isCurrent } = load;
  const error = isCurrent ? load.error : undefined;
  return (
    <>
      <Failure error={error}>
        {data !== undefined && " What is shown may be out of date."}
        <button type="button" onClick={load.reload}>
          Try again
        </button>
      </Failure>
      {data === undefined ? (
        !error && waiting && <Empty>{waiting}</Empty>
      ) : (
        <div aria-busy={!isCurrent}>{children(data)}</div>
      )}
    </>
  );
}
