// The frame: theme, addresses, and the bar at the top.
import { render } from "preact";
import { ResourcePage } from "./dataset/resource";
import { SearchBox, SearchPage } from "./dataset/search";
import { address, followAddresses, type Query, useRoute } from "./kit/address";
import { api } from "./kit/api";
import { dropDraftsOfOthers } from "./kit/drafts";
import { Tabs } from "./kit/layout";
import { useLoad } from "./kit/loading";
import { Empty, Loaded } from "./kit/messages";
import { NewSpec } from "./overview/new-spec";
import { Overview } from "./overview/overview";
import type { Project } from "./project";
import { QueryPage } from "./query/query";
import { SpecPage } from "./spec";

function followAirflowsTheme() {
  const host = parent.document.documentElement;
  const dark = matchMedia("(prefers-color-scheme: dark)");
  function apply() {
    const isDark = parent === window ? dark.matches : host.classList.contains("dark");
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
  }
  new MutationObserver(apply).observe(host, { attributeFilter: ["class"] });
  dark.addEventListener("change", apply);
  apply();
}

async function loadProject(): Promise<Project> {
  const project = await api<Project>("specs");
  dropDraftsOfOthers(project.user);
  return project;
}

function Page({ project, steps, query }: { project: Project; steps: string[]; query: Query }) {
  const [section, name = "", tab] = steps;
  switch (section) {
    case "":
      return <Overview project={project} query={query} />;
    case "new":
      return <NewSpec project={project} />;
    case "query":
      return <QueryPage project={project} query={query} />;
    case "search":
      return <SearchPage project={project} query={query} />;
    case "resource":
      return <ResourcePage key={query.node} query={query} />;
    case "spec":
      return <SpecPage key={name} project={project} name={name} tab={tab} query={query} />;
    case "dag": {
      const spec = project.specs.find((known) => known.dag_id === name);
      if (!spec) return <Empty>This DAG does not come from a quadflow spec.</Empty>;
      return <SpecPage key={spec.name} project={project} name={spec.name} tab={tab} query={query} />;
    }
    default:
      return <Empty>There is no such page.</Empty>;
  }
}

function App() {
  const { steps, query } = useRoute();
  const project = useLoad(loadProject, [], { every: 5 });
  const tab = (title: string, section: string) => ({ title, href: address([section]), isOpen: steps[0] === section });
  return (
    <>
      <header class="top">
        <strong>Knowledge graphs</strong>
        <Tabs label="Sections" tabs={[tab("Overview", ""), tab("Query", "query")]} />
        <SearchBox query={steps[0] === "search" ? query : {}} />
      </header>
      <main>
        <Loaded load={project}>{(loaded) => <Page project={loaded} steps={steps} query={query} />}</Loaded>
      </main>
    </>
  );
}

followAirflowsTheme();
followAddresses();
render(<App />, document.body);
