// Reading a query's answer.
import { iriTerm, type Prefixes, type Term } from "../kit/terms";

export const MOST_ROWS = 1000;
export const LINE_FORMATS = "text/tab-separated-values, application/n-triples";

export interface Rows {
  /** Set for an ASK, which has no rows. */
  truth?: string;
  columns: string[];
  rows: (Term | undefined)[][];
  isGraph: boolean;
  isCut: boolean;
}

interface Binding {
  type: string;
  value: string;
  datatype?: string;
  "xml:lang"?: string;
}

/** SPARQL's JSON format. */
export interface Results {
  head: { vars?: string[] };
  results?: { bindings: Record<string, Binding>[] };
  boolean?: boolean;
}

const truthOf = (truth: string): Rows => ({ truth, columns: [], rows: [], isGraph: false, isCut: false });

/** Only its start is read, so that an answer of any size leaves the page usable. */
export async function firstRows(response: Response, prefixes: Prefixes): Promise<Rows> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (reader && text.split("\n").length <= MOST_ROWS + 2) {
    const { done, value } = await reader.read();
    if (done) break;
    text += value;
  }
  reader?.cancel();
  return rowsOfLines(text, Boolean(response.headers.get("Content-Type")?.includes("n-triples")), prefixes);
}

export function rowsOfLines(text: string, isGraph: boolean, prefixes: Prefixes): Rows {
  const lines = text ? text.replace(/\n$/, "").split("\n") : [];
  if (!isGraph && (lines[0] === "true" || lines[0] === "false")) return truthOf(lines[0]);
  const columns = isGraph ? ["Subject", "Property", "Value"] : (lines.shift()?.split("\t") ?? []);
  const cellsOf = (line: string) =>
    isGraph ? (line.match(/^(\S+) (\S+) (.*) \.$/s)?.slice(1) ?? []) : line.split("\t");
  const rows = lines.slice(0, MOST_ROWS).map((line) => cellsOf(line).map((cell) => termOf(cell, prefixes)));
  return { columns, rows, isGraph, isCut: lines.length > MOST_ROWS };
}

export function rowsOfResults({ head: { vars = [] }, results, boolean }: Results, prefixes: Prefixes): Rows {
  if (!results) return truthOf(String(boolean));
  function term({ type, value, datatype, "xml:lang": language }: Binding): Term {
    if (type !== "literal") return termOf(type === "uri" ? `<${value}>` : `_:${value}`, prefixes);
    return { text: value, note: language ? `@${language}` : datatype && iriTerm(datatype, prefixes).text };
  }
  const rows = results.bindings.slice(0, MOST_ROWS).map((row) => vars.map((name) => row[name] && term(row[name])));
  return { columns: vars.map((name) => `?${name}`), rows, isGraph: false, isCut: results.bindings.length > MOST_ROWS };
}

function termOf(cell: string, prefixes: Prefixes): Term {
  if (cell.startsWith("<")) return iriTerm(cell.slice(1, -1), prefixes);
  if (cell.startsWith("_:")) return { node: cell, text: cell };
  const [, inner, suffix = ""] = cell.match(/^"(.*)"([^"]*)$/s) ?? [];
  if (inner === undefined) return { text: cell };
  // N-Triples escapes as JSON does, but may leave control characters as they are.
  const text = JSON.parse(`"${inner.replace(/\p{Cc}/gu, (character) => JSON.stringify(character).slice(1, -1))}"`);
  return { text, note: suffix.startsWith("^^") ? iriTerm(suffix.slice(3, -1), prefixes).text : suffix };
}

export function resultsAsCsv({ head: { vars = [] }, results }: Results): string {
  const textOf = (binding?: Binding) => (binding?.type === "bnode" ? `_:${binding.value}` : (binding?.value ?? ""));
  const rows = [vars, ...(results?.bindings ?? []).map((row) => vars.map((name) => textOf(row[name])))];
  return rows.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("");
}

/** An apostrophe keeps a spreadsheet from running a text as a formula. */
function csvCell(text: string): string {
  const safe = /^[=+\-@\t\r]/.test(text) && !/^-[0-9.]+([eE][+-]?[0-9]+)?$/.test(text) ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}
