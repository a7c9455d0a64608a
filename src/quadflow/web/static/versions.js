// A dataset's versions, and what each was made from and changed.
import { SizePlot } from "./charts.js";
import {
  Ago,
  Badge,
  Card,
  Empty,
  Loaded,
  Pager,
  Statements,
  Table,
  address,
  api,
  html,
  number,
  useLoad,
} from "./kit.js";
import { useState } from "./vendor/libraries.js";

function usePage(path, query, inputs) {
  const [offset, setOffset] = useState(0);
  const state = useLoad(() => api(path, { query: { ...query, offset } }), [offset, ...inputs]);
  const { total, has_more: hasMore } = state.data ?? {};
  return [state, html`<${Pager} ...${{ offset, total, hasMore }} onChange=${setOffset} />`];
}

export function Versions({ name, version, status, query }) {
  const [page, pager] = usePage(`datasets/${name}/versions`, {}, [version]);
  const chosen = query.number;
  if (chosen) return html`<${Version} key=${chosen} name=${name} chosen=${chosen} />`;
  return html`
    <${Card} title="Versions" aside=${html`<${SizePlot} versions=${status.versions} width=${320} height=${44} />`}>
      <${Loaded} state=${page}>${({ rows }) => html`
        <${Table} columns=${["Version", "Committed", "#Quads", "Change", "Run"]}>${rows.map(
          (row) => html`<tr>
          <td><a href=${address(name, "versions", { number: row.number })}>Version ${row.number}</a></td>
          <td><${Ago} time=${row.time} /></td>
          <td class="number">${number(row.size)}</td>
          <td>${row.summary}</td>
          <td><small>${row.run}</small></td>
        </tr>`,
        )}<//>`}
      <//>
      ${pager}
    <//>`;
}

function Version({ name, chosen }) {
  const path = `datasets/${name}/versions/${Number(chosen)}`;
  const [inputs, pager] = usePage(path, {}, []);
  return html`<${Loaded} state=${inputs}>${({ before, run, datasets, rows }) => html`
    <${Card} title="Version ${chosen}" aside=${html`<small>Run ${run}, compared with ${before < 0 ? "nothing" : `version ${before}`}</small>`}>
      ${Object.entries(datasets).map(
        ([source, at]) => html`
        <p>Read ${at === null ? source : html`<a href=${address(source, "versions", { number: at })}>${source}, version ${at}</a>`}</p>`,
      )}
      ${
        rows.length
          ? html`
        <${Table} columns=${["Input", "Change", "#Quads"]}>${rows.map(
          (row) => html`<tr>
          <td>${row.part}</td>
          <td><${Badge} tone=${{ added: "good", removed: "bad", held: "warn" }[row.change]}>${row.change}<//></td>
          <td class="number">${row.quads !== null && number(row.quads)}</td>
        </tr>`,
        )}<//>`
          : html`<${Empty}>No input changed.<//>`
      }
      ${pager}
    <//>
    ${[true, false].map((added) => html`<${Changes} ...${{ name, path, added }} />`)}`}<//>`;
}

function Changes({ name, path, added }) {
  const [page, pager] = usePage(`${path}/changes`, { added }, []);
  const total = page.data?.total ?? null; // A large change is not counted.
  return html`
    <${Card} title=${added ? "Added" : "Removed"} aside=${total !== null && html`<small>${number(total)}</small>`}>
      <${Loaded} state=${page} waiting="Comparing the versions…">${({ rows }) =>
        rows.length ? html`<${Statements} rows=${rows} dataset=${name} />` : html`<${Empty}>Nothing.<//>`}<//>
      ${pager}
    <//>`;
}
