import { runPath, useApi, withQuery } from "../api.ts";
import { axis, Chart, tooltip } from "../charts/chart.tsx";
import { Badge, Card, Figure, Heading, Pending, Quiet, Tokens } from "../parts/basics.tsx";
import { useCaptions } from "../parts/captions.ts";
import { Icon } from "../parts/icons.tsx";
import { setQuery, useTitle } from "../router.ts";
import type { Diff, Entry, Overview, Run, Side } from "../shapes.ts";
import { colour } from "../theme.ts";
import { cost, dollars, moment, runName, short, shortId, signed, whole } from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

const OFFERED = 200;
const PROMPT_CHARS = 60;
const SIDES = ["a", "b"] as const;

export function Compare({ overview, address }: PageProps) {
  useTitle("Compare");
  const ids = { a: address.searchParams.get("a") ?? "", b: address.searchParams.get("b") ?? "" };
  const latest = useApi<Entry[]>(`/runs?limit=${OFFERED}`, overview.run_count).data ?? [];
  const version = JSON.stringify(
    overview.runs.filter(({ run }) => [ids.a, ids.b].includes(run.id)),
  );
  const path = ids.a && ids.b ? withQuery("/diff", ids) : null;
  const { data: diff, error, stale } = useApi<Diff>(path, version);
  const offered = new Map<string, Run>(
    [...latest, ...diff ? [diff.a, diff.b] : []].map(({ run }) => [run.id, run]),
  );
  const captions = useCaptions([...diff ? [diff.a, diff.b] : [], ...latest].map((e) => e.run.id));
  const promptOf = (run: Run) => captions.get(run.id)?.prompt?.slice(0, PROMPT_CHARS);
  // An address may hold only the start of an id.
  const chosen = (side: "a" | "b") => diff && !stale ? diff[side].run.id : ids[side];
  const picker = (side: "a" | "b") => (
    <label>
      <span class={`letter ${side}`}>{side.toUpperCase()}</span>
      <select
        aria-label={`Run ${side.toUpperCase()}`}
        value={chosen(side)}
        onChange={(change) => setQuery({ [side]: change.currentTarget.value })}
      >
        <option value="">Pick the run {side === "a" ? "before" : "after"}…</option>
        {ids[side] && !offered.has(chosen(side)) && <option value={ids[side]}>{ids[side]}</option>}
        {[...offered.values()].map((run) => (
          <option key={run.id} value={run.id}>
            {[runName(run), moment(run.started_at), shortId(run.id), promptOf(run)].filter(Boolean)
              .join(" · ")}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <>
      <Heading title="Compare" note="Did a change help? Differences are B minus A." />
      <div class="stack" aria-busy={stale}>
        <div class="pickers">
          {picker("a")}
          <button
            type="button"
            aria-label="Swap A and B"
            onClick={() => setQuery({ a: ids.b, b: ids.a })}
          >
            <Icon name="swap" />
          </button>
          {picker("b")}
        </div>
        {diff
          ? <Comparison {...{ diff, overview }} />
          : path
          ? <Pending error={error} />
          : (
            <section class="card empty">
              <h2>Pick two runs</h2>
              <p class="muted">
                Run the same task before and after you change a prompt, a tool or a model, and see
                where the tokens went.
              </p>
              <a class="button" href="/history">Find them in History</a>
            </section>
          )}
      </div>
    </>
  );
}

function Comparison({ diff, overview }: { diff: Diff; overview: Overview }) {
  return (
    <>
      <div class="verdict">
        <p>{diff.summary}</p>
        {diff.cost_summary && <p>{diff.cost_summary}</p>}
        <p class="muted small">{diff.caution}</p>
        <p class="muted small">
          All figures include subagents, but for start-up, peak and growth.
          {diff.left_out.length > 0 && ` Not included in cost: ${diff.left_out.join("; ")}.`}
        </p>
      </div>
      <div class="halves even">
        {SIDES.map((side) => <SideCard key={side} {...{ side, diff, overview }} />)}
      </div>
      <Card
        title="Growth"
        note="Measured tokens in the window, request by request"
        actions={
          <ul class="legend">
            {SIDES.map((side) => (
              <li key={side}>
                <i class={`swatch line ${side}`} />Run {side.toUpperCase()}
              </li>
            ))}
          </ul>
        }
      >
        <Chart label="Both runs' growth" height={280} option={() => growth(diff)} inputs={[diff]} />
      </Card>
      <Card title="Tool by tool" note="Largest change first">
        {diff.tools.length ? <ToolTable diff={diff} /> : <Quiet>Neither run called a tool.</Quiet>}
      </Card>
    </>
  );
}

function SideCard({ side, diff, overview }: { side: "a" | "b"; diff: Diff; overview: Overview }) {
  const own = diff[side], { run } = own;
  const change = (
    field: Exclude<keyof Side, "run" | "growth" | "unpriced_models">,
    write = short,
  ) => {
    const [a, b] = [diff.a[field], diff.b[field]];
    if (side === "a" || a === null || b === null) return "\u00a0";
    return a === b ? "same" : signed(b - a, write);
  };
  return (
    <section class="card" aria-label={`Figures of run ${side.toUpperCase()}`}>
      <header>
        <span class={`letter ${side}`}>{side.toUpperCase()}</span>
        <h2 class="cut">
          <a href={runPath(run.id)}>{runName(run)}</a>
        </h2>
        <span class="muted small cut">{run.model ?? clientTitle(overview, run.client)}</span>
        <div class="actions badges">
          {diff.winner === side && <Badge kind="ok">Fewer tokens</Badge>}
          {diff.cheaper === side && <Badge kind="ok">Cheaper</Badge>}
        </div>
      </header>
      <dl class="figures four">
        <Figure name="Tokens" note={change("tokens")}>
          <Tokens count={own.tokens} measured />
        </Figure>
        <Figure name="Cost" note={diff.cheaper ? change("cost_usd", dollars) : "\u00a0"}>
          {cost(own)}
        </Figure>
        <Figure name="Peak" note={change("peak_tokens")}>
          <Tokens count={own.peak_tokens} measured />
        </Figure>
        <Figure name="Start-up" note={change("startup_tokens")}>
          {own.startup_tokens === null ? "–" : <Tokens count={own.startup_tokens} />}
        </Figure>
        <Figure name="Requests" note={change("requests", whole)}>{whole(own.requests)}</Figure>
        <Figure name="Tool calls" note={change("tool_calls", whole)}>
          {whole(own.tool_calls)}
        </Figure>
        <Figure name="Compactions" note={change("compactions")}>{own.compactions}</Figure>
        <Figure name="Loops" note={change("loops")}>{own.loops}</Figure>
      </dl>
    </section>
  );
}

function growth(diff: Diff) {
  const longest = Math.max(2, diff.a.growth.length, diff.b.growth.length);
  return {
    grid: { left: 48, right: 28, top: 12, bottom: 24 },
    xAxis: { type: "value", min: 1, max: longest, minInterval: 1, ...axis(whole, false) },
    yAxis: axis(short, true),
    tooltip: tooltip("axis", ([{ axisValue }]: { axisValue: number }[]) => ({
      title: `Request ${whole(axisValue)}`,
      rows: SIDES.filter((side) => axisValue <= diff[side].growth.length).map((
        side,
      ) => [`Run ${side.toUpperCase()}`, whole(diff[side].growth[axisValue - 1]), side]),
    })),
    series: SIDES.map((side) => ({
      type: "line",
      showSymbol: diff[side].growth.length === 1,
      color: colour(side),
      lineStyle: { width: 2 },
      areaStyle: { opacity: 0.07 },
      endLabel: { show: true, formatter: side.toUpperCase(), color: colour(side), fontWeight: 600 },
      data: diff[side].growth.map((tokens, index) => [index + 1, tokens]),
    })),
  };
}

function ToolTable({ diff }: { diff: Diff }) {
  const widest = Math.max(1, ...diff.tools.map((tool) => Math.abs(tool.tokens_b - tool.tokens_a)));
  return (
    <table>
      <thead>
        <tr>
          <th>Tool</th>
          {["Calls A", "Calls B", "Tokens A", "Tokens B", "Change"].map((name) => (
            <th key={name} class="number">{name}</th>
          ))}
          <td />
        </tr>
      </thead>
      <tbody>
        {diff.tools.map((tool) => {
          const change = tool.tokens_b - tool.tokens_a;
          return (
            <tr key={tool.name}>
              <td class="name">
                <span class="what">
                  <b class="cut">{tool.name}</b>
                  {tool.only_in && (
                    <span class="muted small">only in {tool.only_in.toUpperCase()}</span>
                  )}
                  {diff.new_loops.includes(tool.name) && <Badge kind="loop">New loop</Badge>}
                  {diff.resolved_loops.includes(tool.name) && (
                    <Badge kind="ok">Loop resolved</Badge>
                  )}
                </span>
              </td>
              <td class="number">{tool.calls_a ? whole(tool.calls_a) : "–"}</td>
              <td class="number">{tool.calls_b ? whole(tool.calls_b) : "–"}</td>
              <td class="number">{tool.calls_a ? <Tokens count={tool.tokens_a} /> : "–"}</td>
              <td class="number">{tool.calls_b ? <Tokens count={tool.tokens_b} /> : "–"}</td>
              <td class="number">
                <b>{signed(change)}</b>
              </td>
              <td class="bar">
                <span class={`delta ${change > 0 ? "more" : "less"}`}>
                  <i style={{ width: `${50 * Math.abs(change) / widest}%` }} />
                </span>
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
