// A SPARQL editor over the endpoint.
import { FederatedCalls, askFederation } from "./federated.js";
import { Card, Empty, Failure, Paged, Table, Term, count, download, html, number, request, useAction } from "./kit.js";
import { LINE_FORMATS, MOST_ROWS, firstRows } from "./results.js";
import * as libraries from "./vendor/libraries.js";

const { EditorView, useEffect, useRef, useState } = libraries;

const EXAMPLES = {
  "Some triples": "SELECT ?s ?p ?o {\n  ?s ?p ?o\n} LIMIT 100",
  "Classes by size":
    "SELECT ?class (COUNT(*) AS ?instances) {\n  ?s a ?class\n} GROUP BY ?class ORDER BY DESC(?instances)",
  "Things by label":
    'SELECT ?thing ?label {\n  ?thing rdfs:label ?label\n  FILTER (CONTAINS(LCASE(?label), "a"))\n} LIMIT 100',
  "Named graphs": "SELECT DISTINCT ?graph {\n  GRAPH ?graph {}\n} LIMIT 100",
};
const KEYWORDS =
  "SELECT DISTINCT CONSTRUCT DESCRIBE ASK WHERE FILTER OPTIONAL UNION MINUS GRAPH VALUES BIND GROUP ORDER HAVING LIMIT OFFSET COUNT";
const DOWNLOADS = {
  table: { CSV: ["text/csv", "csv"], JSON: ["application/sparql-results+json", "json"] },
  graph: { Turtle: ["text/turtle", "ttl"], "N-Triples": ["application/n-triples", "nt"] },
};

function useEditor(prefixes, onRun) {
  const [holder, view, run] = [useRef(), useRef(), useRef()];
  run.current = onRun;
  useEffect(() => {
    const words = [
      ...KEYWORDS.split(" "),
      ...Object.entries(prefixes).map(([prefix, iri]) => ({ label: `${prefix}:`, detail: iri })),
    ];
    const keys = [
      { key: "Mod-Enter", run: () => (run.current(), true) },
      ...libraries.defaultKeymap,
      ...libraries.historyKeymap,
    ];
    view.current = new EditorView({
      parent: holder.current,
      doc: sessionStorage.getItem("quadflow.query") ?? EXAMPLES["Some triples"],
      extensions: [
        libraries.keymap.of(keys),
        libraries.lineNumbers(),
        libraries.history(),
        libraries.bracketMatching(),
        libraries.StreamLanguage.define(libraries.sparql),
        libraries.syntaxHighlighting(libraries.classHighlighter),
        libraries.autocompletion({ override: [libraries.completeFromList(words)], activateOnTyping: false }),
        EditorView.contentAttributes.of({ "aria-label": "SPARQL" }),
        EditorView.updateListener.of(
          (update) => update.docChanged && sessionStorage.setItem("quadflow.query", update.state.doc),
        ),
      ],
    });
    return () => view.current.destroy();
  }, []);
  const read = () => view.current.state.doc.toString();
  return {
    holder,
    read,
    write: (insert) => view.current.dispatch({ changes: { from: 0, to: read().length, insert } }),
  };
}

export function QueryPage({ project: { specs, prefixes }, spec }) {
  const [over, setOver] = useState(spec?.name ?? "");
  const sources = specs.filter((spec) => spec.has_dataset || spec.kind === "federation");
  const isFederation = sources.find((spec) => spec.name === over)?.kind === "federation";
  const asking = useAction(async (onlyPlan = false) => {
    const [query, start] = [editor.read(), performance.now()];
    const body = new URLSearchParams({ query, ...(over && { [isFederation ? "federation" : "dataset"]: over }) });
    const ask = (accept) => request("sparql", { method: "POST", body, headers: { Accept: accept } });
    const found = isFederation
      ? await askFederation(over, query, onlyPlan, prefixes)
      : await firstRows(await ask(LINE_FORMATS), prefixes);
    return { ...found, ask, dataset: !isFederation && over, seconds: (performance.now() - start) / 1000 };
  });
  const editor = useEditor(prefixes, () => asking.isBusy || asking.run());
  const choose = (event) => {
    editor.write(EXAMPLES[event.target.value]);
    event.target.selectedIndex = 0;
  };
  return html`
    <div class="heading">
      <select aria-label="Data to ask" onChange=${(event) => setOver(event.target.value)}>
        <option value="">All datasets</option>
        ${sources.map((spec) => html`<option value=${spec.name} selected=${spec.name === over}>${spec.name}${spec.kind === "federation" && " (federation)"}</option>`)}
      </select>
      <select aria-label="Examples" onChange=${choose}><option hidden>Examples</option>${Object.keys(EXAMPLES).map((title) => html`<option>${title}</option>`)}</select>
      <small class="grow">Ctrl-Enter asks. Ctrl-Space completes.</small>
      ${isFederation && html`<button disabled=${asking.isBusy} onClick=${() => asking.run(true)}>Plan only</button>`}
      <button class="primary" disabled=${asking.isBusy} onClick=${() => asking.run()}>${asking.isBusy ? "Asking…" : "Ask"}</button>
    </div>
    <div ref=${editor.holder} />
    <details class="prefixes">
      <summary>Prefixes that need no declaring</summary>
      <pre>${Object.entries(prefixes).map(([prefix, iri]) => `PREFIX ${prefix}: <${iri}>\n`)}</pre>
    </details>
    <${Failure} error=${asking.error} />
    ${(asking.result?.rows || asking.result?.answer) && html`<${Answer} ...${asking.result} />`}
    ${asking.result?.federated && html`<${FederatedCalls} ...${asking.result.federated} />`}`;
}

function Answer({ answer, columns, rows, isGraph, isCut, ask, dataset, seconds }) {
  const saving = useAction(async ([type, extension]) =>
    download(await (await ask(type)).blob(), `answer.${extension}`),
  );
  if (answer) return html`<${Card} title="Answer"><strong>${answer}</strong><//>`;
  const size = isCut
    ? `The first ${number(MOST_ROWS)} rows; a download has all.`
    : `${count(rows.length, "row")} in ${seconds.toFixed(1)} s`;
  const buttons = Object.entries(DOWNLOADS[isGraph ? "graph" : "table"]).map(
    ([title, format]) => html`<button disabled=${saving.isBusy} onClick=${() => saving.run(format)}>${title}</button>`,
  );
  return html`
    <${Card} title="Answer" aside=${html`<span class="row"><small>${size}</small>${buttons}</span>`}>
      <${Failure} error=${saving.error} />
      ${
        rows.length
          ? html`<${Paged} items=${rows}>${(page) => html`
        <${Table} columns=${columns}>${page.map((row) => html`<tr>${row.map((term) => html`<td><${Term} term=${term} dataset=${dataset} /></td>`)}</tr>`)}<//>`}
      <//>`
          : html`<${Empty}>Nothing matches.<//>`
      }
    <//>`;
}
