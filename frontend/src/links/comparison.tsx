// The two entities of a pair, side by side: what the rule compared, and all else that is stated of them.
import type { Stated, StatedPage } from "../dataset/resource";
import { api } from "../kit/api";
import { Badge } from "../kit/layout";
import { useLoad } from "../kit/loading";
import { Loaded } from "../kit/messages";
import { iriTerm, type Prefixes, TermView } from "../kit/terms";
import type { Pair } from "./verdicts";

interface InputValues {
  label: string;
  values: string[];
  inputs: InputValues[];
}

interface Operator {
  label: string;
  score: number | null;
  weight: number;
  required: boolean;
  children: Operator[];
  distance: number | null;
  similarity: number | null;
  source: InputValues | null;
  target: InputValues | null;
}

const DELAY_MS = 100; // Pairs that are only passed on the way to another are not asked about.

/** Rounded down, or a pair just short of a threshold would seem to reach it. */
export const score = (value: number | null) =>
  value === null ? "no value" : (Math.floor(value * 1000 + 1e-6) / 1000).toFixed(3);

interface Props {
  name: string;
  link: string;
  pair: Pair;
  prefixes: Prefixes;
}

export function Comparison({ name, link, pair, prefixes }: Props) {
  const { source, target } = pair;
  const explanation = useLoad(
    () => api<{ tree: Operator }>(`links/${name}/explanation`, { query: { link, source, target } }),
    [],
    { delay: DELAY_MS },
  );
  const about = (iri: string) => api<StatedPage>("resource", { query: { node: `<${iri}>`, position: "s" } });
  const stated = useLoad(() => Promise.all([about(source), about(target)]), [], { delay: 3 * DELAY_MS });
  return (
    <>
      <div class="sides">
        <div>
          <TermView term={{ ...iriTerm(source, prefixes), name: pair.source_label }} />
        </div>
        <div>
          <TermView term={{ ...iriTerm(target, prefixes), name: pair.target_label }} />
        </div>
      </div>
      <div class="short">
        <Loaded load={explanation}>{({ tree }) => <OperatorTree operator={tree} />}</Loaded>
        <Loaded load={stated} waiting="">
          {([left, right]) => <AllStated sides={[left.rows, right.rows]} />}
        </Loaded>
      </div>
    </>
  );
}

function OperatorTree({ operator }: { operator: Operator }) {
  const { distance, similarity, weight, required, source, target } = operator;
  const facts = [
    distance !== null && `distance ${Number(distance.toPrecision(4))}`,
    similarity !== null && `similarity ${similarity}`,
    weight !== 1 && `weight ${weight}`,
    required && "required",
  ];
  return (
    <div class="tree">
      <strong>{operator.label}</strong> <Badge>{score(operator.score)}</Badge>{" "}
      <small>{facts.filter(Boolean).join(", ")}</small>
      {source && target && (
        <div class="sides">
          {[source, target].map((input) => (
            <div>
              <Values input={input} />
            </div>
          ))}
        </div>
      )}
      {operator.children.map((child) => (
        <OperatorTree operator={child} />
      ))}
    </div>
  );
}

function Values({ input }: { input: InputValues }) {
  return (
    <>
      {input.inputs.map((inner) => (
        <Values input={inner} />
      ))}
      <div>
        <small class="iri">{input.label}</small> {input.values.join(" | ") || <em>no value</em>}
      </div>
    </>
  );
}

/** The properties that both have come first, so that they stand level with each other. */
function AllStated({ sides }: { sides: [Stated[], Stated[]] }) {
  const properties = [...new Set(sides.flat().map((row) => row.p.text))];
  if (!properties.length) return null;
  const isShared = (property: string) => sides.every((rows) => rows.some((row) => row.p.text === property));
  const groups = [
    ...properties.filter(isShared).map((property) => [property]),
    properties.filter((one) => !isShared(one)),
  ];
  return (
    <>
      <h3>In the datasets</h3>
      {groups
        .filter((group) => group.length)
        .map((group) => (
          <div class="sides">
            {sides.map((rows) => (
              <div>
                {rows
                  .filter((row) => group.includes(row.p.text))
                  .map((row) => (
                    <div>
                      <small class="iri">{row.p.text}</small> <TermView term={row.o} />
                    </div>
                  ))}
              </div>
            ))}
          </div>
        ))}
    </>
  );
}
