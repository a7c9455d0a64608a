// Asking the web server.

type Parameter = string | number | boolean | string[] | null | undefined;

export interface RequestOptions {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  query?: Record<string, Parameter>;
  json?: unknown;
  body?: BodyInit;
  accept?: string;
}

export class RequestError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** Whether the server refused because someone else changed the same thing first. */
export const isConflict = (error: unknown) => error instanceof RequestError && error.status === 409;

/** Empty parameters are left out, and a list is repeated. */
export function queryString(parameters: Record<string, Parameter> = {}): string {
  const pairs = Object.entries(parameters).flatMap(([key, value]) =>
    [value ?? ""]
      .flat()
      .filter((item) => item !== "")
      .map((item) => [key, String(item)]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** The path is below /quadflow/. */
export async function request(path: string, { method, query, json, body, accept }: RequestOptions = {}) {
  const headers = new Headers(accept ? { Accept: accept } : {});
  if (json !== undefined) headers.set("Content-Type", "application/json");
  let response: Response;
  try {
    response = await fetch(`../${path}${queryString(query)}`, { method, headers, body: body ?? JSON.stringify(json) });
  } catch {
    throw new RequestError("Airflow does not answer.", 0);
  }
  if (response.ok) return response;
  if (response.status === 401) throw new RequestError("Your login has expired. Reload the page to log in.", 401);
  const { detail } = await response.json().catch(() => ({}));
  const cause = typeof detail === "string" ? detail : `The request failed with status ${response.status}.`;
  throw new RequestError(cause, response.status);
}

export async function api<T>(path: string, options?: RequestOptions): Promise<T> {
  const response = await request(`api/${path}`, options);
  return response.status === 204 ? (undefined as T) : response.json();
}

export const changes = new EventTarget();

/** A request that changes something. After a refusal too, all that is polled is loaded again at once. */
export async function change<T>(path: string, options: RequestOptions): Promise<T> {
  try {
    return await api<T>(path, options);
  } finally {
    changes.dispatchEvent(new Event("change"));
  }
}

export function download(content: BlobPart, fileName: string) {
  const link = Object.assign(document.createElement("a"), { download: fileName });
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.click();
  URL.revokeObjectURL(link.href);
}
