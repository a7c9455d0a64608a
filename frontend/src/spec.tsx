// One spec: its state, and the tabs that its kind has.
import type { FunctionComponent } from "preact";
import { Contents } from "./dataset/contents";
import { Versions } from "./dataset/versions";
import { type Query, specAddress } from "./kit/address";
import { Button } from "./kit/controls";
import { Tabs } from "./kit/layout";
import { useAction, useLoad } from "./kit/loading";
import { Empty, Failure, Loaded, Notice } from "./kit/messages";
import { Links } from "./links/links";
import { TypeMapping } from "./mapping/type-mapping";
import { isUnderWay, NoticeLine, noticesOf, StateBadge, startRun, toneOf } from "./overview/state";
import { loadStatuses, type Project, type Status, type TabProps } from "./project";
import { QueryPage } from "./query/query";
import { Validation } from "./validation";

interface Tab {
  id: string;
  title: string;
  View: FunctionComponent<TabProps>;
  /** Whether every dataset has it. A kind names the others that its specs show. */
  isOfDataset?: boolean;
  needsData?: boolean;
}

const TABS: Tab[] = [
  { id: "contents", title: "Contents", View: Contents, isOfDataset: true, needsData: true },
  { id: "versions", title: "Versions", View: Versions, isOfDataset: true, needsData: true },
  { id: "mapping", title: "Type mapping", View: TypeMapping },
  { id: "links", title: "Links", View: Links, needsData: true },
  { id: "validation", title: "SHACL report", View: Validation },
  { id: "query", title: "Query", View: QueryPage, isOfDataset: true },
];

interface Props {
  project: Project;
  name: string;
  tab: string | undefined;
  query: Query;
}

export function SpecPage({ project, name, tab, query }: Props) {
  const statuses = useLoad(() => loadStatuses([name]), [name], { every: 3 });
  const spec = project.specs.find((known) => known.name === name);
  const tabs = TABS.filter(({ id, isOfDataset }) => spec?.tabs.includes(id) || (isOfDataset && spec?.has_dataset));
  const open = tabs.find(({ id }) => id === tab) ?? tabs[0];
  return (
    <Loaded load={statuses}>
      {([status]) =>
        status ? (
          <>
            <Heading status={status} />
            <Tabs
              label="Views of the spec"
              tabs={tabs.map(({ id, title }) => ({ title, href: specAddress(name, id), isOpen: id === open?.id }))}
            />
            {spec && <OpenTab tab={open} {...{ project, name, status, query }} version={status.versions[0]?.number} />}
          </>
        ) : (
          <Empty>There is no spec “{name}”.</Empty>
        )
      }
    </Loaded>
  );
}

function Heading({ status }: { status: Status }) {
  const start = useAction(() => startRun(status.name));
  const byTone = Map.groupBy(noticesOf(status), (notice) => toneOf(notice.state));
  return (
    <>
      <div class="heading">
        <h1>{status.name}</h1>
        <StateBadge status={status} />
        <small class="grow">{status.summary}</small>
        {status.may_edit && (
          <Button disabled={start.isBusy || !status.dag || isUnderWay(status)} onClick={start.run}>
            Run now
          </Button>
        )}
      </div>
      <Failure error={start.error} />
      {[...byTone].map(([tone, notices]) => (
        <Notice key={tone} tone={tone}>
          {notices.map((notice) => (
            <div key={notice.text}>
              <NoticeLine notice={notice} status={status} />
            </div>
          ))}
        </Notice>
      ))}
    </>
  );
}

function OpenTab({ tab, ...props }: TabProps & { tab: Tab | undefined }) {
  if (!tab) return <Empty>This spec builds no dataset of its own. Its runs and logs are on its DAG's page.</Empty>;
  if (tab.needsData && props.version === undefined)
    return <Empty>Nothing is here until the first run has committed.</Empty>;
  return <tab.View {...props} />;
}
