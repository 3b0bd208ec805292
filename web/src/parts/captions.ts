import { useApi } from "../api.ts";
import type { Caption } from "../shapes.ts";

/** The most ids in one request, since they all go into its URL. */
const MOST_RUNS = 100;

/** By run id. A person knows a run by its project and first prompt, and not by its id. */
export function useCaptions(ids: string[], version?: unknown): Map<string, Caption> {
  const asked = [...new Set(ids)].slice(0, MOST_RUNS).sort().map((id) => ["run", id]);
  const path = asked.length ? `/captions?${new URLSearchParams(asked)}` : null;
  return new Map(useApi<Caption[]>(path, version).data?.map((each) => [each.run_id, each]));
}
