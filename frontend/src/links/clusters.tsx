// The groups of entities that the accepted pairs connect. One wrong link can join two that should stay apart.
import { go, here, type Query } from "../kit/address";
import { api } from "../kit/api";
import { Card, offsetIn, Pager, Table } from "../kit/layout";
import { useLoad } from "../kit/loading";
import { Empty, Loaded } from "../kit/messages";
import { iriTerm, type Prefixes, TermView } from "../kit/terms";
import { number } from "../kit/text";
import { score } from "./comparison";

interface ClusterPage {
  total: number;
  clusters: { size: number; least_score: number; members: { iri: string; label: string }[] }[];
}

interface Props {
  name: string;
  link: string;
  version: number | undefined;
  query: Query;
  prefixes: Prefixes;
}

export function Clusters({ name, link, version, query, prefixes }: Props) {
  const offset = offsetIn(query.offset);
  const load = useLoad(() => api<ClusterPage>(`links/${name}/clusters`, { query: { link, offset } }), [link, offset], {
    version,
  });
  return (
    <Card title="Clusters" aside={<small>The largest first</small>}>
      <Loaded load={load}>
        {({ clusters }) =>
          clusters.length ? (
            <Table columns={["#Size", "Members", "#Weakest link"]}>
              {clusters.map(({ size, members, least_score }) => (
                <tr>
                  <td class="number">{number(size)}</td>
                  <td>
                    {members.map(({ iri, label }) => (
                      <div>
                        <TermView term={{ ...iriTerm(iri, prefixes), name: label }} />{" "}
                        <a href={here({ view: "accepted", words: iri, offset: undefined })}>
                          <small>· its pairs</small>
                        </a>
                      </div>
                    ))}
                    {size > members.length && <small>and {number(size - members.length)} more</small>}
                  </td>
                  <td class="number">{score(least_score)}</td>
                </tr>
              ))}
            </Table>
          ) : (
            <Empty>No pair is accepted.</Empty>
          )
        }
      </Loaded>
      <Pager offset={offset} total={load.data?.total} onChange={(next) => go(here({ offset: next }))} />
    </Card>
  );
}
