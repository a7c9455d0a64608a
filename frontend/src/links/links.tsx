// The tab of a link spec.
import { go, specAddress } from "../kit/address";
import { api } from "../kit/api";
import { asChoices, Select } from "../kit/controls";
import { Tabs } from "../kit/layout";
import { useLoad } from "../kit/loading";
import { Loaded } from "../kit/messages";
import { number } from "../kit/text";
import type { TabProps } from "../project";
import { Clusters } from "./clusters";
import type { Tally } from "./histogram";
import { Pairs } from "./pairs";
import { type LinkReport, Report } from "./report";

interface Linkage {
  report: LinkReport;
  tally: Tally;
}

export function Links(props: TabProps) {
  const { name, version, query } = props;
  const load = useLoad(() => api<Linkage[]>(`links/${name}`), [name], { every: 15, version });
  return (
    <Loaded load={load}>
      {(all) => {
        const chosen = all.find(({ report }) => report.link === query.link) ?? all[0];
        return (
          <>
            {all.length > 1 && (
              <Select
                label="Interlink"
                value={chosen?.report.link ?? ""}
                choices={asChoices(all.map(({ report }) => report.link))}
                onChange={(link) => go(specAddress(name, "links", { link }))}
              />
            )}
            {chosen && <Review key={chosen.report.link} {...props} {...chosen} />}
          </>
        );
      }}
    </Loaded>
  );
}

function Review({ project: { prefixes }, name, version, status, query, report, tally }: TabProps & Linkage) {
  const views = [
    ["verify", `To verify (${number(tally.pairs.verify)})`],
    ["accepted", `Accepted (${number(tally.pairs.accepted)})`],
    ["rejected", `Rejected (${number(tally.pairs.rejected)})`],
    ["verdicts", `Verdicts (${number(tally.judged)})`],
    ["clusters", "Clusters"],
  ] as const;
  const view = views.find(([id]) => id === query.view)?.[0] ?? (report.verify ? "verify" : "accepted");
  const href = (id: string) => specAddress(name, "links", { link: query.link, view: id });
  return (
    <>
      <div class="inner">
        <Tabs
          label="Lists of pairs"
          tabs={views.map(([id, title]) => ({ title, href: href(id), isOpen: id === view }))}
        />
      </div>
      {view === "clusters" ? (
        <Clusters link={report.link} {...{ name, version, query, prefixes }} />
      ) : (
        <Pairs list={view} mayEdit={status.may_edit} {...{ name, report, version, query, prefixes }} />
      )}
      <Report name={name} report={report} tally={tally} />
    </>
  );
}
