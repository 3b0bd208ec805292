import { useEffect, useRef, useState } from "preact/hooks";

export class ApiError extends Error {
  constructor(message: string, readonly status: number) {
    super(message);
  }
}

export interface Loaded<T> {
  data?: T;
  /** The length of a whole paged list. */
  total?: number;
  error?: string;
  /** `data` is stale: it is from the previous path. */
  stale?: boolean;
}

export type Query = Record<string, string | string[] | number | null | undefined>;

/** An empty value is left out, and a list repeats its name. */
export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().filter(Boolean).map((value) => [name, String(value)])
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** A run's path, both in the API (under /api/v1) and in the dashboard. */
export const runPath = (id: string) => `/runs/${encodeURIComponent(id)}`;

export async function call<T>(path: string, method = "GET", body?: unknown) {
  const response = await fetch(`/api/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json", "X-Requested-With": "ctxwatch" },
    body: body === undefined ? undefined : JSON.stringify(body),
  }).catch(() => {
    throw new ApiError("ctxwatch does not answer.", 0);
  });
  const data = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  if (!response.ok) throw new ApiError(data.error, response.status);
  return { data: data as T, total: Number(response.headers.get("X-Total-Count")) };
}

const REST_MS = 100;
/** Backoff: the pause before a reload is this many times the last response time. */
const REST_FACTOR = 3;
const LONGEST_REST_MS = 5000;
const RETRY_MS = 2000;

/** The server, a proxy before it or the store is away, so the same request may yet succeed. */
const isTransient = ({ status }: ApiError) => [0, 502, 503, 504].includes(status);

/** Makes every `useApi` load again. */
export const reloadAll = () => dispatchEvent(new Event("reload"));

/**
 * Loads `path`, one request at a time. It loads again when `version` changes, when the server is
 * back, and after a transient failure. While the server is away, the last data stays.
 */
export function useApi<T>(path: string | null, version?: unknown): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { path?: string }>({});
  const refresh = useRef<() => void>(() => {});
  const seen = useRef(version);
  useEffect(() => {
    let isCurrent = path !== null, isBusy = false, isDue = false;
    let retry: ReturnType<typeof setTimeout> | undefined;
    const load = async () => {
      isDue = true;
      if (isBusy || path === null) return;
      isBusy = true;
      while (isDue && isCurrent) {
        isDue = false;
        clearTimeout(retry);
        const began = performance.now();
        try {
          const loaded = await call<T>(path);
          if (isCurrent) setState({ ...loaded, path });
        } catch (failure) {
          if (!isCurrent) return;
          const error = failure as ApiError, failed = { error: error.message, path };
          setState((was) => !error.status && was.path === path && was.data ? was : failed);
          if (isTransient(error)) retry = setTimeout(load, RETRY_MS);
        }
        const rest = Math.min(LONGEST_REST_MS, REST_FACTOR * (performance.now() - began));
        await new Promise((done) => setTimeout(done, Math.max(REST_MS, rest)));
      }
      isBusy = false;
    };
    refresh.current = load;
    seen.current = version;
    load();
    addEventListener("reload", load);
    return () => {
      isCurrent = false;
      removeEventListener("reload", load);
    };
  }, [path]);
  useEffect(() => {
    if (seen.current !== version) refresh.current();
    seen.current = version;
  }, [version]);
  if (path === null) return {};
  return state.path === path ? state : { ...state, error: undefined, stale: true };
}
