// Asking the datasets or a federation. The address has the query that was asked, and what has been typed since.
import { useMemo, useState } from "preact/hooks";
import { amend, go, here, type Query } from "../kit/address";
import { api } from "../kit/api";
import { Button, type Choices, Select } from "../kit/controls";
import { useAction, useLoad } from "../kit/loading";
import { Failure, Loaded } from "../kit/messages";
import type { Prefixes } from "../kit/terms";
import type { Project } from "../project";
import { AnswerCard, askDatasets } from "./answer";
import { QueryEditor, type Vocabulary } from "./editor";
import { answerOf, federationExamples, federationPrefixes, InquiryNotices, inquire, PlanAndCalls } from "./federation";

const FIRST_QUERY = "SELECT ?s ?p ?o {\n  ?s ?p ?o\n} LIMIT 100";
const EXAMPLES: Record<string, () => Promise<string>> = {
  "Some triples": async () => FIRST_QUERY,
  "Classes by size": async () =>
    "SELECT ?class (COUNT(*) AS ?instances) {\n  ?s a ?class\n} GROUP BY ?class ORDER BY DESC(?instances)",
  "Things by label": async () =>
    'SELECT ?thing ?label {\n  ?thing rdfs:label ?label\n  FILTER (CONTAINS(LCASE(?label), "a"))\n} LIMIT 100',
  "Named graphs": async () => "SELECT DISTINCT ?graph {\n  GRAPH ?graph {}\n} LIMIT 100",
};
// An address leaves empty parameters out, so these two stand for them.
const ALL_DATASETS = "*";
const NOTHING_TYPED = "\0";

export function QueryPage({ project, name, query }: { project: Project; name?: string; query: Query }) {
  const over = query.over ?? name ?? ALL_DATASETS;
  const dataset = over === ALL_DATASETS ? "" : over;
  const text = query.draft === NOTHING_TYPED ? "" : (query.draft ?? query.query ?? FIRST_QUERY);
  const sources = project.specs.filter((spec) => spec.has_dataset || spec.tabs.includes("query"));
  const isFederation = sources.find((spec) => spec.name === over)?.kind === "federation";
  const own = useLoad(async () => (isFederation ? federationPrefixes(over) : null), [over, isFederation]);
  const prefixes = own.isCurrent ? (own.data ?? project.prefixes) : undefined;
  const [askings, setAskings] = useState(0);

  function ask(onlyPlan: boolean) {
    go(here({ query: text, draft: undefined, plan: onlyPlan ? 1 : undefined }));
    setAskings(askings + 1);
  }
  const type = (typed: string) => amend({ draft: typed || NOTHING_TYPED });
  const examples = isFederation ? federationExamples(over) : EXAMPLES;
  const example = useAction(async (title: string) => type((await examples[title]?.()) ?? text));
  const vocabulary = useVocabulary(isFederation ? "" : dataset);
  const choices: Choices = sources.map((spec) => [
    spec.name,
    spec.name + (spec.kind === "federation" ? " (federation)" : ""),
  ]);
  return (
    <>
      <div class="heading">
        <Select
          label="Data to ask"
          value={over}
          choices={[[ALL_DATASETS, "All datasets"], ...choices]}
          onChange={(chosen) => go(here({ over: chosen, query: undefined, plan: undefined, draft: text }))}
        />
        <Select
          label="Examples"
          value=""
          choices={[["", "Examples"], ...Object.keys(examples).map((title) => [title, title] as const)]}
          onChange={example.run}
        />
        <small class="grow">Ctrl-Enter asks. Ctrl-Space completes.</small>
        {isFederation && <Button onClick={() => ask(true)}>Plan only</Button>}
        <Button look="primary" onClick={() => ask(false)}>
          Ask
        </Button>
      </div>
      <Failure error={example.error ?? own.error} />
      {prefixes && (
        <>
          <QueryEditor key={over} {...{ text, prefixes, vocabulary }} onChange={type} onAsk={() => ask(false)} />
          <details class="prefixes">
            <summary>Prefixes that need no declaring</summary>
            <pre>{Object.entries(prefixes).map(([prefix, iri]) => `PREFIX ${prefix}: <${iri}>\n`)}</pre>
          </details>
          {query.query && (
            <Outcome
              key={JSON.stringify([over, query.query, query.plan, askings])}
              text={query.query}
              onlyPlan={Boolean(query.plan)}
              {...{ dataset, isFederation, prefixes }}
            />
          )}
        </>
      )}
    </>
  );
}

/** The classes and properties are counted when the first completion needs them. */
function useVocabulary(dataset: string) {
  return useMemo(() => {
    let loading: Promise<Vocabulary> | undefined;
    return () => {
      loading ??= api<Vocabulary>("terms", { query: { dataset } }).catch(() => {
        loading = undefined; // Prefixes and keywords can still be completed, and the next completion tries again.
        return { classes: [], properties: [] };
      });
      return loading;
    };
  }, [dataset]);
}

interface OutcomeProps {
  dataset: string;
  isFederation: boolean;
  text: string;
  onlyPlan: boolean;
  prefixes: Prefixes;
}

function Outcome({ dataset, isFederation, text, onlyPlan, prefixes }: OutcomeProps) {
  const load = useLoad(async () => {
    if (!isFederation) return { answer: await askDatasets(dataset, text, prefixes) };
    const inquiry = await inquire(dataset, text, onlyPlan);
    return { answer: answerOf(inquiry, prefixes), inquiry };
  }, []);
  return (
    <Loaded load={load} waiting="Asking…">
      {({ answer, inquiry }) => (
        <>
          {inquiry && <InquiryNotices inquiry={inquiry} />}
          {answer && <AnswerCard answer={answer} />}
          {inquiry && <PlanAndCalls inquiry={inquiry} onlyPlan={onlyPlan} />}
        </>
      )}
    </Loaded>
  );
}
