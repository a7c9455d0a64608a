// What a dataset holds: its classes and properties, and how the classes connect.
import { useEffect, useState } from "preact/hooks";
import { resourceAddress } from "../kit/address";
import { api } from "../kit/api";
import { type Arrow, type Box, Diagram } from "../kit/diagram";
import { Card, Paged, Table } from "../kit/layout";
import { useLoad } from "../kit/loading";
import { Empty, Failure, Loaded } from "../kit/messages";
import { type Term, TermView } from "../kit/terms";
import { count, number } from "../kit/text";
import type { TabProps } from "../project";

interface Counted {
  term: Term;
  count: number;
}

interface Counts {
  rows: Counted[];
  total: number;
}

interface ClassLinks {
  rows: { source: Term; property: Term; target: Term | null; count: number }[];
  has_more: boolean;
}

const DOWNLOADS = { ntriples: "N-Triples", nquads: "N-Quads", turtle: "Turtle", jsonld: "JSON-LD" };
const MOST_CLASSES = 16;
const UNCLASSED = "no class here";

export function Contents({ name, version }: TabProps) {
  const path = `datasets/${name}/profile`;
  const profile = useLoad(
    () => Promise.all([api<Counts>(`${path}/classes`), api<Counts & { triples: number }>(`${path}/properties`)]),
    [version],
  );
  const downloads = Object.entries(DOWNLOADS).map(([format, title]) => (
    <a class="button" href={`../api/datasets/${name}/download?format=${format}`} download>
      {title}
    </a>
  ));
  return (
    <Loaded load={profile} waiting="Reading the dataset…">
      {([classes, properties]) => (
        <>
          <Card title={count(properties.triples, "distinct triple")} aside={properties.triples > 0 && downloads}>
            {classes.total ? (
              <ClassDiagram key={version} path={path} classes={classes.rows.slice(0, MOST_CLASSES)} />
            ) : (
              <Empty>{properties.triples ? "Nothing here has a class." : "This version is empty."}</Empty>
            )}
          </Card>
          <div class="columns">
            <CountsCard title="Classes" columns={["Class", "#Instances"]} counts={classes} />
            <CountsCard title="Properties" columns={["Property", "#Triples"]} counts={properties} />
          </div>
        </>
      )}
    </Loaded>
  );
}

/** Counting the links takes longest, so they are added a step at a time. */
function ClassDiagram({ path, classes }: { path: string; classes: Counted[] }) {
  const [steps, setSteps] = useState(1);
  const links = useLoad(() => api<ClassLinks>(`${path}/links`, { query: { steps } }), [steps]);
  const needsMore = links.isCurrent && links.data?.has_more;
  useEffect(() => {
    if (needsMore) setSteps(steps + 1);
  }, [needsMore, steps]);

  const boxes = new Map<string, Box>();
  for (const { term, count: size } of classes) {
    const id = term.node ?? term.text;
    boxes.set(id, { id, title: term.text, notes: [number(size)], href: term.node && resourceAddress(term.node) });
  }
  const arrows: Arrow[] = [];
  for (const { source, property, target, count: size } of links.data?.rows ?? []) {
    const [from, to] = [boxes.get(source.node ?? source.text), target ? (target.node ?? target.text) : UNCLASSED];
    const label = `${property.text} (${number(size)})`;
    if (from && !target) boxes.set(UNCLASSED, { id: UNCLASSED, title: UNCLASSED });
    if (from?.id === to) from.notes?.push(`↻ ${label}`);
    else if (from) arrows.push({ from: from.id, to, label });
  }
  return (
    <>
      <Diagram label="How the classes connect" boxes={[...boxes.values()]} arrows={arrows} />
      <Failure error={links.error} />
      {!links.error && (links.data?.has_more ?? true) && <Empty>Counting the links between classes…</Empty>}
    </>
  );
}

function CountsCard({ title, columns, counts: { rows, total } }: { title: string; columns: string[]; counts: Counts }) {
  if (!rows.length) return null;
  const size = (total > rows.length ? `the largest ${number(rows.length)} of ` : "") + number(total);
  return (
    <Card title={title} aside={<small>{size}</small>}>
      <Paged items={rows}>
        {(page) => (
          <Table columns={columns}>
            {page.map((row) => (
              <tr>
                <td>
                  <TermView term={row.term} isLinked={title === "Classes"} />
                </td>
                <td class="number">{number(row.count)}</td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}
