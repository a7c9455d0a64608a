// The plots, drawn with the theme's colours.
import { address, count, html, number } from "./kit.js";
import { Graph, layout } from "./vendor/libraries.js";

export function SizePlot({ versions, width = 130, height = 28 }) {
  const oldestFirst = versions.toReversed();
  const top = Math.max(1, ...versions.map((version) => version.size));
  const points = oldestFirst.map((version, place) => [
    width - 4 - ((width - 8) * (versions.length - 1 - place)) / Math.max(versions.length - 1, 1),
    height - 4 - ((height - 8) * version.size) / top,
  ]);
  return html`
    <svg class="plot" width=${width} height=${height} role="img" aria-label="Size over versions">
      <line class="axis" x1="0" x2=${width} y1=${height - 4} y2=${height - 4} />
      <polyline points=${points.join(" ")} />
      ${points.map(
        ([x, y], place) => html`
        <circle cx=${x} cy=${y} r="2.5"><title>Version ${oldestFirst[place].number}: ${count(oldestFirst[place].size, "quad")}</title></circle>`,
      )}
    </svg>`;
}

// Heights follow the square root, or the few doubtful pairs would vanish beside the many sure ones.
export function Histogram({ bins, toneOf }) {
  const top = Math.sqrt(Math.max(1, ...bins.map((bin) => bin.pairs)));
  return html`
    <div class="histogram" role="img" aria-label="Pairs by score">
      ${bins.map(
        (bin) => html`
        <div title="${bin.low.toFixed(2)} to ${bin.high.toFixed(2)}: ${count(bin.pairs, "pair")}">
          <small>${bin.pairs ? number(bin.pairs) : ""}</small>
          <span class=${toneOf(bin)} style=${{ height: `${(90 * Math.sqrt(bin.pairs)) / top}px` }} />
          <small>${bin.low.toFixed(2)}</small>
        </div>`,
      )}
    </div>`;
}

const MOST_CLASSES = 16;
const UNCLASSED = { node: "unclassed", text: "no class here" };
const clipped = (text) => (text.length > 30 ? `…${text.slice(-29)}` : text);
const widthOf = (text) => 7 * clipped(text).length + 16;

export function ClassGraph({ classes, links, dataset }) {
  const graph = new Graph({ multigraph: true }).setGraph({
    rankdir: "LR",
    nodesep: 30,
    ranksep: 50,
    marginx: 8,
    marginy: 8,
  });
  for (const { term, count: size } of classes.slice(0, MOST_CLASSES)) {
    graph.setNode(term.node, { term, size, loops: [], width: Math.max(widthOf(term.text), 100), height: 44 });
  }
  for (const link of links) {
    const { source, property, count: size } = link;
    const target = link.target ?? UNCLASSED;
    if (!link.target && graph.hasNode(source.node))
      graph.setNode(target.node, { term: target, loops: [], width: widthOf(target.text), height: 28 });
    if (!graph.hasNode(source.node) || !graph.hasNode(target.node)) continue;
    const text = `${clipped(property.text)} (${number(size)})`;
    if (source.node !== target.node) {
      graph.setEdge(source.node, target.node, { text, width: 6.5 * text.length, height: 16 }, property.node);
    } else {
      const node = graph.node(source.node);
      node.loops.push(`↻ ${text}`);
      Object.assign(node, { height: node.height + 15, width: Math.max(node.width, 6.5 * text.length + 30) });
    }
  }
  layout(graph);
  const { width, height } = graph.graph();
  return html`
    <div class="scroll"><svg class="classes" width=${width} height=${height} role="img" aria-label="How the classes connect">
      <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0 8 4 0 8z" /></marker>
      ${graph
        .edges()
        .map((key) => graph.edge(key))
        .map(
          (edge) => html`
        <polyline points=${edge.points.map(({ x, y }) => [x, y]).join(" ")} marker-end="url(#arrow)" />
        <text class="quiet" x=${edge.x} y=${edge.y + 4}>${edge.text}</text>`,
        )}
      ${graph
        .nodes()
        .map((key) => graph.node(key))
        .map(
          (node) => html`
        <a href=${node.size && address(dataset, "resource", { node: node.term.node })} transform="translate(${node.x} ${node.y - node.height / 2})">
          <rect x=${-node.width / 2} width=${node.width} height=${node.height} rx="6" />
          <text y="18">${clipped(node.term.text)}</text>
          ${(node.size ? [number(node.size), ...node.loops] : []).map((line, place) => html`<text class="quiet" y=${34 + 15 * place}>${line}</text>`)}
        </a>`,
        )}
    </svg></div>`;
}
