// A list of pairs to judge, beside the one that is selected.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { amend, go, here, type Query } from "../kit/address";
import { api } from "../kit/api";
import { Button, TextInput } from "../kit/controls";
import { Ago, Badge, Card, offsetIn, PAGE, Pager, Table } from "../kit/layout";
import { useLoad } from "../kit/loading";
import { Empty, Loaded, Notice } from "../kit/messages";
import type { Prefixes } from "../kit/terms";
import { Comparison, score } from "./comparison";
import type { LinkReport } from "./report";
import { keyOf, type Pair, titleOf, type Verdict, Verdicts } from "./verdicts";

export type ListName = "verify" | "accepted" | "rejected" | "verdicts";

interface Props {
  name: string;
  report: LinkReport;
  list: ListName;
  version: number | undefined;
  query: Query;
  prefixes: Prefixes;
  mayEdit: boolean;
}

const WHEN_EMPTY = {
  verify: "Nothing is left to verify.",
  accepted: "No pair is accepted.",
  rejected: "No pair is rejected.",
  verdicts: "No pair has a verdict.",
};

function belongsTo(list: ListName, { verdict, score: value }: Pair, accept: number | null): boolean {
  if (list === "verdicts") return verdict !== null;
  const isSure = verdict === "accept" || (value ?? 0) >= (accept ?? 0);
  return list === (verdict === "reject" ? "rejected" : isSure ? "accepted" : "verify");
}

/** A pair that is judged stays in the list, with its verdict, until another page is loaded. */
function usePairs({ name, report: { link, accept }, list, version, query }: Props) {
  const [, setChanges] = useState(0);
  const [refusals, setRefusals] = useState(0);
  const verdicts = useMemo(() => {
    return new Verdicts(name, link, (wasRefused) => (wasRefused ? setRefusals : setChanges)((old) => old + 1));
  }, [name, link]);
  const [words, offset] = [query.words ?? "", offsetIn(query.offset)];
  async function loadPage() {
    await verdicts.settled;
    const loadedAt = performance.now();
    const path = `links/${name}/${list === "verdicts" ? "verdicts" : "pairs"}`;
    const page = await api<{ total: number; pairs: Pair[] }>(path, { query: { link, band: list, words, offset } });
    return { ...page, loadedAt };
  }
  const load = useLoad(loadPage, [link, list, words, offset], {
    version: `${version} ${refusals}`,
    delay: words ? 200 : 0,
  });
  const { pairs: loaded = [], total = 0, loadedAt = 0 } = load.data ?? {};
  const pairs = loaded.map((pair) => verdicts.current(pair, loadedAt));
  function turnTo(next: number, selected?: string) {
    go(here({ offset: next || undefined, pair: selected }));
    if (next === offset) load.reload();
  }
  // Those that were judged have left the server's list, and the later ones have moved up.
  const nextOffset = offset + pairs.filter((pair) => belongsTo(list, pair, accept)).length;
  return { verdicts, load, pairs, total, offset, words, turnTo, nextOffset };
}

