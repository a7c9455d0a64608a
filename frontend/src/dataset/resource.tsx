// One resource, across all datasets that the person may read.
import type { ComponentChildren } from "preact";
import { amend, type Query, resourceAddress, specAddress } from "../kit/address";
import { type Arrow, type Box, Diagram } from "../kit/diagram";
import { Card, Table } from "../kit/layout";
import type { Load } from "../kit/loading";
import { Empty, Loaded } from "../kit/messages";
import { type ListPage, usePages } from "../kit/pages";
import { InGraph, type Quad, type Term, TermView } from "../kit/terms";
import { listing } from "../kit/text";
import { Why } from "./why";

export interface Stated extends Quad {
  /** Subject, predicate and object in N-Triples spelling. */
  quad: [string, string, string];
  stated_by: { dataset: string; parts: string[] }[];
}

export interface StatedPage extends ListPage<Stated> {
  node: Term;
}

const MOST_NEIGHBOURS_EACH_WAY = 10;

export function ResourcePage({ query }: { query: Query }) {
  const { node } = query;
  const about = usePages<StatedPage>("resource", query, { asking: { node, position: "s" } });
  const referring = usePages<StatedPage>("resource", query, {
    asking: { node, position: "o" },
    parameter: "referring",
  });
  const term = about.load.data?.node;
  return (
    <>
      <div class="heading">
        <h1>{term?.name ?? term?.text}</h1>
        <small class="iri">{node}</small>
      </div>
      {term && (
        <Neighbours term={term} about={about.load.data?.rows ?? []} referring={referring.load.data?.rows ?? []} />
      )}
      <Side title="Statements" other="o" query={query} {...about} />
      <Side title="Referred to by" other="s" query={query} {...referring} />
    </>
  );
}

function Neighbours({ term, about, referring }: { term: Term; about: Stated[]; referring: Stated[] }) {
  const boxes = new Map<string, Box>([["", { id: "", title: term.name ?? term.text, tone: "busy" }]]);
  const arrows: Arrow[] = [];
  const sides = [
    { rows: about, other: "o" },
    { rows: referring, other: "s" },
  ] as const;
  let isCut = false;
  for (const { rows, other } of sides) {
    const leading = rows.filter((row) => row[other].node && row[other].node !== term.node);
    isCut ||= leading.length > MOST_NEIGHBOURS_EACH_WAY;
    for (const row of inTurns(leading).slice(0, MOST_NEIGHBOURS_EACH_WAY)) {
      const { node = "", name, text } = row[other];
      const id = other + node;
      boxes.set(id, { id, title: name ?? text, href: resourceAddress(node) });
      arrows.push(other === "o" ? { from: "", to: id, label: row.p.text } : { from: id, to: "", label: row.p.text });
    }
  }
  if (!arrows.length) return null;
  return (
    <Card title="Neighbours" aside={isCut && <small>Some of them. All are listed below.</small>}>
      <Diagram label="The resource among its neighbours" boxes={[...boxes.values()]} arrows={arrows} />
    </Card>
  );
}

/** The first statement of each property, then the second of each, so that none is crowded out. */
function inTurns(rows: Stated[]): Stated[] {
  const seen = new Map<string, number>();
  const numbered = rows.map((row) => {
    const turn = seen.get(row.quad[1]) ?? 0;
    seen.set(row.quad[1], turn + 1);
    return { row, turn };
  });
  return numbered.sort((a, b) => a.turn - b.turn).map(({ row }) => row);
}

interface SideProps {
  title: string;
  other: "s" | "o";
  query: Query;
  load: Load<StatedPage>;
  pager: ComponentChildren;
}

function Side({ title, other, query, load, pager }: SideProps) {
  return (
    <Card title={title}>
      <Loaded load={load} waiting="Reading the datasets…">
        {({ rows }) =>
          rows.length ? (
            <Table columns={["Property", other === "o" ? "Value" : "Subject", "Stated by", ""]}>
              {rows.map((row) => (
                <StatementRow row={row} other={other} asked={query.why} />
              ))}
            </Table>
          ) : (
            <Empty>None in the datasets that you may read.</Empty>
          )
        }
      </Loaded>
      {pager}
    </Card>
  );
}

function StatementRow({ row, other, asked }: { row: Stated; other: "s" | "o"; asked: string | undefined }) {
  const key = row.quad.join(" ");
  const isOpen = asked === key;
  return (
    <>
      <tr>
        <td>
          <TermView term={row.p} isLinked={false} />
        </td>
        <td>
          <TermView term={row[other]} />
          <InGraph graph={row.g} />
        </td>
        <td>
          {row.stated_by.map(({ dataset, parts }) => (
            <div>
              <a href={specAddress(dataset)}>{dataset}</a> <small>{listing(parts, 5)}</small>
            </div>
          ))}
        </td>
        <td class="number">
          <button type="button" class="quiet" aria-expanded={isOpen} onClick={() => amend({ why: isOpen ? "" : key })}>
            Why?
          </button>
        </td>
      </tr>
      {isOpen && (
        <tr>
          <td colSpan={4}>
            <Why quad={row.quad} datasets={row.stated_by.map(({ dataset }) => dataset)} />
          </td>
        </tr>
      )}
    </>
  );
}
