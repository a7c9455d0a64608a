// One spec: its state, and the tabs that its kind has.
import { Contents, Resource, Search } from "./dataset.js";
import { Empty, Failure, Loaded, address, api, html, message, useAction, useLoad, useTicks } from "./kit.js";
import { Links } from "./links.js";
import { Mapping } from "./mapping.js";
import { State, attentionOf, loadStatuses } from "./overview.js";
import { QueryPage } from "./query.js";
import { useState } from "./vendor/libraries.js";
import { Versions } from "./versions.js";

const TABS = [
  { id: "contents", title: "Contents", View: Contents, needsData: true },
  { id: "resource", View: Resource, needsData: true },
  { id: "versions", title: "Versions", View: Versions, needsData: true },
  { id: "mapping", title: "Type mapping", View: Mapping, kind: "map" },
  { id: "links", title: "Links", View: Links, kind: "link", needsData: true },
  { id: "query", title: "Query", View: QueryPage },
];

export function SpecPage({ project, spec, tab, query }) {
  const [changes, setChanges] = useState(0);
  const refresh = () => setChanges((old) => old + 1);
  const statuses = useLoad(() => loadStatuses([spec]), [changes, useTicks(3)]);
  const start = useAction(() => api(`specs/${spec.name}/runs`, { method: "POST" }).then(refresh));
  const isFederation = spec.kind === "federation";
  const tabs = TABS.filter((own) =>
    own.kind ? own.kind === spec.kind : spec.has_dataset || (isFederation && own.id === "query"),
  );
  const current = tabs.find((own) => own.id === tab) ?? tabs[0];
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
      .filter((own) => own.title)
      .map(
        (own) => html`
      <a href=${address(spec.name, own.id)} aria-current=${own === current ? "page" : null}>${own.title}</a>`,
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
