// Boxes and arrows, laid out from left to right.
import { type EdgeLabel, Graph, layout } from "@dagrejs/dagre";
import { useId, useMemo } from "preact/hooks";
import type { Tone } from "./messages";

export interface Box {
  id: string;
  title: string;
  notes?: string[];
  href?: string;
  tone?: Tone;
}

export interface Arrow {
  from: string;
  to: string;
  label?: string;
}

const LONGEST = 32;
const CHARACTER_WIDTH = 7;
const LINE_HEIGHT = 15;

/** A name keeps its start, and an IRI its end. */
function clipped(text: string): string {
  if (text.length <= LONGEST) return text;
  return text.includes(" ") ? `${text.slice(0, LONGEST - 1)}…` : `…${text.slice(1 - LONGEST)}`;
}

const widthOf = (text: string) => CHARACTER_WIDTH * clipped(text).length;

function laidOut(boxes: Box[], arrows: Arrow[]) {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({
    rankdir: "LR",
    nodesep: 10,
    edgesep: 6,
    ranksep: arrows.some((arrow) => arrow.label) ? 50 : 140,
    marginx: 8,
    marginy: 8,
  });
  // Numbers, because the library keeps its nodes as the keys of plain objects.
  const keys = new Map(boxes.map((box, place) => [box.id, String(place)]));
  for (const [place, { title, notes = [] }] of boxes.entries()) {
    const width = Math.max(widthOf(title), ...notes.map((note) => 6 * note.length)) + 20;
    graph.setNode(String(place), { width, height: 28 + LINE_HEIGHT * notes.length });
  }
  for (const [place, { from, to, label = "" }] of arrows.entries()) {
    const [start, end] = [keys.get(from), keys.get(to)];
    if (start && end)
      graph.setEdge(start, end, { label, width: 6 * label.length, height: label ? 14 : 0, labelpos: "c" }, `${place}`);
  }
  layout(graph);
  return {
    size: graph.graph(),
    places: boxes.map((_, place) => graph.node(String(place))),
    lines: graph.edges().map((key): EdgeLabel & { label: string } => graph.edge(key)),
  };
}

export function Diagram({ label, boxes, arrows }: { label: string; boxes: Box[]; arrows: Arrow[] }) {
  const tip = useId();
  const content = JSON.stringify([boxes, arrows]);
  const { size, places, lines } = useMemo(() => laidOut(...(JSON.parse(content) as [Box[], Arrow[]])), [content]);
  return (
    <div class="scroll">
      <svg class="diagram" width={size.width} height={size.height} aria-label={label}>
        <marker id={tip} viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">
          <path d="M0 0 8 4 0 8z" />
        </marker>
        {lines.map((line) => (
          <>
            <polyline points={line.points?.map(({ x, y }) => `${x},${y}`).join(" ")} marker-end={`url(#${tip})`} />
            {line.label && (
              <text class="quiet" x={line.x} y={(line.y ?? 0) + 4}>
                {line.label}
              </text>
            )}
          </>
        ))}
        {boxes.map(({ title, notes = [], href, tone }, place) => {
          const { x, y, width, height } = places[place];
          return (
            <g class={tone} transform={`translate(${x} ${y - height / 2})`}>
              <a href={href}>
                <rect x={-width / 2} width={width} height={height} rx="6" />
                <text y="18">{clipped(title)}</text>
                {notes.map((note, line) => (
                  <text class="quiet" y={33 + LINE_HEIGHT * line}>
                    {note}
                  </text>
                ))}
              </a>
            </g>
          );
        })}
      </svg>
    </div>
  );
}
