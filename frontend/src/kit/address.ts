// Where the person is. Inside Airflow the pages are a frame, whose own address nobody sees or keeps. So the place is
// the fragment of Airflow's address, and its history is that of Airflow's window.
import { useLayoutEffect, useState } from "preact/hooks";
import { queryString } from "./api";

export type Query = Record<string, string | undefined>;
type Changes = Record<string, string | number | undefined>;

const WRITE_DELAY_MS = 150; // Browsers limit how often an address may change.

const host = parent;
const entry = location.hash.startsWith("#/dag/") ? location.hash : "#/";
const placeOfHost = () => (host.location.hash.startsWith("#/") ? host.location.hash : entry);
const moves = new EventTarget();

let place = host.location.hash ? placeOfHost() : location.hash || entry;
let unwritten: number | undefined;

export function address(steps: string[], query?: Changes): string {
  return `#/${steps.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

export const specAddress = (name: string, tab = "", query?: Changes) => address(["spec", name, tab], query);
export const resourceAddress = (node: string) => address(["resource"], { node });

/** The present address with some parameters changed. */
export function here(changed: Changes): string {
  const { steps, query } = parsed(place);
  return address(steps, { ...query, ...changed });
}

/** Goes somewhere from which Back returns. */
export function go(to: string) {
  if (to === place) return;
  if (unwritten !== undefined) write("replaceState");
  arrive(to);
  write("pushState");
}

/** Notes a detail of the present view, such as what is typed or selected. Back passes over it. */
export function amend(changed: Changes) {
  arrive(here(changed));
  clearTimeout(unwritten);
  unwritten = setTimeout(() => write("replaceState"), WRITE_DELAY_MS);
}

export function useRoute() {
  const [shown, setShown] = useState(place);
  useLayoutEffect(() => {
    const follow = () => setShown(place);
    moves.addEventListener("move", follow);
    return () => moves.removeEventListener("move", follow);
  }, []);
  return parsed(shown);
}

/** The address of one of Airflow's own pages. */
export const airflowAddress = (path: string) => new URL(`../../${path}`, location.href).href;

export function followAddresses() {
  // Airflow copies the frame's address into its own once the frame has loaded.
  history.replaceState(history.state, "", place);
  const onHistory = () => {
    clearTimeout(unwritten);
    unwritten = undefined;
    arrive(placeOfHost());
  };
  host.addEventListener("popstate", onHistory);
  addEventListener("pagehide", (event) => event.persisted || host.removeEventListener("popstate", onHistory));
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a[href]:not([download])");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const href = link.getAttribute("href") ?? "";
    if (href.startsWith("#/")) {
      event.preventDefault();
      go(href);
      scrollTo(0, 0);
    } else if (host !== window) {
      // The frame's sandbox may not load another page into Airflow's window, but Airflow's router follows its history.
      event.preventDefault();
      host.history.pushState(host.history.state, "", href);
      host.dispatchEvent(new PopStateEvent("popstate", { state: host.history.state }));
    }
  });
}

function arrive(to: string) {
  place = to;
  moves.dispatchEvent(new Event("move"));
}

function write(how: "pushState" | "replaceState") {
  clearTimeout(unwritten);
  unwritten = undefined;
  host.history[how](host.history.state, "", host.location.pathname + host.location.search + place);
}

function parsed(fragment: string): { steps: string[]; query: Query } {
  const url = new URL(fragment.slice(1), "route://pages");
  return { steps: url.pathname.split("/").slice(1).map(decoded), query: Object.fromEntries(url.searchParams) };
}

function decoded(step: string): string {
  try {
    return decodeURIComponent(step);
  } catch {
    return step; // An address that was cut off names no spec, and the page says that.
  }
}
