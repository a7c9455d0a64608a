// Reading a query's answer. Only its start is read, so that an answer of any size leaves the page usable.
import { iriTerm } from "./kit.js";

export const MOST_ROWS = 1000;
export const LINE_FORMATS = "text/tab-separated-values, application/n-triples";

export async function firstRows(response, prefixes) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let chunk; text.split("\n").length <= MOST_ROWS + 2 && !(chunk = await reader.read()).done; ) text += chunk.value;
  reader.cancel();
  const isGraph = response.headers.get("Content-Type").includes("n-triples");
  const lines = text.replace(/\n$/, "").split("\n");
  if (!isGraph && /^(true|false)$/.test(lines[0])) return { answer: lines[0] };
  const columns = isGraph ? ["Subject", "Property", "Value"] : lines.shift().split("\t");
  const cells = (line) => (isGraph ? line.match(/^(\S+) (\S+) (.*) \.$/s).slice(1) : line.split("\t"));
  const rows = (text ? lines : []).slice(0, MOST_ROWS).map((line) => cells(line).map((cell) => termOf(cell, prefixes)));
  return { columns, rows, isGraph, isCut: lines.length > MOST_ROWS };
}

function termOf(cell, prefixes) {
  if (cell.startsWith("<")) return iriTerm(cell.slice(1, -1), prefixes);
  if (cell.startsWith("_:")) return { node: cell, text: cell };
  const [, inner, suffix] = cell.match(/^"(.*)"([^"]*)$/s) ?? [];
  if (inner === undefined) return { text: cell };
  const text = JSON.parse(`"${inner.replace(/[\0-\x1f]/g, (character) => JSON.stringify(character).slice(1, -1))}"`);
  return { text, note: suffix.startsWith("^^") ? iriTerm(suffix.slice(3, -1), prefixes).text : suffix };
}
