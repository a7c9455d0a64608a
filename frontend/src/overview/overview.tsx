// Every spec with its state, and how they feed each other.
import { SizePlot } from "../dataset/size-plot";
import { address, amend, go, here, type Query, specAddress } from "../kit/address";
import { TextInput } from "../kit/controls";
import { Diagram } from "../kit/diagram";
import { Ago, Card, offsetIn, PAGE, Paged, Pager, Table } from "../kit/layout";
import { useLoad } from "../kit/loading";
import { Empty, Loaded } from "../kit/messages";
import { number } from "../kit/text";
import { loadStatuses, type Project, type Spec, type Status } from "../project";
import { NoticeLine, noticesOf, StateBadge, stateOf } from "./state";

const MOST_DRAWN = 80;
const MOST_NOTICES_EACH = 3;

export function Overview({ project, query }: { project: Project; query: Query }) {
  const filter = query.filter ?? "";
  const names = project.specs.map((spec) => spec.name);
  const statuses = useLoad(() => loadStatuses(names), [], { every: 10, version: names.join() });
  const wanted = project.specs.filter((spec) =>
    `${spec.name} ${spec.kind}`.toLowerCase().includes(filter.toLowerCase()),
  );
  return (
    <>
      <div class="heading">
        <TextInput
          label="Filter by name or kind"
          value={filter}
          onChange={(text) => amend({ filter: text, offset: "" })}
        />
        <span class="grow" />
        {project.may_create && (
          <a class="button primary" href={address(["new"])}>
            New spec from a file
          </a>
        )}
      </div>
      {wanted.length ? (
        <Loaded load={statuses}>
          {(all) => <Specs all={project.specs} wanted={wanted} statuses={all} offset={offsetIn(query.offset)} />}
        </Loaded>
      ) : (
        <Empty>{whyNone(project)}</Empty>
      )}
    </>
  );
}

function whyNone({ specs, has_hidden, may_create }: Project): string {
  if (specs.length) return "No spec matches.";
  if (has_hidden) return "You may read none of this project's DAGs. Ask an administrator for permission.";
  return may_create ? "No specs yet. Start with a file of yours." : "No specs yet.";
}

interface SpecsProps {
  all: Spec[];
  wanted: Spec[];
  statuses: Status[];
  offset: number;
}

function Specs({ all, wanted, statuses, offset }: SpecsProps) {
  const byName = new Map(statuses.map((status) => [status.name, status]));
  const listed = wanted.flatMap((spec) => byName.get(spec.name) ?? []);
  const start = offset < listed.length ? offset : 0;
  return (
    <>
      <Attention statuses={listed} specs={all} />
      <Flow all={all} wanted={wanted} statuses={byName} />
      <Card title="Specs">
        <Table columns={["Spec", "Kind", "State", "#Quads", "Size over versions", "Last commit", "Last run"]}>
          {listed.slice(start, start + PAGE).map((status) => (
            <Row key={status.name} status={status} />
          ))}
        </Table>
        <Pager offset={start} total={listed.length} onChange={(next) => go(here({ offset: next }))} />
      </Card>
    </>
  );
}

function Row({ status }: { status: Status }) {
  const [latest] = status.versions;
  const ended = status.dag?.run?.ended;
  return (
    <tr>
      <td>
        <a href={specAddress(status.name)}>{status.name}</a>
        <br />
        <small>{status.summary}</small>
      </td>
      <td>{status.kind}</td>
      <td>
        <StateBadge status={status} />
      </td>
      <td class="number">{latest && number(latest.size)}</td>
      <td>{latest && <SizePlot versions={status.versions} />}</td>
      <td>{latest && <Ago time={latest.time} />}</td>
      <td>{ended && <Ago time={ended} />}</td>
    </tr>
  );
}

function Attention({ statuses, specs }: { statuses: Status[]; specs: Spec[] }) {
  const lines = statuses.flatMap((status) =>
    noticesOf(status)
      .slice(0, MOST_NOTICES_EACH)
      .map((notice) => ({ status, notice })),
  );
  if (!lines.length) return null;
  // What has to be dealt with is on the tab that is the kind's own.
  const tabOf = (name: string) => specs.find((spec) => spec.name === name)?.tabs[0];
  const gravestFirst = lines.toSorted(
    (a, b) => Number(stateOf(b.status).tone === "bad") - Number(stateOf(a.status).tone === "bad"),
  );
  return (
    <Card title="Needs attention">
      <Paged items={gravestFirst}>
        {(page) => (
          <ul class="plain attention short">
            {page.map(({ status, notice }) => (
              <li key={`${status.name} ${notice.text}`}>
                <a href={specAddress(status.name, tabOf(status.name))}>{status.name}</a>
                <div>
                  <NoticeLine notice={notice} status={status} />
                </div>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}

/** The wanted specs, with those that they read and those that read them. */
function Flow({ all, wanted, statuses }: { all: Spec[]; wanted: Spec[]; statuses: Map<string, Status> }) {
  const names = new Set(wanted.map((spec) => spec.name));
  const arrows = all
    .flatMap((spec) => spec.reads.map((source) => ({ from: source, to: spec.name })))
    .filter(({ from, to }) => names.has(from) || names.has(to));
  const drawn = [...new Set(arrows.flatMap(({ from, to }) => [from, to]))];
  if (!drawn.length) return null;
  const boxes = drawn.map((name) => {
    const status = statuses.get(name);
    const state = status && stateOf(status);
    const notes = status ? [[status.kind, state?.text].filter(Boolean).join(" · ")] : [];
    return { id: name, title: name, notes, tone: state?.tone, href: specAddress(name) };
  });
  return (
    <Card title="What feeds what">
      {drawn.length > MOST_DRAWN ? (
        <Empty>{number(drawn.length)} specs are too many to draw. Filter them.</Empty>
      ) : (
        <Diagram label="How the specs feed each other" boxes={boxes} arrows={arrows} />
      )}
    </Card>
  );
}
