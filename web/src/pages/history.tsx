import { useState } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { Days, skipsDays, TOKEN_KINDS } from "../charts/days.tsx";
import { Badge, Card, Heading, Pending, Quiet, Swatch, Tokens } from "../parts/basics.tsx";
import { useCaptions } from "../parts/captions.ts";
import { BudgetBar, Fullness } from "../parts/gauge.tsx";
import { Icon } from "../parts/icons.tsx";
import { OriginFilters, originOf } from "../parts/origin.tsx";
import { go, setQuery, useTitle } from "../router.ts";
import type { Choices, Entry, Overview, Usage } from "../shapes.ts";
import { age, cost, plural, projectName, runName, short, shortId, whole } from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

const PAGE = 25;

export function History({ overview, address }: PageProps) {
  useTitle("History");
  const given = (name: string) => address.searchParams.get(name) ?? "";
  const filter = Object.fromEntries(
    ["project", "client", "user", "host", "since", "until"].map((n) => [n, given(n)]),
  );
  const page = Math.max(1, Math.floor(Number(given("page"))) || 1), offset = (page - 1) * PAGE;
  const runs = useApi<Entry[]>(
    withQuery("/runs", { ...filter, limit: PAGE, offset }),
    overview.change,
  );
  const usage = useApi<Usage>(withQuery("/usage", filter), overview.change).data;
  const choices = useApi<Choices>("/filters", overview.run_count).data;
  const [ticked, setTicked] = useState<string[]>([]);
  const field = (name: string) => ({
    value: filter[name],
    onChange: (change: { currentTarget: { value: string } }) =>
      setQuery({ [name]: change.currentTarget.value, page: null }),
  });
  const names = choices?.projects.map(projectName) ?? [], total = runs.total ?? 0;
  const isFiltered = Object.values(filter).some(Boolean);
  return (
    <>
      <Heading title="History" note={runs.data ? plural(total, "run") : "…"}>
        <select aria-label="Project" {...field("project")}>
          <option value="">All projects</option>
          {choices?.projects.map((project, at) => (
            <option key={project} value={project}>
              {names.indexOf(names[at]) === names.lastIndexOf(names[at]) ? names[at] : project}
            </option>
          ))}
        </select>
        <select aria-label="Client" {...field("client")}>
          <option value="">All clients</option>
          {choices?.clients.map((client) => (
            <option key={client} value={client}>{clientTitle(overview, client)}</option>
          ))}
        </select>
        {choices && overview.team_user !== null && <OriginFilters address={address} {...choices} />}
        <input type="date" aria-label="From" {...field("since")} />
        <span class="muted">to</span>
        <input type="date" aria-label="Until" {...field("until")} />
        {isFiltered && <a class="button" href="/history">Clear</a>}
      </Heading>
      <div class="stack">
        {usage && usage.rows.length > 0 && <Spending usage={usage} />}
        <Card
          title="Runs"
          note="Tick two to compare them"
          actions={
            <button
              type="button"
              class="primary"
              disabled={ticked.length < 2}
              onClick={() => go(withQuery("/compare", { a: ticked[0], b: ticked[1] }))}
            >
              Compare
            </button>
          }
        >
          {!runs.data
            ? <Pending error={runs.error} />
            : runs.data.length
            ? <RunTable entries={runs.data} {...{ overview, ticked, setTicked }} />
            : <Quiet>{overview.run_count ? "No run fits." : "No runs yet: start an agent."}</Quiet>}
          {(total > PAGE || page > 1) && (
            <nav class="actions pager" aria-label="Pages of runs">
              <span class="muted small">Page {page} of {Math.ceil(total / PAGE)}</span>
              <button
                type="button"
                disabled={page === 1}
                onClick={() => setQuery({ page: page - 1 })}
              >
                <Icon name="previous" />Newer
              </button>
              <button
                type="button"
                disabled={offset + PAGE >= total}
                onClick={() => setQuery({ page: page + 1 })}
              >
                Older<Icon name="next" />
              </button>
            </nav>
          )}
        </Card>
      </div>
    </>
  );
}

function Spending({ usage: { rows, totals, left_out } }: { usage: Usage }) {
  const unpriced = totals.unpriced_models.join(", ");
  const note = skipsDays(rows) && "Days without use are left out";
  return (
    <div class="halves even">
      <Card
        title="Tokens per day"
        note={note}
        actions={<b class="total">{short(totals.total_tokens)}</b>}
      >
        <Days rows={rows} of="tokens" />
        <ul class="legend">
          {TOKEN_KINDS.map(([field, name, shade]) => (
            <li key={field}>
              <Swatch colour={shade} />
              {name} {short(totals[field])}
            </li>
          ))}
        </ul>
      </Card>
      <Card title="Cost per day" note={note} actions={<b class="total">{cost(totals)}</b>}>
        <Days rows={rows} of="cost" />
        <p class="legend">
          {plural(totals.requests, "request")} at list prices.
          {unpriced && ` No price is known for ${unpriced}.`}
          {left_out.length > 0 && ` Not included: ${left_out.join("; ")}.`}
        </p>
      </Card>
    </div>
  );
}

function RunTable({ entries, overview, ticked, setTicked }: {
  entries: Entry[];
  overview: Overview;
  ticked: string[];
  setTicked: (ids: string[]) => void;
}) {
  const captions = useCaptions(entries.map(({ run }) => run.id), overview.progress?.stage);
  const toggle = (id: string) =>
    setTicked(
      ticked.includes(id) ? ticked.filter((each) => each !== id) : [...ticked.slice(-1), id],
    );
  return (
    <table class="runs">
      <thead>
        <tr>
          <td />
          <th>Run</th>
          <th>Last active</th>
          <th colSpan={2}>Window at the end</th>
          <th class="number">Cost</th>
          <th class="number">Peak</th>
          <th class="number wide">Requests</th>
          <th class="number wide">Compactions</th>
        </tr>
      </thead>
      <tbody>
        {entries.map(({ run, gauge }) => (
          <tr key={run.id}>
            <td>
              <input
                type="checkbox"
                aria-label={`Compare ${runName(run)} ${shortId(run.id)}`}
                checked={ticked.includes(run.id)}
                onChange={() => toggle(run.id)}
              />
            </td>
            <td class="name">
              <a class="what" href={runPath(run.id)}>
                {run.parent_id && <Icon name="child" />}
                <b class="cut">{runName(run)}</b>
                {!run.label && <span class="cut prompt">{captions.get(run.id)?.prompt}</span>}
                {gauge.status !== "ok" && <Badge kind={gauge.status} />}
              </a>
              <p class="muted small cut">
                {[
                  run.label || run.parent_id ? run.project && projectName(run.project) : "",
                  clientTitle(overview, run.client),
                  run.model,
                  originOf(overview, run),
                  shortId(run.id),
                ].filter(Boolean)
                  .join(" · ")}
              </p>
            </td>
            <td class="muted">
              {run.live
                ? (
                  <span class="badge accent">
                    <i class="dot" />Live
                  </span>
                )
                : age(run.updated_at)}
            </td>
            <td class="bar">
              <BudgetBar gauge={gauge} />
            </td>
            <td>
              <Fullness gauge={gauge} />
            </td>
            <td class="number">
              {cost(run)}
              {run.with_subagents && (
                <p class="muted small">{cost(run.with_subagents)} with subagents</p>
              )}
            </td>
            <td class="number">
              {run.request_count ? <Tokens count={run.peak_tokens} measured /> : "–"}
            </td>
            <td class="number wide">{whole(run.request_count)}</td>
            <td class="number wide">{run.compaction_count || <span class="muted">–</span>}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
