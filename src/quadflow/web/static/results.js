// Reading a query's answer. Only its start is read, so that an answer of any size leaves the page usable.
import { iriTerm } from "./kit.js";

export const MOST_ROWS = 1000;
export const LINE_FORMATS = "text/tab-separated-values, application/n-triples";

export async function firstRows(response, prefixes) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let chunk; text.split("\n").length <= MOST_ROWS + 2 && !(chunk = await reader.read()).done;) text += chunk.value;
  reader.cancel();
  return rowsOfLines(text, response.headers.get("Content-Type").includes("n-triples"), prefixes);
}

export function rowsOfResults({ head, results, boolean }, prefixes) {
  if (!results) return { answer: String(boolean) };
  const term = ({ type, value, datatype, "xml:lang": language }) => {
    if (type !== "literal") return termOf(type === "uri" ? `<${value}>` : `_:${value}`, prefixes);
    return { text: value, note: language ? `@${language}` : datatype && iriTerm(datatype, prefixes).text };
  };
  const rows = results.bindings.slice(0, MOST_ROWS).map((row) => head.vars.map((name) => row[name] && term(row[name])));
  return { columns: head.vars.map((name) => `?${name}`), rows, isCut: results.bindings.length > MOST_ROWS };
}

export function rowsOfLines(text, isGraph, prefixes) {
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
