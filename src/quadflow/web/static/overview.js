// Every spec with its state.
import { SizePlot } from "./charts.js";
import {
  Ago,
  Badge,
  Card,
  Empty,
  Loaded,
  Paged,
  Table,
  address,
  api,
  html,
  message,
  number,
  useLoad,
  useTicks,
} from "./kit.js";
import { useState } from "./vendor/libraries.js";

export const loadStatuses = (specs) => api("status", { query: { names: specs.map((spec) => spec.name).join("/") } });

// What the dataset says of itself, unless Airflow knows something newer or worse.
export function State({ status: { state, last_run: run, held } }) {
  if (run?.state === "queued" && run.is_paused) return html`<${Badge} tone="warn">paused<//>`;
  if (["queued", "running"].includes(run?.state)) return html`<${Badge} tone="busy">${run.state}<//>`;
  if (["broken spec", "unreadable"].includes(state)) return html`<${Badge} tone="bad">${state}<//>`;
  if (state === "failed" || (run?.state === "failed" && !held)) return html`<${Badge} tone="bad">last run failed<//>`;
  return html`<${Badge} tone=${{ ok: "good", "not built": "", "not run": "" }[state] ?? "warn"}>${state}<//>`;
}

export function attentionOf({ attention, last_run: run }) {
  const isUnexplained = run?.state === "failed" && !attention.length;
  return isUnexplained ? [`The run ${run.id} failed. The log of its failed task says why.`] : attention;
}

export function Overview({ project }) {
  const [wanted, setWanted] = useState("");
  if (!project.specs.length)
    return html`<${Empty}>No specs yet. Put one in include/specs/, or make a project with “quadflow init”.<//>`;
  const specs = project.specs.filter((spec) =>
    `${spec.name} ${spec.kind}`.toLowerCase().includes(wanted.toLowerCase()),
  );
  return html`
    <input type="search" class="filter" placeholder="Filter by name or kind" aria-label="Filter" onInput=${(event) => setWanted(event.target.value)} />
    ${specs.length ? html`<${Paged} items=${specs}>${(page) => html`<${Specs} specs=${page} />`}<//>` : html`<${Empty}>No spec matches.<//>`}`;
}

function Specs({ specs }) {
  const statuses = useLoad(() => loadStatuses(specs), [specs.map((spec) => spec.name).join(), useTicks(15)], 100);
  return html`<${Loaded} state=${statuses}>${(all) => html`
    <${Attention} statuses=${all.filter((status) => attentionOf(status).length)} />
    <${Card} title="Specs">
      <${Table} columns=${["Spec", "Kind", "State", "#Quads", "Size over versions", "Last commit", "Last run"]}>
        ${all.map((status) => html`<${Row} key=${status.name} status=${status} />`)}
      <//>
    <//>`}<//>`;
}

function Row({ status }) {
  const [latest] = status.versions;
  return html`<tr>
    <td><a href=${address(status.name, "")}>${status.name}</a><br /><small>${status.summary}</small></td>
    <td>${status.kind}</td>
    <td><${State} status=${status} /></td>
    <td class="number">${latest && number(latest.size)}</td>
    <td>${latest && html`<${SizePlot} versions=${status.versions} />`}</td>
    <td>${latest && html`<${Ago} time=${latest.time} />`}</td>
    <td>${status.last_run?.ended && html`<${Ago} time=${status.last_run.ended} />`}</td>
  </tr>`;
}

const Attention = ({ statuses }) =>
  statuses.length > 0 &&
  html`
  <${Card} title="Needs attention">
    <ul class="plain attention">${statuses.map((status) =>
      attentionOf(status)
        .slice(0, 3)
        .map(
          (line) => html`
      <li><a href=${address(status.name, { map: "mapping", link: "links" }[status.kind] ?? "")}>${status.name}</a><span>${message(line)}</span></li>`,
        ),
    )}
    </ul>
  <//>`;
