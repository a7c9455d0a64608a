// A dataset's versions, and what each was made from and changed.
import { type Query, specAddress } from "../kit/address";
import { Ago, Badge, Card, Table } from "../kit/layout";
import { Empty, Loaded, type Tone } from "../kit/messages";
import { type ListPage, usePages } from "../kit/pages";
import { type Quad, Statements } from "../kit/terms";
import { number } from "../kit/text";
import type { TabProps, VersionSize } from "../project";
import { SizePlot } from "./size-plot";

interface Inputs extends ListPage<{ part: string; change: string; quads: number | null }> {
  before: number;
  run: string;
  datasets: Record<string, number | null>;
}

const CHANGE_TONES: Record<string, Tone> = { added: "good", removed: "bad", held: "warn" };

export function Versions(props: TabProps) {
  const { name, query } = props;
  if (!query.number) return <History {...props} />;
  return <Version key={query.number} name={name} chosen={Number(query.number)} query={query} />;
}

function History({ name, version, status, query }: TabProps) {
  type Entry = VersionSize & { summary: string; run: string };
  const { load, pager } = usePages<ListPage<Entry>>(`datasets/${name}/versions`, query, { version });
  return (
    <Card title="Versions" aside={<SizePlot versions={status.versions} width={240} height={44} />}>
      <Loaded load={load}>
        {({ rows }) => (
          <Table columns={["Version", "Committed", "#Quads", "Change", "Run"]}>
            {rows.map((row) => (
              <tr>
                <td>
                  <a href={specAddress(name, "versions", { number: row.number })}>Version {row.number}</a>
                </td>
                <td>
                  <Ago time={row.time} />
                </td>
                <td class="number">{number(row.size)}</td>
                <td>{row.summary}</td>
                <td>
                  <small>{row.run}</small>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      {pager}
    </Card>
  );
}

function Version({ name, chosen, query }: { name: string; chosen: number; query: Query }) {
  const path = `datasets/${name}/versions/${chosen}`;
  const { load, pager } = usePages<Inputs>(path, query);
  return (
    <Loaded load={load}>
      {({ before, run, datasets, rows }) => (
        <>
          <Card
            title={`Version ${chosen}`}
            aside={
              <small>
                Run {run}, compared with {before < 0 ? "nothing" : `version ${before}`}
              </small>
            }
          >
            {Object.entries(datasets).map(([source, at]) => (
              <p>
                {"Read "}
                {at === null || source === "ontologies" ? (
                  source
                ) : (
                  <a href={specAddress(source, "versions", { number: at })}>
                    {source}, version {at}
                  </a>
                )}
              </p>
            ))}
            {rows.length ? (
              <Table columns={["Input", "Change", "#Quads"]}>
                {rows.map((row) => (
                  <tr>
                    <td>{row.part}</td>
                    <td>
                      <Badge tone={CHANGE_TONES[row.change]}>{row.change}</Badge>
                    </td>
                    <td class="number">{row.quads !== null && number(row.quads)}</td>
                  </tr>
                ))}
              </Table>
            ) : (
              <Empty>No input changed.</Empty>
            )}
            {pager}
          </Card>
          <Changes title="Added" path={path} query={query} />
          <Changes title="Removed" path={path} query={query} />
        </>
      )}
    </Loaded>
  );
}

function Changes({ title, path, query }: { title: "Added" | "Removed"; path: string; query: Query }) {
  const options = { asking: { added: title === "Added" }, parameter: title.toLowerCase() };
  const { load, pager } = usePages<ListPage<Quad>>(`${path}/changes`, query, options);
  const total = load.data?.total ?? null; // A large change is not counted.
  return (
    <Card title={title} aside={total !== null && <small>{number(total)}</small>}>
      <Loaded load={load} waiting="Comparing the versions…">
        {({ rows }) => (rows.length ? <Statements quads={rows} /> : <Empty>Nothing.</Empty>)}
      </Loaded>
      {pager}
    </Card>
  );
}
