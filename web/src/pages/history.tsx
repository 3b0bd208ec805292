import { useEffect } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { Days, skipsDays, TOKEN_KINDS } from "../charts/days.tsx";
import { Badge, Card, Heading, Pending, Quiet, Swatch, Tokens } from "../parts/basics.tsx";
import { filtersIn, FIRST_PAGE, RunFilters } from "../parts/filters.tsx";
import { BudgetBar, Fullness } from "../parts/gauge.tsx";
import { Icon } from "../parts/icons.tsx";
import { LeftOut } from "../parts/left_out.tsx";
import { LiveBadge } from "../parts/liveness.tsx";
import { originOf } from "../parts/origin.tsx";
import { Chips, olderFirst, usePicked } from "../parts/picker.tsx";
import { type Column, type Order, Table } from "../parts/table.tsx";
import { addressWith, setQuery, useDraftParam, useParam, useTitle } from "../router.ts";
import type { Entry, Overview, Run, Usage } from "../shapes.ts";
import {
  age,
  cost,
  joined,
  placeOf,
  plural,
  runName,
  short,
  shortId,
  unpricedNote,
  whole,
} from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

const PAGE = 25;
const USUAL_SORT = "active";

export function History({ overview, address }: PageProps) {
  useTitle("History");
  const filter = filtersIn(address, "since", "until", "words");
  const ticked = address.searchParams.getAll("tick");
  const columns = columnsOf(overview, ticked), order = orderIn(address, columns);
  const page = Math.max(1, Math.floor(Number(address.searchParams.get("page"))) || 1);
  const runs = useApi<Entry[]>(
    withQuery("/runs", {
      ...filter,
      sort: order.sort,
      ascending: Number(order.isAscending),
      limit: PAGE,
      offset: Math.min((page - 1) * PAGE, 2 ** 30),
    }),
    overview.change,
  );
  const usage = useApi<Usage>(withQuery("/usage", filter), overview.change).data;
  const pages = Math.max(1, Math.ceil((runs.total ?? 0) / PAGE));
  const isPastEnd = Boolean(runs.data && !runs.stale && page > pages);
  useEffect(() => void (isPastEnd && turnTo(pages)), [isPastEnd]);
  const cleared = Object.fromEntries([...Object.keys(filter), "page"].map((name) => [name, null]));
  return (
    <>
      <Heading title="History" note={runs.data ? plural(runs.total ?? 0, "run") : "\u00a0"}>
        <WordFilter />
        <RunFilters overview={overview} />
        <span class="dates">
          <DateFilter name="since" label="From" />
          <span class="muted">to</span>
          <DateFilter name="until" label="Until" />
        </span>
        {Object.values(filter).some(Boolean) && (
          <a class="button" href={addressWith(cleared)}>Clear</a>
        )}
      </Heading>
      <div class="stack">
        {usage && usage.rows.length > 0 && <Spending usage={usage} />}
        <Card title="Runs" note="Tick two or more to compare them">
          <div class="runs" aria-busy={runs.stale}>
            {!runs.data || isPastEnd || (runs.stale && !runs.data.length)
              ? <Pending error={runs.error} />
              : runs.data.length
              ? <Table {...{ columns, order }} rows={runs.data} keyOf={({ run }) => run.id} />
              : (
                <Quiet>
                  {overview.run_count ? "No run fits." : "No runs yet: start an agent."}
                </Quiet>
              )}
          </div>
          {pages > 1 && !isPastEnd && <Pager {...{ page, pages }} />}
        </Card>
        {ticked.length > 0 && <Ticked ids={ticked} />}
      </div>
    </>
  );
}

const turnTo = (page: number) => setQuery({ page: page > 1 ? page : null });

/** Titles sort from A to Z, and figures from the largest down. `reverse` inverts either. */
function orderIn(address: URL, columns: Column<Entry>[]): Order {
  const asked = address.searchParams.get("sort"), isReversed = address.searchParams.has("reverse");
  const sort = columns.find((column) => column.sort === asked)?.sort ?? USUAL_SORT;
  return {
    sort,
    isAscending: (sort === "title") !== isReversed,
    onSort: (to) =>
      setQuery({
        ...FIRST_PAGE,
        sort: to === USUAL_SORT ? null : to,
        reverse: Number(to === sort && !isReversed),
      }),
  };
}

function WordFilter() {
  const [words, setWords] = useDraftParam("words", FIRST_PAGE);
  return (
    <input
      type="search"
      aria-label="Filter by words"
      placeholder="Title, branch or id"
      value={words}
      onInput={(input) => setWords(input.currentTarget.value)}
    />
  );
}

function DateFilter({ name, label }: { name: string; label: string }) {
  const [day, setDay] = useParam(name, "", FIRST_PAGE);
  return (
    <input
      type="date"
      aria-label={label}
      max="9999-12-31"
      value={day}
      onChange={(change) => setDay(change.currentTarget.value)}
    />
  );
}

