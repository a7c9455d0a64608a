// The last report of a publication's SHACL gate, by shape and by node.
import { go, here, type Query } from "./kit/address";
import { api } from "./kit/api";
import { Ago, Badge, Card, Paged, Table } from "./kit/layout";
import { useLoad } from "./kit/loading";
import { Empty, Loaded } from "./kit/messages";
import { type ListPage, usePages } from "./kit/pages";
import { type Term, TermView } from "./kit/terms";
import { count, number } from "./kit/text";
import type { TabProps } from "./project";

interface Counts {
  violations: number;
  warnings: number;
}

interface Report extends Counts {
  time: string;
  shapes: (Counts & { shape: string })[];
  nodes: (Counts & { focus: string; term: Term })[];
  node_count: number;
}

interface Result {
  severity: string;
  focus_term: Term;
  path_term: Term;
  value: string | null;
  message: string;
  constraint: string;
  shape: string;
  dataset: string | null;
  part: string | null;
}

export function Validation({ name, status, query }: TabProps) {
  const version = JSON.stringify([status.notices, status.dag?.run]);
  const load = useLoad(() => api<Report | null>(`validations/${name}`), [name], { version });
  return (
    <Loaded load={load}>
      {(report) =>
        report ? (
          <>
            <p>
              The data had {count(report.violations, "violation")} and {count(report.warnings, "warning")} when it was
              checked <Ago time={report.time} />.
            </p>
            {report.node_count > 0 && (
              <>
                <Groups report={report} query={query} />
                <Results name={name} query={query} time={report.time} />
              </>
            )}
          </>
        ) : (
          <Empty>No run of this spec has checked data against SHACL shapes.</Empty>
        )
      }
    </Loaded>
  );
}

function Groups({ report: { shapes, nodes, node_count }, query }: { report: Report; query: Query }) {
  const some = node_count > nodes.length ? `the worst ${number(nodes.length)} of ` : "";
  return (
    <div class="columns">
      <Card title="By shape">
        <GroupTable
          by="shape"
          query={query}
          rows={shapes.map((row) => ({ ...row, id: row.shape, title: row.shape }))}
        />
      </Card>
      <Card title="By node" aside={<small>{some + number(node_count)}</small>}>
        <GroupTable
          by="node"
          query={query}
          rows={nodes.map((row) => ({ ...row, id: row.focus, title: row.term.text }))}
        />
      </Card>
    </div>
  );
}

interface GroupProps {
  by: "shape" | "node";
  rows: (Counts & { id: string; title: string })[];
  query: Query;
}

function GroupTable({ by, rows, query }: GroupProps) {
  return (
    <Paged items={rows}>
      {(page) => (
        <div class="shorter">
          <Table columns={[by === "shape" ? "Shape" : "Node", "#Violations", "#Warnings"]}>
            {page.map((row) => (
              <tr aria-selected={query[by] === row.id}>
                <td class="iri">
                  <a href={here({ shape: undefined, node: undefined, offset: undefined, [by]: row.id })}>{row.title}</a>
                </td>
                <td class="number">{number(row.violations)}</td>
                <td class="number">{number(row.warnings)}</td>
              </tr>
            ))}
          </Table>
        </div>
      )}
    </Paged>
  );
}

function Results({ name, query, time }: { name: string; query: Query; time: string }) {
  const { shape, node } = query;
  const options = { asking: { shape, node }, version: time };
  const { load, pager } = usePages<ListPage<Result>>(`validations/${name}/results`, query, options);
  const filters = (
    <>
      <input
        type="search"
        aria-label="A node's IRI"
        placeholder="A node's IRI"
        key={node}
        defaultValue={node}
        onChange={(event) => go(here({ node: event.currentTarget.value, offset: undefined }))}
      />
      {(shape || node) && <a href={here({ shape: undefined, node: undefined, offset: undefined })}>Show all</a>}
    </>
  );
  return (
    <Card title={shape ? `Results of ${shape}` : "Results"} aside={filters}>
      <Loaded load={load}>
        {({ rows }) =>
          rows.length ? (
            <Table columns={["Node", "Path", "Value", "Result", "From"]}>
              {rows.map((row) => (
                <ResultRow row={row} />
              ))}
            </Table>
          ) : (
            <Empty>None.</Empty>
          )
        }
      </Loaded>
      {pager}
    </Card>
  );
}

function ResultRow({ row }: { row: Result }) {
  return (
    <tr>
      <td>
        <TermView term={row.focus_term} />
      </td>
      <td>
        <TermView term={row.path_term} isLinked={false} />
      </td>
      <td class="literal">{row.value}</td>
      <td>
        <Badge tone={["Warning", "Info"].includes(row.severity) ? "warn" : "bad"}>{row.severity}</Badge> {row.message}{" "}
        <small>
          {row.constraint} of {row.shape}
        </small>
      </td>
      <td>
        {row.dataset} <small>{row.part}</small>
      </td>
    </tr>
  );
}
