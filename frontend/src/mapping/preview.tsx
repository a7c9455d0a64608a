// What a run would make of a mapping.
import { Empty, Message, Notice } from "../kit/messages";
import { type Quad, Statements, type Term } from "../kit/terms";
import { count, listing, number } from "../kit/text";

interface Reject {
  place: string;
  field: string;
  value: string | null;
  reason: string;
  action: string;
}

export interface Trial {
  has_files: boolean;
  files: string[];
  records: number;
  is_whole: boolean;
  quads: Quad[];
  classes: { term: Term; nodes: number }[];
  rejects: Reject[];
  failing: number;
  skipped: number;
  problems: string[];
  yaml: string;
}

const MOST_REJECTS_SHOWN = 5;

export const wouldStop = (trial: Trial) => trial.failing > 0 || trial.problems.length > 0;

export function Preview({ trial }: { trial: Trial }) {
  const { files, records, is_whole, quads, classes, rejects, failing, skipped, problems } = trial;
  const made = classes.map(({ term, nodes }) => `${number(nodes)} ${term.text}`);
  return (
    <>
      {problems.map((problem) => (
        <Notice tone="bad">
          <Message text={problem} />
        </Notice>
      ))}
      {failing > 0 && (
        <Notice tone="bad">
          {count(failing, "bad value")} would stop the run.
          <Rejects rejects={rejects.filter(({ action }) => action === "fail")} />
        </Notice>
      )}
      {skipped > 0 && (
        <Notice tone="warn">
          {count(skipped, "bad value")} would be skipped.
          <Rejects rejects={rejects.filter(({ action }) => action !== "fail")} />
        </Notice>
      )}
      {files.length > 0 && (
        <p>
          From {is_whole ? "all" : "the first"} {count(records, "record")} of {listing(files)}
          {made.length ? `: ${listing(made, 8)}.` : "."}
        </p>
      )}
      {quads.length > 0 && (
        <div class="short">
          <Statements quads={quads} isLinked={false} />
        </div>
      )}
      {!quads.length && !problems.length && (
        <Empty>
          {trial.has_files ? "It gives no triples." : "No file is at hand to try it on. Only a run fetches records."}
        </Empty>
      )}
      <details>
        <summary>As YAML</summary>
        <pre>{trial.yaml}</pre>
      </details>
    </>
  );
}

function Rejects({ rejects }: { rejects: Reject[] }) {
  return (
    <ul class="plain">
      {rejects.slice(0, MOST_REJECTS_SHOWN).map(({ place, field, value, reason }) => (
        <li>
          {[place, field].filter(Boolean).join(", ")}: {value === null ? "it" : `“${value}”`} <Message text={reason} />.
        </li>
      ))}
    </ul>
  );
}
