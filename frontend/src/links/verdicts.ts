// Verdicts on their way to the server. Each counts at once on the page, so that keys can be pressed faster than the
// server answers. It names the verdict that the person saw, and the server refuses it if that is no longer so.
import { change, isConflict } from "../kit/api";
import { readDraft, writeDraft } from "../kit/drafts";

export type Verdict = "accept" | "reject" | null;

export interface Pair {
  source: string;
  target: string;
  source_label: string;
  target_label: string;
  score: number | null;
  verdict: Verdict;
  by?: string;
  time?: string;
}

interface Step {
  pair: Pair;
  before: Verdict;
  given: Verdict;
}

const MOST_UNDONE = 200;

export const keyOf = (pair: Pair) => `${pair.source} ${pair.target}`;
export const titleOf = (pair: Pair) => `${pair.source_label} and ${pair.target_label}`;

export class Verdicts {
  refusals: string[] = [];
  /** Resolves once all that were given so far are recorded or refused. */
  settled = Promise.resolve();
  private steps: Step[];
  private readonly given = new Map<string, { verdict: Verdict; recordedAt: number }>();

  constructor(
    private readonly name: string,
    private readonly link: string,
    private readonly onChange: (wasRefused: boolean) => void,
  ) {
    this.steps = readDraft<Step[]>(this.draftName) ?? [];
  }

  /** The last verdict that was given in this tab, and is not undone. */
  get last(): Step | undefined {
    return this.steps.at(-1);
  }

  /** The pair as it is now, if it is from a list that was asked for at this time. */
  current(pair: Pair, loadedAt: number): Pair {
    const given = this.given.get(keyOf(pair));
    return given && given.recordedAt > loadedAt ? { ...pair, verdict: given.verdict } : pair;
  }

  give(pair: Pair, verdict: Verdict) {
    if (verdict === pair.verdict) return;
    const step = { pair, before: pair.verdict, given: verdict };
    this.keep([...this.steps, step].slice(-MOST_UNDONE));
    this.send(pair, pair.verdict, verdict, () => this.keep(this.steps.filter((other) => other !== step)));
  }

  /** Returns the pair whose verdict it was. */
  undo(): Pair | undefined {
    const step = this.last;
    if (!step) return undefined;
    this.keep(this.steps.slice(0, -1));
    // A server that could not be reached has changed nothing, so undoing can be tried again.
    this.send(step.pair, step.given, step.before, (error) => isConflict(error) || this.keep([...this.steps, step]));
    return step.pair;
  }

  dismissRefusals() {
    this.refusals = [];
    this.onChange(false);
  }

  private get draftName() {
    return ["verdicts", this.name, this.link];
  }

  private keep(steps: Step[]) {
    this.steps = steps;
    writeDraft(this.draftName, steps);
  }

  private send(pair: Pair, seen: Verdict, verdict: Verdict, onRefusal: (error: unknown) => void) {
    const entry = { verdict, recordedAt: Number.POSITIVE_INFINITY };
    const json = { link: this.link, source: pair.source, target: pair.target, verdict, seen };
    this.given.set(keyOf(pair), entry);
    this.onChange(false);
    this.settled = this.settled.then(async () => {
      try {
        await change(`links/${this.name}/verdicts`, { method: "POST", json });
        entry.recordedAt = performance.now();
      } catch (error) {
        this.given.delete(keyOf(pair));
        this.refusals.push(`${titleOf(pair)}: ${(error as Error).message}`);
        onRefusal(error);
        this.onChange(true);
      }
    });
  }
}
