/** Addresses within a run. */
import { runPath, useApi, withQuery } from "../api.ts";

/** A place in the conversation: an item's handle, `compaction-N`, or one of `requestPlace`. */
export const placeIn = (run: string, at: string, mark?: string | null) =>
  withQuery(runPath(run), { view: "conversation", at, mark });

/** What a request was the first to carry. Its number is from 1. */
export const requestPlace = (number: number) => `request-${number}`;

/** The handles of a run's items whose text holds some words. */
export function useMatches(run: string, words: string, version: unknown) {
  const path = words.trim() ? withQuery(`${runPath(run)}/matches`, { q: words }) : null;
  return useApi<string[]>(path, version);
}
