// A federated query: its answer, its plan, and the sources that it called.
import { request } from "../kit/api";
import { Badge, Card, Paged, Table } from "../kit/layout";
import { Empty, Message, Notice, type Tone } from "../kit/messages";
import type { Prefixes } from "../kit/terms";
import { count, number } from "../kit/text";
import type { Answer } from "./answer";
import { type Results, resultsAsCsv, rowsOfLines, rowsOfResults } from "./results";

export interface Inquiry {
  plan: string[];
  things: string[];
  calls: { source: string; address: string; status: string; detail: string; seconds: number | null }[];
  missing: string[];
  notes: string[];
  answer: Results | null;
  triples: string | null;
}

const STATUS_TONES: Record<string, Tone> = { done: "good", failed: "bad" };
const MOST_MISSING_SHOWN = 5;
const READINGS = `wot:providesInteractionPattern|td:hasPropertyAffordance ?property .
  ?property wot:interactionName|td:name ?name ; core:hasValue/core:literalValue ?value .`;
const ALL_READINGS = `SELECT ?thing ?name ?value {\n  ?thing ${READINGS}\n}`;

/** It goes on without the sources that fail, so that the plan and the calls can be shown with the failure. */
export async function inquire(name: string, query: string, onlyPlan: boolean): Promise<Inquiry> {
  const body = new URLSearchParams({ query, explain: String(onlyPlan), partial: "true" });
  return (await request(`federations/${name}/query`, { method: "POST", body })).json();
}

export const federationPrefixes = async (name: string): Promise<Prefixes> =>
  (await request(`federations/${name}/prefixes`)).json();

export function federationExamples(name: string): Record<string, () => Promise<string>> {
  async function ofOneThing() {
    const [thing] = (await inquire(name, ALL_READINGS, true)).things;
    if (!thing) throw new Error("None of the things that you may ask has a live value.");
    return `SELECT ?name ?value {\n  <${thing.replace(/^<|>$/g, "")}> ${READINGS}\n}`;
  }
  return {
    "Things, without calling any": async () =>
      "SELECT ?thing ?class {\n  VALUES ?class { wot:Thing td:Thing }\n  ?thing a ?class\n}",
    "Live values of one thing": ofOneThing,
    "Live values of all things": async () => ALL_READINGS,
  };
}

/** Live sources may answer otherwise the next time, so files are made of this answer. */
export function answerOf({ answer, triples, missing }: Inquiry, prefixes: Prefixes): Answer | undefined {
  const common = { origin: "the live sources", isPartial: missing.length > 0 };
  const file = (title: string, extension: string, text: () => string) => ({
    title,
    extension,
    content: async () => text(),
  });
  if (answer) {
    const files = [file("CSV", "csv", () => resultsAsCsv(answer)), file("JSON", "json", () => JSON.stringify(answer))];
    return { ...common, ...rowsOfResults(answer, prefixes), files };
  }
  if (triples === null) return undefined;
  return { ...common, ...rowsOfLines(triples, true, prefixes), files: [file("N-Triples", "nt", () => triples)] };
}

export function InquiryNotices({ inquiry: { missing, notes } }: { inquiry: Inquiry }) {
  return (
    <>
      {missing.length > 0 && (
        <Notice tone="bad">
          <Message
            text={[
              `${count(missing.length, "source")} failed, so the answer is partial.`,
              ...missing.slice(0, MOST_MISSING_SHOWN),
            ].join("\n")}
          />
        </Notice>
      )}
      {notes.map((note) => (
        <Notice tone="warn">
          <Message text={note} />
        </Notice>
      ))}
    </>
  );
}

export function PlanAndCalls({ inquiry: { plan, calls }, onlyPlan }: { inquiry: Inquiry; onlyPlan: boolean }) {
  const failedFirst = calls.toSorted((a, b) => Number(b.status === "failed") - Number(a.status === "failed"));
  return (
    <div class="columns">
      <Card title="Plan">
        <pre>{plan.map((step, place) => `${place + 1}. ${step}`).join("\n")}</pre>
      </Card>
      <Card title={`${onlyPlan ? "Sources that would be called" : "Sources called"} (${number(calls.length)})`}>
        {calls.length ? (
          <Paged items={failedFirst}>
            {(page) => (
              <div class="short">
                <Table columns={["Source", "Call", "#Seconds"]}>
                  {page.map((call) => (
                    <tr>
                      <td>
                        {call.source}
                        <br />
                        <small>{call.address}</small>
                      </td>
                      <td>
                        <Badge tone={STATUS_TONES[call.status]}>{call.status}</Badge> <small>{call.detail}</small>
                      </td>
                      <td class="number">{call.seconds?.toFixed(2)}</td>
                    </tr>
                  ))}
                </Table>
              </div>
            )}
          </Paged>
        ) : (
          <Empty>None is needed.</Empty>
        )}
      </Card>
    </div>
  );
}
