import { useEffect, useRef, useState } from "preact/hooks";
import { useApi, withQuery } from "../api.ts";
import { Card, Heading, Pending, Quiet, Swatch } from "../parts/basics.tsx";
import { useCaptions } from "../parts/captions.ts";
import { useChoices } from "../parts/filters.tsx";
import { Marked, openItem, Reader } from "../parts/reader.tsx";
import { SearchReach } from "../parts/withheld.tsx";
import { addressWith, go, useTitle } from "../router.ts";
import { placeIn } from "../run/places.ts";
import type { Caption, Hits, MarkedHit } from "../shapes.ts";
import { age, joined, plural, shortId, whole } from "../words.ts";
import type { PageProps } from "./page.ts";

const PAGE_SIZE = 25;
const MOST_PAGES = 1_000_000;

export function Search({ address, overview }: PageProps) {
  const [q, project, all_users, run] = ["q", "project", "all_users", "run"]
    .map((name) => address.searchParams.get(name) ?? "");
  const asked = Math.floor(Number(address.searchParams.get("page"))) || 1;
  const page = Math.max(1, Math.min(MOST_PAGES, asked));
  useTitle(q ? `${q} · Search` : "Search");
  const slice = { limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE };
  const path = q.trim() ? withQuery("/hits", { q, project, all_users, ...slice }) : null;
  const { data: found, error, stale } = useApi<Hits>(path);
  const choices = useChoices(overview);
  const [draft, setDraft] = useState(q);
  useEffect(() => setDraft(q), [q]);
  const search = (changes = {}) =>
    go(withQuery("/search", { q: draft, project, all_users, ...changes }));
  // The address may name a project by its name, where the choices have its path.
  const projects = new Set([...Object.keys(choices?.project_names ?? {}), project].filter(Boolean));
  return (
    <>
      <Heading title="Search" note="All that was said or printed, also before a compaction" />
      <div class="stack">
        <form
          class="search"
          role="search"
          onSubmit={(submit) => (submit.preventDefault(), search())}
        >
          <input
            type="search"
            aria-label="Search for"
            placeholder="An error, a file, a decision…"
            value={draft}
            onInput={(input) => setDraft(input.currentTarget.value)}
          />
          <select
            aria-label="Project"
            value={project}
            onChange={(change) => search({ project: change.currentTarget.value })}
          >
            <option value="">All projects</option>
            {[...projects].map((each) => (
              <option key={each} value={each}>{choices?.project_names[each] ?? each}</option>
            ))}
          </select>
          {overview.team_user !== null && (
            <select
              aria-label="Whose runs"
              value={all_users}
              onChange={(change) => search({ all_users: change.currentTarget.value })}
            >
              <option value="">Runs of {overview.team_user}</option>
              <option value="true">Everyone's runs</option>
            </select>
          )}
          <button type="submit" class="primary">Search</button>
        </form>
        {all_users && <SearchReach overview={overview} />}
        {path && !found && <Pending error={error} />}
        {found && <Results {...{ found, page, q }} isStale={Boolean(stale)} />}
      </div>
      {run && <Reader run={run} />}
    </>
  );
}

function Results(
  { found: { hits, total, note }, page, q, isStale }: {
    found: Hits;
    page: number;
    q: string;
    isStale: boolean;
  },
) {
  const captions = useCaptions(hits.map((hit) => hit.run_id));
  const pages = Math.max(1, Math.ceil(total / PAGE_SIZE)), list = useRef<HTMLUListElement>(null);
  const addressOf = (to: number) => addressWith({ page: to > 1 ? to : null });
  useEffect(() => {
    if (!isStale && page > pages) go(addressOf(pages), true);
  }, [isStale, page, pages]);
  const turnTo = (to: number) => {
    go(addressOf(to));
    list.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  return (
    <Card
      title="Results"
      note={<span aria-live="polite">{plural(total, "item")}{total > 1 && ", best first"}</span>}
    >
      {note && (total ? <p class="notice warning">{note}</p> : <Quiet>{note}</Quiet>)}
      <ul ref={list} class="hits" tabIndex={-1} aria-busy={isStale}>
        {hits.map((hit) => (
          <Hit
            key={`${hit.run_id} ${hit.handle}`}
            {...{ hit, q }}
            caption={captions.get(hit.run_id)}
          />
        ))}
      </ul>
      {pages > 1 && (
        <nav class="actions pager" aria-label="Pages of results">
          <button type="button" disabled={page <= 1} onClick={() => turnTo(page - 1)}>
            Previous
          </button>
          <span class="small">Page {whole(Math.min(page, pages))} of {whole(pages)}</span>
          <button type="button" disabled={page >= pages} onClick={() => turnTo(page + 1)}>
            Next
          </button>
        </nav>
      )}
    </Card>
  );
}

function Hit({ hit, q, caption }: { hit: MarkedHit; q: string; caption?: Caption }) {
  const { run_id: run, handle } = hit;
  return (
    <li>
      <p class="source cut">
        <Swatch colour={hit.kind} />
        {hit.source}
      </p>
      <button type="button" class="plain" onClick={() => openItem(handle, { run, mark: q })}>
        <span dir="auto">
          <Marked pieces={hit.pieces} />
        </span>
      </button>
      <p class="whence small">
        <a class="cut" href={placeIn(run, handle, q)} title="Show in the conversation">
          {joined(caption?.title ?? shortId(run), caption?.place, caption?.branch)}
        </a>
        <time class="muted">{age(hit.at)}</time>
      </p>
    </li>
  );
}
