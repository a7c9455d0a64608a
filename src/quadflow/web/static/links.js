// A link spec's last run, and its pairs to judge.
import { Histogram } from "./charts.js";
import {
  Badge,
  Card,
  Empty,
  Failure,
  Loaded,
  PAGE,
  Pager,
  Table,
  api,
  count,
  download,
  html,
  iriTerm,
  number,
  request,
  useAction,
  useLoad,
} from "./kit.js";
import { useEffect, useRef, useState } from "./vendor/libraries.js";

const BANDS = { verify: "To verify", accepted: "Accepted", rejected: "Rejected" };
const VERDICT_KEYS = { a: "accept", r: "reject", u: null };
const STEP_KEYS = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };
const score = (value) => (value === null ? "no value" : value.toFixed(3));

export function Links({ name, version, status, project, refresh }) {
  const [chosen, setChosen] = useState(0);
  const [verdicts, setVerdicts] = useState(0);
  const state = useLoad(() => api(`links/${name}`), [version, verdicts]);
  const onVerdict = () => {
    setVerdicts((old) => old + 1);
    refresh();
  };
  return html`<${Loaded} state=${state}>${({ reports }) => html`
    ${
      reports.length > 1 &&
      html`<select class="filter" aria-label="Interlink" onChange=${(event) => setChosen(event.target.selectedIndex)}>
      ${reports.map((report) => html`<option>${report.link}</option>`)}
    </select>`
    }
    <${Pairs} key=${chosen} report=${reports[chosen]} mayEdit=${status.may_edit} prefixes=${project.prefixes} ...${{ name, version, onVerdict }} />
    <${Report} name=${name} report=${reports[chosen]} />`}<//>`;
}

function Pairs({ name, version, report: { link, verify }, mayEdit, prefixes, onVerdict }) {
  const [band, setBand] = useState(verify ? "verify" : "accepted");
  const [offset, setOffset] = useState(0);
  const [place, setPlace] = useState(0);
  const [judged, setJudged] = useState(0);
  const page = useLoad(
    () => api(`links/${name}/pairs`, { query: { link, band, offset } }),
    [band, offset, version, judged],
  );
  const pairs = page.data?.pairs ?? [];
  const pair = pairs[Math.min(place, pairs.length - 1)];
  const judge = useAction(async (verdict) => {
    await request(`api/links/${name}/verdicts`, {
      method: "POST",
      body: { link, source: pair.source, target: pair.target, verdict },
    });
    setJudged((old) => old + 1);
    onVerdict();
  });
  // Until the list is fresh, a key would judge a pair that the user has not seen.
  const mayJudge = mayEdit && pair && !judge.isBusy && !page.isLoading;
  const onKey = useRef();
  onKey.current = (event) => {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in VERDICT_KEYS && mayJudge && !event.repeat) judge.run(VERDICT_KEYS[event.key]);
    if (!(event.key in STEP_KEYS) || !pair) return;
    event.preventDefault();
    setPlace(Math.max(0, Math.min(pairs.indexOf(pair) + STEP_KEYS[event.key], pairs.length - 1)));
  };
  useEffect(() => {
    const listener = (event) => onKey.current(event);
    addEventListener("keydown", listener);
    window.focus();
    return () => removeEventListener("keydown", listener);
  }, []);
  useEffect(() => void document.querySelector("tr[aria-selected=true]")?.scrollIntoView({ block: "nearest" }), [place]);
  useEffect(() => void (page.data && !pairs.length && offset && setOffset(offset - PAGE)), [page.data]);
  const show = (newBand, newOffset) => [setBand(newBand), setOffset(newOffset), setPlace(0)];
  const bands = Object.entries(BANDS).map(
    ([key, title]) =>
      html`<button class=${key === band ? "primary" : ""} onClick=${() => show(key, 0)}>${title}</button>`,
  );
  const action = (key, title) =>
    html`<button disabled=${!mayJudge} onClick=${() => judge.run(VERDICT_KEYS[key])}>${title} <kbd>${key}</kbd></button>`;
  return html`<div class="columns">
    <${Card} title="Pairs" aside=${html`<span class="row">${bands}</span>`}>
      <${Loaded} state=${page}>${() =>
        pairs.length
          ? html`
        <div class="short"><${Table} columns=${["Source", "Target", "#Score"]}>${pairs.map(
          (row, at) => html`
          <tr aria-selected=${row === pair} onClick=${() => setPlace(at)}>
            <td>${row.source_label}</td>
            <td>${row.target_label} ${row.verdict && html`<${Badge}>by hand<//>`}</td>
            <td class="number">${score(row.score)}</td>
          </tr>`,
        )}<//></div>`
          : html`<${Empty}>${band === "verify" ? "Nothing is left to verify." : `No pair is ${band}.`}<//>`}
      <//>
      <${Pager} offset=${offset} total=${page.data?.total} onChange=${(start) => show(band, start)} />
    <//>
    ${
      pair &&
      html`
      <${Card} title="Why" aside=${mayEdit && html`<span class="row">${action("a", "Accept")}${action("r", "Reject")}${pair.verdict && action("u", "Undo")}</span>`}>
        <${Failure} error=${judge.error} />
        <${Explanation} key=${pair.source + pair.target} ...${{ name, link, pair, prefixes }} />
        <p><small><kbd>j</kbd> and <kbd>k</kbd> move through the pairs. A verdict reaches the dataset with the next run.</small></p>
      <//>`
    }
  </div>`;
}

function Explanation({ name, link, pair: { source, target }, prefixes }) {
  const state = useLoad(() => api(`links/${name}/explanation`, { query: { link, source, target } }), [], 80);
  return html`
    <div class="sides">${[source, target].map((iri) => html`<div class="iri">${iriTerm(iri, prefixes).text}</div>`)}</div>
    <${Loaded} state=${state}>${({ tree }) => html`<${Operator} node=${tree} />`}<//>`;
}

