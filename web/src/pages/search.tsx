import { useState } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { Card, Heading, Pending, Quiet, Swatch } from "../parts/basics.tsx";
import { useCaptions } from "../parts/captions.ts";
import { Reader, type Reading } from "../parts/reader.tsx";
import { go, useTitle } from "../router.ts";
import type { Choices, Hit } from "../shapes.ts";
import { age, COMPONENTS, plural, projectName, shortId } from "../words.ts";
import type { PageProps } from "./page.ts";

export function Search({ address, overview }: PageProps) {
  useTitle("Search");
  const q = address.searchParams.get("q") ?? "",
    project = address.searchParams.get("project") ?? "",
    all_users = address.searchParams.get("all_users") ?? "";
  const path = q.trim() ? withQuery("/search", { q, project, all_users, limit: 50 }) : null;
  const { data: hits, error, stale } = useApi<Hit[]>(path);
  const projects = useApi<Choices>("/filters").data?.projects ?? [];
  const [reading, setReading] = useState<Reading>();
  const captions = useCaptions(hits?.map((hit) => hit.run_id) ?? []);
  const [draft, setDraft] = useState({ q, project, all_users });
  return (
    <>
      <Heading title="Search" note="All that was said or printed, also before a compaction" />
      <div class="stack">
        <form
          class="search"
          role="search"
          onSubmit={(submit) => (submit.preventDefault(), go(withQuery("/search", draft), true))}
        >
          <input
            type="search"
            aria-label="Search for"
            placeholder="An error, a file, a decision…"
            value={draft.q}
            onInput={(input) => setDraft({ ...draft, q: input.currentTarget.value })}
          />
          <select
            aria-label="Project"
            value={draft.project}
            onChange={(change) => setDraft({ ...draft, project: change.currentTarget.value })}
          >
            <option value="">All projects</option>
            {projects.map((each) => <option key={each} value={each}>{each}</option>)}
          </select>
          {overview.team_user !== null && (
            <select
              aria-label="Whose runs"
              value={draft.all_users}
              onChange={(change) => setDraft({ ...draft, all_users: change.currentTarget.value })}
            >
              <option value="">Runs of {overview.team_user}</option>
              <option value="true">Everyone's runs</option>
            </select>
          )}
          <button type="submit" class="primary">Search</button>
        </form>
        {path && !hits && <Pending error={error} />}
        {hits && (
          <Card title="Results" note={`${plural(hits.length, "item")}, best first`}>
            {!hits.length && <Quiet>Nothing fits. Try fewer or other words.</Quiet>}
            <ul class="hits" aria-busy={stale}>
              {hits.map(({ run_id: run, handle, kind, at, text }) => {
                const title = COMPONENTS[kind] ?? kind, within = captions.get(run)?.project;
                return (
                  <li key={`${run} ${handle}`}>
                    <p class="muted small">
                      <Swatch colour={kind} />
                      {title} · {age(at)} ·{" "}
                      <a href={runPath(run)}>
                        {within ? projectName(within) : "run"} {shortId(run)}
                      </a>
                    </p>
                    <button
                      type="button"
                      class="plain"
                      onClick={() => setReading({ run, title, parts: { "In full": handle } })}
                    >
                      <Marked text={text} query={q} />
                    </button>
                  </li>
                );
              })}
            </ul>
          </Card>
        )}
      </div>
      {reading && <Reader reading={reading} onClose={() => setReading(undefined)} />}
    </>
  );
}

function Marked({ text, query }: { text: string; query: string }) {
  // Search goes by stems, so "failed" also finds "failing".
  const words = query.match(/[\p{L}\p{N}]{3,}/gu)
    ?.map((word) => `${word.replace(/(?<=.{4})(?:ed|ing|e?s)$/i, "")}(?:ed|ing|e?s)?`);
  const pieces = words ? text.split(new RegExp(`(${words.join("|")})`, "iu")) : [text];
  return <span>{pieces.map((piece, at) => at % 2 ? <mark key={at}>{piece}</mark> : piece)}</span>;
}
