// The pairs by score. The doubtful scores are often a narrow range, so they get a scale of their own.
import { count, number } from "../kit/text";

export type Band = "accepted" | "verify" | "rejected";

interface Bin {
  low: number;
  high: number;
  pairs: Record<Band, number>;
}

export interface Tally {
  pairs: Record<Band, number>;
  judged: number;
  doubtful: Bin[];
  sure: Bin[];
  /** The pairs under the threshold that have a verdict. */
  below: number;
}

const BANDS = [
  { band: "rejected", title: "rejected", tone: "bad" },
  { band: "verify", title: "to verify", tone: "warn" },
  { band: "accepted", title: "accepted", tone: "good" },
] as const;
const HEIGHT = 90;

const sizeOf = ({ pairs }: Bin) => pairs.accepted + pairs.verify + pairs.rejected;
const rounded = (score: number) => String(Number(score.toFixed(3)));

export function Histogram({ tally: { doubtful, sure, below }, threshold }: { tally: Tally; threshold: number }) {
  const top = Math.max(1, ...[...doubtful, ...sure].map(sizeOf));
  return (
    <figure class="scroll" aria-label="Pairs by score">
      <div class="histogram">
        <div class="range uncounted">
          <small>
            Under {rounded(threshold)}: not counted{below > 0 && `, but for ${number(below)} with a verdict`}
          </small>
        </div>
        {doubtful.length > 0 && <Range mark="threshold" bins={doubtful} top={top} />}
        <Range mark={doubtful.length ? "accept" : "threshold"} bins={sure} top={top} />
      </div>
      <figcaption class="row">
        {BANDS.map(({ title, tone }) => (
          <small class={`key ${tone}`}>{title}</small>
        ))}
        <small>
          Heights follow the square root. Pairs for which <code>limit</code> or <code>match</code> left no room are not
          counted.
        </small>
      </figcaption>
    </figure>
  );
}

function Range({ mark, bins, top }: { mark: string; bins: Bin[]; top: number }) {
  const [low, high] = [bins[0]?.low ?? 0, bins.at(-1)?.high ?? 1];
  return (
    <div class="range" style={{ flexGrow: Math.max(bins.length, 2) }}>
      <strong>
        {mark} {rounded(low)}
      </strong>
      <div class="bars">
        {bins.map((bin) => (
          <div title={`${rounded(bin.low)} to ${rounded(bin.high)}: ${count(sizeOf(bin), "pair")}`}>
            <small>{sizeOf(bin) ? number(sizeOf(bin)) : ""}</small>
            <div class="bar" style={{ height: `${HEIGHT * Math.sqrt(sizeOf(bin) / top)}px` }}>
              {BANDS.map(({ band, tone }) => (
                <span class={tone} style={{ flexGrow: bin.pairs[band] }} />
              ))}
            </div>
          </div>
        ))}
      </div>
      <div class="ends">
        <small>{rounded(low)}</small>
        <small>{high > low && rounded(high)}</small>
      </div>
    </div>
  );
}