const Operator = ({ node }) => html`
  <div class="tree">
    <strong>${node.label}</strong> <${Badge}>${score(node.score)}<//>
    <small> ${[node.distance != null && `distance ${+node.distance.toPrecision(4)}`, node.similarity != null && `similarity ${node.similarity}`, node.weight !== 1 && `weight ${node.weight}`, node.required && "required"].filter(Boolean).join(", ")}</small>
    ${node.source && html`<div class="sides"><div><${Values} input=${node.source} /></div><div><${Values} input=${node.target} /></div></div>`}
    ${node.children.map((child) => html`<${Operator} node=${child} />`)}
  </div>`;

const Values = ({ input }) => html`
  ${input.inputs.map((inner) => html`<${Values} input=${inner} />`)}
  <div><small class="iri">${input.label}</small> ${input.values.join(" | ") || html`<em>no value</em>`}</div>`;

function Report({ name, report }) {
  const figures = {
    ...Object.fromEntries(
      report.sides.map((side, at) => [`${at ? "Target" : "Source"} entities`, number(side.entities)]),
    ),
    Candidates: number(report.candidates),
    Accepted: number(report.accepted),
    "To verify": number(report.verify),
    Rejected: number(report.rejected),
    ...(report.estimated_precision != null && { "Estimated precision": score(report.estimated_precision) }),
    ...(report.quality && {
      Precision: score(report.quality.precision),
      Recall: score(report.quality.recall),
      F1: score(report.quality.f1),
    }),
  };
  const files = html`<span class="row">
    <small>Download</small>
    <a class="button" href="../api/datasets/${name}/download" download>Linkset</a>
    <a class="button" href="../api/links/${name}/void" download>VoID</a>
    <button onClick=${() => download(JSON.stringify(report, null, 1), `${name}.report.json`)}>Report</button>
  </span>`;
  return html`
    <${Card} title="Last run" aside=${files}>
      ${report.notes.map((note) => html`<p class="notice warn">${note}</p>`)}
      <dl class="figures">${Object.entries(figures).map(([title, value]) => html`<div><dt>${title}</dt><dd>${value}</dd></div>`)}</dl>
      <h3>Pairs by score</h3>
      <${Histogram} bins=${report.histogram} toneOf=${(bin) => (bin.low >= report.accept ? "good" : bin.high > report.threshold ? "warn" : "")} />
      <${Table} columns=${["Side", "Path", "#Entities with a value", "#Values"]}>${report.sides.map((side) =>
        side.paths.map(
          (path) => html`<tr>
        <td>${side.name}</td><td class="iri">${path.path}</td>
        <td class="number">${number(path.entities)} of ${number(side.entities)}</td><td class="number">${number(path.values)}</td>
      </tr>`,
        ),
      )}<//>
      <details><summary>How candidates were chosen from ${count(report.all_pairs, "pair")}</summary><pre>${report.plan}</pre></details>
      ${report.rule && html`<details><summary>The model that was learned</summary><pre>${report.rule}</pre></details>`}
    <//>`;
}