function Pager({ page, pages }: { page: number; pages: number }) {
  // Not `disabled`, which would drop the focus on reaching the first or the last page.
  const step = (to: number) => ({
    "aria-disabled": to < 1 || to > pages,
    onClick: () => to >= 1 && to <= pages && turnTo(to),
  });
  return (
    <nav class="actions pager" aria-label="Pages of runs">
      <span class="muted small" aria-live="polite">Page {page} of {pages}</span>
      <button type="button" {...step(page - 1)}>
        <Icon name="previous" />Previous
      </button>
      <button type="button" {...step(page + 1)}>
        Next<Icon name="next" />
      </button>
    </nav>
  );
}

/** Lists the ticked runs, which a filter or paging may hide. The older half is side A. */
function Ticked({ ids }: { ids: string[] }) {
  const { picked, isKnown } = usePicked(ids);
  const runs = picked.flatMap(({ run }) => run ?? []).sort(olderFirst).map((run) => run.id);
  const a = runs.slice(0, runs.length / 2), b = runs.slice(a.length);
  const keep = (names: string[]) => setQuery({ tick: names });
  return (
    <section class="card tray" aria-label="Ticked runs">
      <Chips
        label="Ticked"
        picked={picked}
        onRemove={(at) => keep(picked.toSpliced(at, 1).map(({ name }) => name))}
      />
      <div class="actions">
        <button type="button" onClick={() => keep([])}>Untick all</button>
        {isKnown && a.length
          ? (
            <a class="button primary" href={withQuery("/compare", { a: a.join(), b: b.join() })}>
              {b.length > 1 ? `Compare ${a.length} older with ${b.length} newer` : "Compare"}
            </a>
          )
          : ids.length < 2 && <span class="muted small">Tick another to compare</span>}
      </div>
    </section>
  );
}

function Spending({ usage: { rows, totals, left_out } }: { usage: Usage }) {
  const unpriced = unpricedNote(totals.unpriced_models);
  return (
    <div class="halves even">
      <Card
        title="Tokens per day"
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
      <Card title="Cost per day" actions={<b class="total">{cost(totals)}</b>}>
        <Days rows={rows} of="cost" />
        <p class="legend">
          {plural(totals.requests, "request")} at list prices.
          {unpriced && ` ${unpriced}`}
          {skipsDays(rows) && " Days without use are left out."}
        </p>
        <LeftOut items={left_out} />
      </Card>
    </div>
  );
}

function Tick({ run, ticked }: { run: Run; ticked: string[] }) {
  const others = ticked.filter((id) => id !== run.id), isTicked = others.length < ticked.length;
  return (
    <input
      type="checkbox"
      aria-label={`Compare ${runName(run)} ${shortId(run.id)}`}
      checked={isTicked}
      onChange={() => setQuery({ tick: isTicked ? others : [...others, run.id] })}
    />
  );
}

function Name({ entry: { run, gauge }, overview }: { entry: Entry; overview: Overview }) {
  const about = joined(
    placeOf(run),
    clientTitle(overview, run.client),
    originOf(overview, run),
    run.model,
    shortId(run.id),
  );
  return (
    <>
      <a class="what" href={runPath(run.id)} title={runName(run)}>
        <b class="cut">{runName(run)}</b>
        {run.parent_id && <span class="muted small">subagent</span>}
        {run.live && gauge.loop && <Badge kind="loop" />}
        {run.live && gauge.status !== "ok" && <Badge kind={gauge.status} />}
      </a>
      <p class="muted small cut" title={about}>{about}</p>
    </>
  );
}

const columnsOf = (overview: Overview, ticked: string[]): Column<Entry>[] => [
  { name: "Compare", kind: "tick", cell: ({ run }) => <Tick {...{ run, ticked }} /> },
  { name: "Run", kind: "name", sort: "title", cell: (entry) => <Name {...{ entry, overview }} /> },
  {
    name: "Last active",
    kind: "when",
    sort: "active",
    cell: ({ run }) =>
      run.live ? <LiveBadge run={run} /> : <span class="muted">{age(run.updated_at)}</span>,
  },
  {
    name: "Window",
    kind: "window",
    sort: "window",
    cell: ({ gauge }) => (
      <>
        <Fullness gauge={gauge} />
        <BudgetBar gauge={gauge} />
      </>
    ),
  },
  {
    name: "Cost",
    kind: "number",
    sort: "cost",
    cell: ({ run }) => (
      <>
        {cost(run)}
        {run.with_subagents && <p class="muted small">{cost(run.with_subagents)} with subagents</p>}
      </>
    ),
  },
  {
    name: "Peak",
    kind: "number",
    sort: "peak",
    cell: ({ run }) => run.request_count ? <Tokens count={run.peak_tokens} measured /> : "–",
  },
  {
    name: "Requests",
    kind: "number",
    sort: "requests",
    cell: ({ run }) => whole(run.request_count),
  },
  {
    name: "Compactions",
    kind: "number",
    sort: "compactions",
    cell: ({ run }) => run.compaction_count || <span class="muted">–</span>,
  },
];
