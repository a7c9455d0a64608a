// A long list that the server hands over a page at a time. The place in it is a parameter of the address.
import { go, here, type Query } from "./address";
import { api, type RequestOptions } from "./api";
import { offsetIn, Pager } from "./layout";
import { useLoad } from "./loading";

export interface ListPage<Row> {
  rows: Row[];
  total?: number | null;
  has_more?: boolean;
}

interface Options {
  asking?: RequestOptions["query"];
  /** Its name in the address, where a view has several lists. */
  parameter?: string;
  version?: unknown;
}

export function usePages<Page extends ListPage<unknown>>(path: string, query: Query, options: Options = {}) {
  const { asking, parameter = "offset", version } = options;
  const offset = offsetIn(query[parameter]);
  const load = useLoad(() => api<Page>(path, { query: { ...asking, offset } }), [path, asking, offset], { version });
  const pager = (
    <Pager
      offset={offset}
      total={load.data?.total}
      hasMore={load.data?.has_more}
      onChange={(next) => go(here({ [parameter]: next || undefined }))}
    />
  );
  return { load, pager };
}