export function Pairs(props: Props) {
  const { name, report, list, query, prefixes, mayEdit } = props;
  const { verdicts, load, pairs, total, offset, words, turnTo, nextOffset } = usePairs(props);
  const place = query.pair === "last" ? pairs.length - 1 : pairs.findIndex((pair) => keyOf(pair) === query.pair);
  const selected = pairs[Math.max(place, 0)];
  const hasMore = offset + pairs.length < total;
  // While the next page is on its way, a key must not judge the last pair of this one again.
  const leftPage = useRef<unknown>(undefined);
  const isReady = load.isCurrent && (leftPage.current !== load.data || Boolean(load.error));

  function move(step: 1 | -1) {
    if (!selected || !isReady) return;
    const neighbour = pairs[pairs.indexOf(selected) + step];
    if (neighbour) return amend({ pair: keyOf(neighbour) });
    if (step > 0 ? !hasMore : !offset) return;
    leftPage.current = load.data;
    // The verdict that leads here is not in `nextOffset` yet, so the page is turned once it has been drawn.
    setTurning(step);
  }
  const [turning, setTurning] = useState(0);
  useLayoutEffect(() => {
    if (!turning) return;
    setTurning(0);
    if (turning > 0) turnTo(nextOffset);
    else turnTo(Math.max(offset - PAGE, 0), "last");
  });
  function judge(verdict: Verdict) {
    if (!mayEdit || !selected || !isReady) return;
    verdicts.give(selected, verdict);
    if (verdict) move(1);
  }
  function undo() {
    const pair = mayEdit ? verdicts.undo() : undefined;
    if (!pair) return;
    amend({ pair: keyOf(pair) });
    if (!pairs.some((listed) => keyOf(listed) === keyOf(pair))) load.reload();
  }
  useKeys({
    a: () => judge("accept"),
    r: () => judge("reject"),
    w: () => judge(null),
    u: undo,
    j: () => move(1),
    k: () => move(-1),
  });

  const search = (
    <TextInput label="Find pairs" value={words} onChange={(text) => amend({ words: text, offset: "", pair: "" })} />
  );
  const undoButton = mayEdit && (
    <Button
      disabled={!verdicts.last}
      label={verdicts.last && `Undo the verdict on ${titleOf(verdicts.last.pair)}`}
      onClick={undo}
    >
      Undo <kbd>u</kbd>
    </Button>
  );
  const verdictButtons = mayEdit && (
    <>
      <Button disabled={!isReady} onClick={() => judge("accept")}>
        Accept <kbd>a</kbd>
      </Button>
      <Button disabled={!isReady} onClick={() => judge("reject")}>
        Reject <kbd>r</kbd>
      </Button>
      <Button disabled={!isReady || !selected?.verdict} onClick={() => judge(null)}>
        Withdraw <kbd>w</kbd>
      </Button>
    </>
  );
  return (
    <>
      {verdicts.refusals.length > 0 && (
        <Notice tone="bad">
          {verdicts.refusals.join("\n")}
          <Button onClick={() => verdicts.dismissRefusals()}>Dismiss</Button>
        </Notice>
      )}
      <div class="columns">
        <Card title="Pairs" aside={[search, undoButton]}>
          <Loaded load={load}>
            {() =>
              pairs.length ? (
                <PairTable pairs={pairs} selected={selected} showsJudges={list === "verdicts"} />
              ) : (
                <Empty>{words ? "No pair has all these words." : WHEN_EMPTY[list]}</Empty>
              )
            }
          </Loaded>
          <Pager offset={offset} total={total} onChange={(next) => turnTo(next > offset ? nextOffset : next)} />
          <p class="remark">
            <kbd>j</kbd> and <kbd>k</kbd> move through the pairs. A verdict reaches the dataset with the next run.
          </p>
        </Card>
        {selected && (
          <Card title="Side by side" aside={verdictButtons}>
            <Comparison key={keyOf(selected)} name={name} link={report.link} pair={selected} prefixes={prefixes} />
          </Card>
        )}
      </div>
    </>
  );
}

function PairTable({ pairs, selected, showsJudges }: { pairs: Pair[]; selected?: Pair; showsJudges: boolean }) {
  const frame = useRef<HTMLDivElement>(null);
  const selectedKey = selected && keyOf(selected);
  useEffect(() => {
    if (selectedKey) frame.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }, [selectedKey]);
  return (
    <div class="short pairs" ref={frame}>
      <Table columns={["Source", "Target", "#Score", "Verdict"]}>
        {pairs.map((pair) => (
          <tr key={keyOf(pair)} aria-selected={pair === selected} onClick={() => amend({ pair: keyOf(pair) })}>
            <td>{pair.source_label}</td>
            <td>{pair.target_label}</td>
            <td class="number">{pair.score === null ? "" : score(pair.score)}</td>
            <td>
              {pair.verdict && <Badge tone={pair.verdict === "accept" ? "good" : "bad"}>{pair.verdict}ed</Badge>}{" "}
              {showsJudges && pair.verdict && pair.time && (
                <small>
                  {pair.by} <Ago time={pair.time} />
                </small>
              )}
            </td>
          </tr>
        ))}
      </Table>
    </div>
  );
}

/** Single letters, pressed anywhere but in an input. Holding one down repeats only a move. */
function useKeys(actions: Record<string, () => void>) {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      const isTyping = event.target instanceof Element && event.target.matches("input, select");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      if (!event.repeat || "jk".includes(event.key)) latest.current[event.key]?.();
    }
    addEventListener("keydown", onKey);
    window.focus(); // Or Airflow's own page would get the keys.
    return () => removeEventListener("keydown", onKey);
  }, []);
}
