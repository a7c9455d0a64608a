// Finding resources in all datasets that the person may read.
import { useLayoutEffect, useState } from "preact/hooks";
import { address, go, here, type Query } from "../kit/address";
import { asChoices, Select } from "../kit/controls";
import { Card, Table } from "../kit/layout";
import { Empty, Loaded } from "../kit/messages";
import { type ListPage, usePages } from "../kit/pages";
import { type Term, TermView } from "../kit/terms";
import type { Project } from "../project";

interface Match {
  term: Term;
  /** The value with the words, if that is not its name. */
  matched: string | null;
  datasets: string[];
}

export function SearchBox({ query: { text: sought = "", dataset } }: { query: Query }) {
  const [text, setText] = useState(sought);
  useLayoutEffect(() => setText(sought), [sought]);
  return (
    <form
      class="search"
      onSubmit={(event) => {
        event.preventDefault();
        if (text.trim()) go(address(["search"], { text: text.trim(), dataset }));
      }}
    >
      <input
        type="search"
        aria-label="Search"
        placeholder="Search names, texts and IRIs"
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    </form>
  );
}

export function SearchPage({ project, query }: { project: Project; query: Query }) {
  const { text = "", dataset = "" } = query;
  const datasets = project.specs.filter((spec) => spec.has_dataset).map((spec) => spec.name);
  const choice = (
    <Select
      label="Where to search"
      value={dataset}
      choices={[["", "All datasets"], ...asChoices(datasets)]}
      onChange={(chosen) => go(here({ dataset: chosen, offset: undefined }))}
    />
  );
  return (
    <Card title={`Search for “${text}”`} aside={choice}>
      {text && <Matches key={`${text} ${dataset}`} query={query} />}
    </Card>
  );
}

function Matches({ query }: { query: Query }) {
  const asking = { text: query.text, dataset: query.dataset };
  const { load, pager } = usePages<ListPage<Match>>("search", query, { asking });
  return (
    <>
      <Loaded load={load} waiting="Searching…">
        {({ rows }) =>
          rows.length ? (
            <Table columns={["Resource", "Matched", "In"]}>
              {rows.map((row) => (
                <tr>
                  <td>
                    <TermView term={row.term} />
                  </td>
                  <td>{row.matched}</td>
                  <td>{row.datasets.join(", ")}</td>
                </tr>
              ))}
            </Table>
          ) : (
            <Empty>Nothing has all these words.</Empty>
          )
        }
      </Loaded>
      {pager}
    </>
  );
}
