// One spec: its state, and the tabs that its kind has.
import { Contents, Resource, Search } from "./dataset.js";
import { Empty, Failure, Loaded, address, api, html, message, useAction, useLoad, useTicks } from "./kit.js";
import { Links } from "./links.js";
import { Mapping } from "./mapping.js";
import { State, attentionOf, loadStatuses } from "./overview.js";
import { QueryPage } from "./query.js";
import { useState } from "./vendor/libraries.js";
import { Versions } from "./versions.js";

// Any dataset has the tabs marked `ofDataset`. A kind names the others that its specs show.
const TABS = [
  { id: "contents", title: "Contents", View: Contents, ofDataset: true, needsData: true },
  { id: "resource", View: Resource, ofDataset: true, needsData: true },
  { id: "versions", title: "Versions", View: Versions, ofDataset: true, needsData: true },
  { id: "mapping", title: "Type mapping", View: Mapping },
  { id: "links", title: "Links", View: Links, needsData: true },
  { id: "query", title: "Query", View: QueryPage, ofDataset: true },
];

export function SpecPage({ project, spec, tab, query }) {
  const [changes, setChanges] = useState(0);
  const refresh = () => setChanges((old) => old + 1);
  const statuses = useLoad(() => loadStatuses([spec]), [changes, useTicks(3)]);
  const start = useAction(() => api(`specs/${spec.name}/runs`, { method: "POST" }).then(refresh));
  const tabs = TABS.filter((entry) => spec.tabs.includes(entry.id) || (entry.ofDataset && spec.has_dataset));
  const current = tabs.find((entry) => entry.id === tab) ?? tabs[0];
  return html`<${Loaded} state=${statuses}>${([status]) => html`
    <div class="heading">
      <h1>${spec.name}</h1>
      <${State} status=${status} />
      <small class="grow">${status.summary}</small>
      ${status.versions.length > 0 && html`<${Search} dataset=${spec.name} />`}
      ${status.may_edit && html`<button disabled=${start.isBusy} onClick=${() => start.run()}>Run now</button>`}
    </div>
    <${Failure} error=${start.error} />
    ${attentionOf(status).length > 0 && html`<ul class="notice warn plain">${attentionOf(status).map((line) => html`<li>${message(line)}</li>`)}</ul>`}
    <nav class="tabs">${tabs
      .filter((entry) => entry.title)
      .map(
        (entry) => html`
      <a href=${address(spec.name, entry.id)} aria-current=${entry === current ? "page" : null}>${entry.title}</a>`,
      )}
    </nav>
    <${Tab} tab=${current} ...${{ project, spec, status, query, refresh }} />`}<//>`;
}

function Tab({ tab, ...page }) {
  const version = page.status.versions[0]?.number;
  if (!tab) return html`<${Empty}>This spec builds no dataset of its own. Its runs and logs are on its DAG's page.<//>`;
  if (tab.needsData && version === undefined)
    return html`<${Empty}>Nothing is here until the first run has committed.<//>`;
  return html`<${tab.View} ...${page} name=${page.spec.name} version=${version} />`;
}
