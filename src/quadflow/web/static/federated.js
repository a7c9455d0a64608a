// A federated query: its answer, its plan, and the sources that it called.
import { Badge, Card, Empty, Paged, Table, html, request } from "./kit.js";
import { rowsOfLines, rowsOfResults } from "./results.js";

export async function askFederation(name, query, onlyPlan, prefixes) {
  const body = new URLSearchParams({ query, explain: onlyPlan });
  const { answer, triples, ...federated } = await (
    await request(`federations/${name}/query`, { method: "POST", body })
  ).json();
  if (onlyPlan) return { federated };
  return { federated, ...(answer ? rowsOfResults(answer, prefixes) : rowsOfLines(triples, true, prefixes)) };
}

export const FederatedCalls = ({ plan, calls, missing, notes }) => html`
  ${[...missing.map((source) => `The answer lacks ${source}`), ...notes].map((note) => html`<p class="notice warn">${note}</p>`)}
  <div class="columns">
    <${Card} title="Plan"><pre>${plan.map((step, place) => `${place + 1}. ${step}`).join("\n")}</pre><//>
    <${Card} title="Sources called (${calls.length})">
      ${
        calls.length
          ? html`<${Paged} items=${calls}>${(page) => html`
        <div class="short"><${Table} columns=${["Source", "Call", "#Seconds"]}>${page.map(
          (call) => html`<tr>
          <td>${call.source}<br /><small>${call.address}</small></td>
          <td><${Badge} tone=${{ done: "good", failed: "bad" }[call.status]}>${call.status}<//> <small>${call.detail}</small></td>
          <td class="number">${call.seconds?.toFixed(2)}</td>
        </tr>`,
        )}<//></div>`}
      <//>`
          : html`<${Empty}>None is needed.<//>`
      }
    <//>
  </div>`;
