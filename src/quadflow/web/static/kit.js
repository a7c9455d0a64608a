// What all pages are made of. Data reaches the document only through Preact, as text.
import { h, htm, useEffect, useState } from "./vendor/libraries.js";

export const html = htm.bind(h);
export const PAGE = 50;

export async function request(path, { method = "GET", query, body, headers } = {}) {
  const isJson = body?.constructor === Object;
  const response = await fetch(`../${path}${query ? `?${new URLSearchParams(query)}` : ""}`, {
    method,
    headers: { ...(isJson && { "Content-Type": "application/json" }), ...headers },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => Promise.reject(new Error("Airflow does not answer.")));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const cause = typeof detail === "string" ? detail : `The request failed with status ${response.status}.`;
  throw new Error(response.status === 401 ? "Your login has expired. Reload Airflow." : cause);
}

export const api = async (path, options) => (await request(`api/${path}`, options)).json();

// Loads again when an input changes. The old data stays until the new is there, and a late answer is dropped.
export function useLoad(load, inputs, delay = 0) {
  const [state, setState] = useState({ isLoading: true });
  useEffect(() => {
    let isCurrent = true;
    setState((old) => ({ ...old, isLoading: true }));
    const timer = setTimeout(async () => {
      const result = await Promise.resolve(load()).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (isCurrent) setState(result);
    }, delay);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, inputs);
  return state;
}

// Something that the user starts: `run` it, and show `isBusy` and `error`.
export function useAction(action) {
  const [state, setState] = useState({});
  const run = async (...values) => {
    setState({ isBusy: true });
    setState(
      await action(...values).then(
        (result) => ({ result }),
        (error) => ({ error }),
      ),
    );
  };
  return { ...state, run };
}

// A number that rises every few seconds while the page can be seen.
export function useTicks(seconds) {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTicks((old) => old + 1), seconds * 1000);
    return () => clearInterval(timer);
  }, [seconds]);
  return ticks;
}

export const address = (name, tab, query) =>
  `#/spec/${encodeURIComponent(name)}/${tab}${query ? `?${new URLSearchParams(query)}` : ""}`;
export const number = (value) => value.toLocaleString("en-US");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function download(content, fileName) {
  const link = Object.assign(document.createElement("a"), { download: fileName });
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.click();
  URL.revokeObjectURL(link.href);
}

// Messages put keys and commands between backticks.
export const message = (text) =>
  text.split("`").map((piece, place) => (place % 2 ? html`<code>${piece}</code>` : piece));
export const Failure = ({ error }) => error && html`<p class="notice bad" role="alert">${message(error.message)}</p>`;
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;
export const Badge = ({ tone = "", children }) => html`<span class="badge ${tone}">${children}</span>`;

export function Loaded({ state, waiting = "Loading…", children }) {
  if (state.error) return html`<${Failure} error=${state.error} />`;
  return state.data === undefined ? html`<p class="empty" role="status">${waiting}</p>` : children(state.data);
}

export const Card = ({ title, aside, children }) => html`
  <section class="card" aria-label=${title}>
    <header><h2>${title}</h2>${aside}</header>
    ${children}
  </section>`;

// A heading that starts with # is that of a column of numbers.
export const Table = ({ columns, children }) => html`
  <div class="scroll"><table>
    <thead><tr>${columns.map((title) => html`<th class=${title[0] === "#" ? "number" : ""}>${title.replace("#", "")}</th>`)}</tr></thead>
    <tbody>${children}</tbody>
  </table></div>`;

export function Pager({ offset, total, hasMore = offset + PAGE < total, onChange }) {
  if (!offset && !hasMore) return null;
  const last = Math.min(offset + PAGE, total ?? Infinity);
  return html`
    <nav class="pager">
      <button disabled=${!offset} onClick=${() => onChange(offset - PAGE)}>Previous</button>
      <span>${total ? `${number(offset + 1)}–${number(last)} of ${number(total)}` : `Page ${offset / PAGE + 1}`}</span>
      <button disabled=${!hasMore} onClick=${() => onChange(offset + PAGE)}>Next</button>
    </nav>`;
}

// Pages through a list that is all there.
export function Paged({ items, children }) {
  const [wanted, setOffset] = useState(0);
  const offset = wanted < items.length ? wanted : 0;
  return html`${children(items.slice(offset, offset + PAGE))}<${Pager} offset=${offset} total=${items.length} onChange=${setOffset} />`;
}

export function Ago({ time }) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, size] =
    [
      ["day", 86400],
      ["hour", 3600],
      ["minute", 60],
    ].find(([, length]) => -seconds >= length) ?? [];
  const text = unit ? new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / size), unit) : "just now";
  return html`<time datetime=${time} title=${new Date(time).toLocaleString()}>${text}</time>`;
}

// A node links to its page in a dataset, never to its own IRI.
export function Term({ term, dataset }) {
  if (!term) return null;
  if (!term.node) return html`<span class="literal">${term.text}</span> <small>${term.note}</small>`;
  const text = html`<span class="iri" title=${term.node}>${term.text}</span>`;
  if (!dataset) return text;
  const link = address(dataset, "resource", { node: term.node });
  return html`<a href=${link}>${term.name ?? text}</a> ${term.name && html`<small>${text}</small>`}`;
}

export const Statements = ({ rows, dataset }) => html`
  <${Table} columns=${["Subject", "Property", "Value"]}>
    ${rows.map(
      (row) => html`<tr>
      <td><${Term} term=${row.s} dataset=${dataset} /></td>
      <td><${Term} term=${row.p} /></td>
      <td><${Term} term=${row.o} dataset=${dataset} /> ${row.g && html`<small>in <${Term} term=${row.g} /></small>`}</td>
    </tr>`,
    )}
  <//>`;

export function iriTerm(iri, prefixes) {
  const fitting = Object.entries(prefixes).filter(([, namespace]) => iri.startsWith(namespace));
  const [prefix, namespace] = fitting.sort((a, b) => b[1].length - a[1].length)[0] ?? [];
  return { node: `<${iri}>`, text: namespace ? `${prefix}:${iri.slice(namespace.length)}` : iri };
}
