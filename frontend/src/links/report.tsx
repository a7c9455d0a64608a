// What the last run says about itself.
import { download } from "../kit/api";
import { Button } from "../kit/controls";
import { Card, Table } from "../kit/layout";
import { Message, Notice } from "../kit/messages";
import { count, number } from "../kit/text";
import { score } from "./comparison";
import { Histogram, type Tally } from "./histogram";

export interface LinkReport {
  link: string;
  sides: { name: string; entities: number; paths: { path: string; entities: number; values: number }[] }[];
  all_pairs: number;
  notes: string[];
  plan: string;
  rule: string | null;
  candidates: number;
  threshold: number;
  accept: number | null;
  accepted: number;
  verify: number;
  quality: { precision: number; recall: number; f1: number } | null;
  estimated_precision: number | null;
}

function figuresOf({ sides, candidates, accepted, estimated_precision, quality }: LinkReport): Record<string, string> {
  return {
    ...Object.fromEntries(
      sides.map((side, place) => [`${place ? "Target" : "Source"} entities`, number(side.entities)]),
    ),
    Candidates: number(candidates),
    "Links committed": number(accepted),
    ...(estimated_precision !== null && { "Estimated precision": score(estimated_precision) }),
    ...(quality && { Precision: score(quality.precision), Recall: score(quality.recall), F1: score(quality.f1) }),
  };
}

export function Report({ name, report, tally }: { name: string; report: LinkReport; tally: Tally }) {
  const files = (
    <>
      <small>Download</small>
      <a class="button" href={`../api/datasets/${name}/download`} download>
        Linkset
      </a>
      <a class="button" href={`../api/links/${name}/void`} download>
        VoID
      </a>
      <Button onClick={() => download(JSON.stringify(report, null, 1), `${name}.report.json`)}>Report</Button>
    </>
  );
  return (
    <Card title="Last run" aside={files}>
      {report.notes.map((note) => (
        <Notice tone="warn">
          <Message text={note} />
        </Notice>
      ))}
      <dl class="figures">
        {Object.entries(figuresOf(report)).map(([title, value]) => (
          <div>
            <dt>{title}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <h3>Pairs by score, with the verdicts since</h3>
      <Histogram tally={tally} threshold={report.threshold} />
      <Table columns={["Side", "Path", "#Entities with a value", "#Values"]}>
        {report.sides.map((side) =>
          side.paths.map((path) => (
            <tr>
              <td>{side.name}</td>
              <td class="iri">{path.path}</td>
              <td class="number">
                {number(path.entities)} of {number(side.entities)}
              </td>
              <td class="number">{number(path.values)}</td>
            </tr>
          )),
        )}
      </Table>
      <details>
        <summary>How candidates were chosen from {count(report.all_pairs, "pair")}</summary>
        <pre>{report.plan}</pre>
      </details>
      {report.rule && (
        <details>
          <summary>The model that was learned</summary>
          <pre>{report.rule}</pre>
        </details>
      )}
    </Card>
  );
}
