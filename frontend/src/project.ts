// What the server says of the project and its specs.
import type { Query } from "./kit/address";
import { api } from "./kit/api";
import { PAGE } from "./kit/layout";
import type { Prefixes } from "./kit/terms";

export interface Spec {
  name: string;
  dag_id: string;
  kind: string;
  tabs: string[];
  has_dataset: boolean;
  reads: string[];
}

export interface Project {
  specs: Spec[];
  prefixes: Prefixes;
  user: string;
  has_hidden: boolean;
  may_create: boolean;
}

export interface StatusNotice {
  text: string;
  state: string;
  /** The path of Airflow's page with the failed task's log. */
  log: string | null;
  /** Whether a run that is allowed to shrink would get further. */
  may_be_confirmed: boolean;
}

export interface VersionSize {
  number: number;
  time: string;
  size: number;
}

export interface Status {
  name: string;
  kind: string;
  summary: string;
  /** As `quadflow status` has it, such as "2 held"; and without its figure, such as "held". */
  state: string;
  gravest: string;
  notices: StatusNotice[];
  versions: VersionSize[];
  dag_id: string;
  /** Null until Airflow has loaded the DAG. */
  dag: { is_paused: boolean; run: { id: string; state: string; ended: string | null } | null } | null;
  may_edit: boolean;
}

/** What each tab of a spec is given. */
export interface TabProps {
  project: Project;
  name: string;
  status: Status;
  version: number | undefined;
  query: Query;
}

/** Some at a time, so that no request takes long. */
export async function loadStatuses(names: string[]): Promise<Status[]> {
  const statuses: Status[] = [];
  for (let start = 0; start < names.length; start += PAGE) {
    statuses.push(...(await api<Status[]>("status", { query: { names: names.slice(start, start + PAGE).join("/") } })));
  }
  return statuses;
}
