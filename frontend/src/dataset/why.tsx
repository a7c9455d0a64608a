// A statement's way from its files, rows and rules, as `quadflow why` traces it.
import { api } from "../kit/api";
import { Badge } from "../kit/layout";
import { useLoad } from "../kit/loading";
import { Empty, Loaded, Message } from "../kit/messages";
import { type Quad, TermView } from "../kit/terms";
import { count, number } from "../kit/text";

interface Source {
  name: string;
  unit: string;
  numbers: number[];
  more: number;
  repository: string | null;
  commit: string | null;
}

interface Reason {
  text: string;
  rule: string | null;
  details: string[];
  sources: Source[];
  premises: Origin[];
  more: number;
}

interface Origin extends Quad {
  dataset: string;
  version: number | null;
  warnings: string[];
  reasons: Reason[];
  more: number;
}

export function Why({ quad: [s, p, o], datasets }: { quad: [string, string, string]; datasets: string[] }) {
  const origins = useLoad(() => api<Origin[]>("why", { query: { s, p, o, dataset: datasets } }), [s, p, o, datasets]);
  return (
    <Loaded load={origins} waiting="Tracing the statement…">
      {(found) =>
        found.length ? found.map((origin) => <OriginTree origin={origin} />) : <Empty>It is no longer stated.</Empty>
      }
    </Loaded>
  );
}

function OriginTree({ origin }: { origin: Origin }) {
  return (
    <div class="tree">
      <TermView term={origin.s} /> <TermView term={origin.p} isLinked={false} /> <TermView term={origin.o} />{" "}
      <Badge>{origin.version === null ? origin.dataset : `${origin.dataset}, version ${origin.version}`}</Badge>
      {origin.warnings.map((warning) => (
        <div class="remark">
          <Message text={warning} />
        </div>
      ))}
      {origin.reasons.map((reason) => (
        <div class="tree">
          <Message text={reason.text} /> {reason.rule && <small>{reason.rule}</small>}
          {[...reason.details, ...reason.sources.map(described)].map((line) => (
            <div>{line}</div>
          ))}
          {reason.premises.map((premise) => (
            <OriginTree origin={premise} />
          ))}
          {reason.more > 0 && <div class="remark">And from at least {count(reason.more, "more statement")}.</div>}
        </div>
      ))}
      {origin.more > 0 && <div class="remark">And in at least {count(origin.more, "other way")}.</div>}
    </div>
  );
}

function described({ name, unit, numbers, more, repository, commit }: Source): string {
  const rows = numbers.length ? `, ${unit}${numbers.length > 1 ? "s" : ""} ${numbers.join(", ")}` : "";
  const rest = more ? ` and ${number(more)} more` : "";
  return `from ${name}${rows}${rest}${commit ? `, at commit ${commit} of ${repository}` : ""}`;
}
