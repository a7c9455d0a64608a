// The frame: theme, addresses, and the bar at the top.
import { Empty, Loaded, api, html, useLoad } from "./kit.js";
import { Overview } from "./overview.js";
import { QueryPage } from "./query.js";
import { SpecPage } from "./spec.js";
import { render, useEffect, useState } from "./vendor/libraries.js";

// As a tab of a DAG, the pages show that DAG's spec alone.
const dagId = location.hash.startsWith("#/dag/") && decodeURIComponent(location.hash.slice("#/dag/".length));

function followAirflowsTheme() {
  const host = parent.document.documentElement;
  const isDark = () =>
    parent === window ? matchMedia("(prefers-color-scheme: dark)").matches : host.classList.contains("dark");
  const apply = () => (document.documentElement.dataset.theme = isDark() ? "dark" : "light");
  new MutationObserver(apply).observe(host, { attributeFilter: ["class"] });
  apply();
}

function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const url = new URL(hash.slice(1) || "/", "route://pages");
  return {
    steps: url.pathname.split("/").slice(1).map(decodeURIComponent),
    query: Object.fromEntries(url.searchParams),
  };
}

function Page({
  project,
  route: {
    steps: [section, name, tab],
    query,
  },
}) {
  if (section === "query") return html`<${QueryPage} project=${project} />`;
  if (!section) return html`<${Overview} project=${project} />`;
  const spec = project.specs.find((entry) => (section === "dag" ? entry.dag_id : entry.name) === name);
  if (spec) return html`<${SpecPage} key=${spec.name} ...${{ project, spec, tab, query }} />`;
  return html`<${Empty}>${section === "dag" ? "This DAG does not come from a quadflow spec." : `There is no spec “${name}”.`}<//>`;
}

function App() {
  const route = useRoute();
  const project = useLoad(() => api("specs"), [route.steps[0]]);
  const link = (text, section) =>
    html`<a href="#/${section}" aria-current=${route.steps[0] === section ? "page" : null}>${text}</a>`;
  return html`
    ${!dagId && html`<header class="top"><strong>Knowledge graphs</strong><nav class="tabs">${link("Overview", "")}${link("Query", "query")}</nav></header>`}
    <main><${Loaded} state=${project}>${(data) => html`<${Page} project=${data} route=${route} />`}<//></main>`;
}

followAirflowsTheme();
render(html`<${App} />`, document.body);
