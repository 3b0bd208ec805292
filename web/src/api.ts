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

type Query = Record<string, string | number | null | undefined>;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value);
  const text = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return text ? `${path}?${text}` : path;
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

/** Loads `path`, and again whenever `version` changes, one request at a time. */
export function useApi<T>(path: string | null, version?: unknown): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { path?: string }>({});
  const refresh = useRef<() => void>(() => {});
  const seen = useRef(version);
  useEffect(() => {
    let isCurrent = path !== null, isBusy = false, isDue = false;
    const load = async () => {
      isDue = true;
      if (isBusy || path === null) return;
      isBusy = true;
      while (isDue && isCurrent) {
        isDue = false;
        const began = performance.now();
        try {
          const loaded = await call<T>(path);
          if (isCurrent) setState({ ...loaded, path });
        } catch (failure) {
          const { message, status } = failure as ApiError;
          if (!isCurrent) return;
          setState((was) => !status && was.path === path ? was : { error: message, path });
        }
        const rest = Math.max(REST_MS, REST_FACTOR * (performance.now() - began));
        await new Promise((done) => setTimeout(done, rest));
      }
      isBusy = false;
    };
    refresh.current = load;
    seen.current = version;
    load();
    return () => void (isCurrent = false);
  }, [path]);
  useEffect(() => {
    if (seen.current !== version) refresh.current();
    seen.current = version;
  }, [version]);
  if (path === null) return {};
  return state.path === path ? state : { ...state, error: undefined, stale: true };
}
