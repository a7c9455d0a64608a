// What a dataset holds: classes and properties, search, and single resources.
import { ClassGraph } from "./charts.js";
import { Card, Empty, Loaded, Paged, Pager, Table, Term, address, api, count, html, number, useLoad } from "./kit.js";
import { useState } from "./vendor/libraries.js";

const READING = "Reading the dataset…";
const MOST_FOUND = 10;
const DOWNLOADS = { ntriples: "N-Triples", nquads: "N-Quads", turtle: "Turtle", jsonld: "JSON-LD" };

export function Contents({ name, version }) {
  const table = (kind) => api(`datasets/${name}/profile/${kind}`);
  const profile = useLoad(() => Promise.all(["classes", "properties"].map(table)), [version]);
  // Counting these takes longest, so the classes are drawn before they come.
  const links = useLoad(() => table("links"), [version]);
  const downloads = Object.entries(DOWNLOADS).map(
    ([format, title]) =>
      html`<a class="button" href="../api/datasets/${name}/download?format=${format}" download>${title}</a>`,
  );
  return html`<${Loaded} state=${profile} waiting=${READING}>${([classes, { triples, ...properties }]) => html`
    <${Card} title=${count(triples, "distinct triple")} aside=${triples > 0 && html`<span class="row"><small>Download</small>${downloads}</span>`}>
      ${
        classes.total
          ? html`<${ClassGraph} classes=${classes.rows} links=${links.data?.rows ?? []} dataset=${name} />`
          : html`<${Empty}>${triples ? "Nothing here has a class." : "This version is empty."}<//>`
      }
      <${Loaded} state=${links} waiting="Counting the links between classes…">${() => null}<//>
    <//>
    <div class="columns">
      <${Counts} title="Classes" columns=${["Class", "#Instances"]} ...${classes} dataset=${name} />
      <${Counts} title="Properties" columns=${["Property", "#Triples"]} ...${properties} />
    </div>`}<//>`;
}

const Counts = ({ title, columns, rows, total, dataset }) =>
  rows.length > 0 &&
  html`
  <${Card} title=${title} aside=${html`<small>${total > rows.length && `the largest ${number(rows.length)} of `}${number(total)}</small>`}>
    <${Paged} items=${rows}>${(page) => html`
      <${Table} columns=${columns}>${page.map(
        (row) => html`
        <tr><td><${Term} term=${row.term} dataset=${dataset} /></td><td class="number">${number(row.count)}</td></tr>`,
      )}
      <//>`}
    <//>
  <//>`;

export function Search({ dataset }) {
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const wanted = text.trim();
  const search = async () => {
    const { rows } = await api("search", { query: { text: wanted, dataset } });
    return rows.slice(0, MOST_FOUND).map((row) => row.term);
  };
  const found = useLoad(() => (wanted ? search() : undefined), [wanted], 200);
  const open = (term) => {
    setText("");
    location.hash = address(dataset, "resource", { node: term.node });
  };
  const onKeyDown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.data?.length) setActive((active + step + found.data.length) % found.data.length);
    if (event.key === "Enter" && found.data?.[active]) open(found.data[active]);
    if (event.key === "Escape") setText("");
  };
  const onInput = (event) => {
    setText(event.target.value);
    setActive(0);
  };
  return html`
    <div class="search">
      <input type="search" role="combobox" aria-expanded=${Boolean(wanted)} aria-label="Search" placeholder="Search names and IRIs" value=${text} ...${{ onInput, onKeyDown }} />
      ${
        wanted &&
        html`<div class="options" role="listbox"><${Loaded} state=${found} waiting="Searching…">${(terms) =>
          terms.length
            ? terms.map(
                (term, place) => html`
            <div role="option" aria-selected=${place === active} onMouseDown=${() => open(term)}>${term.name} <small><${Term} term=${term} /></small></div>`,
              )
            : html`<${Empty}>Nothing is called that.<//>`}<//></div>`
      }
    </div>`;
}

export const Resource = ({ name, version, query: { node } }) =>
  ["s", "o"].map((position) => html`<${Side} key=${position + node} ...${{ name, version, node, position }} />`);

function Side({ name, version, node, position }) {
  const [offset, setOffset] = useState(0);
  const page = useLoad(() => api("resource", { query: { dataset: name, node, position, offset } }), [version, offset]);
  const isSubject = position === "s";
  return html`<${Loaded} state=${page} waiting=${isSubject ? READING : ""}>${({ node: term, rows, has_more }) => html`
    <${Card} title=${isSubject ? (term.name ?? term.text) : "Referred to by"} aside=${isSubject && html`<small class="iri">${node}</small>`}>
      ${
        rows.length
          ? html`
        <${Table} columns=${isSubject ? ["Property", "Value", "Stated by"] : ["Property", "Subject", "Stated by"]}>
          ${rows.map(
            ({ stated_by: [{ parts }], ...row }) => html`<tr>
            <td><${Term} term=${row.p} /></td>
            <td><${Term} term=${isSubject ? row.o : row.s} dataset=${name} /> ${row.g && html`<small>in <${Term} term=${row.g} /></small>`}</td>
            <td><small>${parts.slice(0, 5).join(", ")}${parts.length > 5 && ` and ${number(parts.length - 5)} more`}</small></td>
          </tr>`,
          )}
        <//>`
          : html`<${Empty}>${isSubject ? "This dataset states nothing about it." : "Nothing in this dataset."}<//>`
      }
      <${Pager} offset=${offset} hasMore=${has_more} onChange=${setOffset} />
    <//>`}<//>`;
}
