import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { axis, Chart, tooltip } from "../charts/chart.tsx";
import { Badge, Card, Figure, Heading, Pending, Quiet, Tokens } from "../parts/basics.tsx";
import { Icon } from "../parts/icons.tsx";
import { LeftOut } from "../parts/left_out.tsx";
import { Chips, olderFirst, RunFinder, usePicked } from "../parts/picker.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { setQuery, useTitle } from "../router.ts";
import type { Diff, Overview, Picked, Range, Run, Side, ToolChange } from "../shapes.ts";
import { colour } from "../theme.ts";
import {
  cost,
  dollars,
  joined,
  placeOf,
  runName,
  short,
  signed,
  toolName,
  whole,
} from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

const SIDES = ["a", "b"] as const;
type Letter = typeof SIDES[number];

/** The keys of `spread`, each with its name and how it is written. */
const FIGURES: Record<string, [string, (value: number) => string]> = {
  tokens: ["Tokens", short],
  cost_usd: ["Cost", dollars],
  peak_tokens: ["Peak", short],
  startup_tokens: ["Start-up", short],
  requests: ["Requests", whole],
  tool_calls: ["Tool calls", whole],
  reread_tokens: ["Tokens read again", short],
  compactions: ["Compactions", whole],
  loops: ["Loops", whole],
};

export function Compare({ overview, address }: PageProps) {
  useTitle("Compare");
  // As for `ctxwatch diff`, a side is one run, or several with commas between.
  const [a, b] = SIDES.map((side) => address.searchParams.getAll(side).filter(Boolean));
  const sides = { a: usePicked(a).picked, b: usePicked(b).picked };
  const taken = [...sides.a, ...sides.b].flatMap(({ run }) => run?.id ?? []);
  const version = overview.runs
    .filter(({ run }) => taken.includes(run.id) || taken.includes(run.parent_id ?? ""))
    .map(({ run }) => run.updated_at).join();
  const path = a.length && b.length ? withQuery("/diff", { a: a.join(), b: b.join() }) : null;
  const { data: diff, error, stale } = useApi<Diff>(path, version);

  const add = (side: Letter, run: Run) => {
    const own = { a, b }[side], others = sides[side === "a" ? "b" : "a"];
    const other = !own.length && others.length === 1 && others[0].run;
    if (!other) return setQuery({ [side]: [...own, run.id].join() });
    const [older, newer] = [other, run].sort(olderFirst);
    setQuery({ a: older.id, b: newer.id });
  };
  const picker = (side: Letter) => (
    <SidePicker
      {...{ side, taken }}
      picked={sides[side]}
      onAdd={(run) => add(side, run)}
    />
  );
  return (
    <>
      <Heading title="Compare" note="Did a change help? Differences are B minus A." />
      <div class="stack">
        <div class="pickers">
          {picker("a")}
          <button type="button" aria-label="Swap A and B" onClick={() => setQuery({ a: b, b: a })}>
            <Icon name="swap" />
          </button>
          {picker("b")}
        </div>
        {diff
          ? (
            <div class="stack" aria-busy={stale}>
              <Comparison {...{ diff, overview }} />
            </div>
          )
          : path
          ? <Pending error={error} />
          : (
            <section class="card empty">
              <h2>Pick two runs</h2>
              <p class="muted">
                Run the same task before and after you change a prompt, a tool or a model, and see
                where the tokens went. The older run becomes A. With four runs a side, a change can
                be told from chance.
              </p>
              <a class="button" href="/history">Find them in History</a>
            </section>
          )}
      </div>
    </>
  );
}

function SidePicker({ side, picked, taken, onAdd }: {
  side: Letter;
  picked: Picked[];
  taken: string[];
  onAdd: (run: Run) => void;
}) {
  const box = useRef<HTMLInputElement>(null), letter = side.toUpperCase();
  const remove = (at: number) => {
    setQuery({ [side]: picked.toSpliced(at, 1).map(({ name }) => name).join() });
    box.current?.focus();
  };
  const wanted = picked.length ? "Add a run" : `Find the run ${side === "a" ? "before" : "after"}`;
  return (
    <div class="side">
      <span class={`letter ${side}`}>{letter}</span>
      <RunFinder
        {...{ box, taken }}
        label={`Add a run to ${letter}`}
        placeholder={`${wanted}: title, project or id`}
        onPick={onAdd}
      />
      <Chips label={`Runs of ${letter}`} picked={picked} onRemove={remove} />
    </div>
  );
}

const hasSets = (diff: Diff) => diff.runs_a + diff.runs_b > 2;

function Comparison({ diff, overview }: { diff: Diff; overview: Overview }) {
  const ofMiddle = hasSets(diff) && "The middle run of each side";
  return (
    <>
      <div class="verdict">
        {diff.cost_summary && <p>{diff.cost_summary}</p>}
        <p>{diff.summary}</p>
        <p class="small">
          {diff.caution}{" "}
          Start-up, peak and growth are the main agent's. All else includes subagents.
        </p>
        <LeftOut items={diff.left_out} />
      </div>
      {hasSets(diff) && (
        <Card title="Median and range" note={`${diff.runs_a} against ${diff.runs_b} runs`}>
          <Table
            columns={spreadColumns(diff)}
            rows={Object.keys(FIGURES).filter((key) =>
              diff.spread[key]
            )}
            keyOf={String}
          />
        </Card>
      )}
      <div class="halves even">
        {SIDES.map((side) => (
          <SideCard key={side} {...{ side, diff, overview }}>
            {!hasSets(diff) && <Figures {...{ side, diff }} />}
          </SideCard>
        ))}
      </div>
      <Card
        title="Growth"
        note={ofMiddle || "Measured tokens in the window, request by request"}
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
      <Card title="Tool by tool" note={joined(ofMiddle, "Largest change first")}>
        {diff.tools.length
          ? <Table columns={toolColumns(diff)} rows={diff.tools} keyOf={(tool) => tool.name} />
          : <Quiet>Neither run called a tool.</Quiet>}
      </Card>
    </>
  );
}

function spreadColumns({ spread }: Diff): Column<string>[] {
  const range = ({ low, median, high }: Range, write: (value: number) => string) => (
    <>
      <b>{write(median)}</b>
      {write(low) !== write(high) && <p class="muted small">{write(low)}–{write(high)}</p>}
    </>
  );
  const change = (key: string) => spread[key].b.median - spread[key].a.median;
  return [
    { name: "Figure", kind: "name", cell: (key) => <b>{FIGURES[key][0]}</b> },
    ...SIDES.map((side) => ({
      name: side.toUpperCase(),
      kind: "number",
      cell: (key: string) => range(spread[key][side], FIGURES[key][1]),
    })),
    { name: "Change", kind: "number", cell: (key) => signed(change(key), FIGURES[key][1]) },
    {
      name: "Verdict",
      kind: "number",
      cell: (key) =>
        spread[key].is_clear
          ? <span class="badge accent">Clear</span>
          : <span class="muted">{change(key) ? "May be chance" : "Same"}</span>,
    },
  ];
}

function SideCard(
  { side, diff, overview, children }: {
    side: Letter;
    diff: Diff;
    overview: Overview;
    children: ComponentChildren;
  },
) {
  const { run } = diff[side], isPair = !hasSets(diff);
  const about = joined(
    !isPair && "The middle run",
    placeOf(run),
    run.model ?? clientTitle(overview, run.client),
  );
  return (
    <section class="card run-figures" aria-label={`Figures of run ${side.toUpperCase()}`}>
      <header>
        <span class={`letter ${side}`}>{side.toUpperCase()}</span>
        <h2 class="cut" title={runName(run)}>
          <a href={runPath(run.id)}>{runName(run)}</a>
        </h2>
        <div class="actions">
          {isPair && diff.cheaper === side && <Badge kind="ok">Cheaper</Badge>}
        </div>
      </header>
      <p class="muted small cut" title={about}>{about}</p>
      {children}
    </section>
  );
}

function Figures({ side, diff }: { side: Letter; diff: Diff }) {
  const own = diff[side];
  const change = (field: Exclude<keyof Side, "run" | "growth" | "unpriced_models">) => {
    const [a, b] = [diff.a[field], diff.b[field]];
    // `spread` lacks what some run lacks, such as a price.
    if (side === "a" || a === null || b === null || !diff.spread[field]) return "\u00a0";
    return a === b ? "same" : signed(b - a, FIGURES[field][1]);
  };
  return (
    <dl class="figures four">
      <Figure name="Tokens" note={change("tokens")}>
        <Tokens count={own.tokens} measured />
      </Figure>
      <Figure name="Cost" note={change("cost_usd")}>{cost(own)}</Figure>
      <Figure name="Peak" note={change("peak_tokens")}>
        <Tokens count={own.peak_tokens} measured />
      </Figure>
      <Figure name="Start-up" note={change("startup_tokens")}>
        {own.startup_tokens === null ? "–" : <Tokens count={own.startup_tokens} />}
      </Figure>
      <Figure name="Requests" note={change("requests")}>{whole(own.requests)}</Figure>
      <Figure name="Tool calls" note={change("tool_calls")}>{whole(own.tool_calls)}</Figure>
      <Figure name="Compactions" note={change("compactions")}>{own.compactions}</Figure>
      <Figure name="Loops" note={change("loops")}>{own.loops}</Figure>
    </dl>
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

function toolColumns(diff: Diff): Column<ToolChange>[] {
  const change = (tool: ToolChange) => tool.tokens_b - tool.tokens_a;
  const widest = Math.max(1, ...diff.tools.map((tool) => Math.abs(change(tool))));
  const name = (tool: ToolChange) => (
    <span class="actions">
      <b>{toolName(tool.name)}</b>
      {tool.only_in && <span class="muted small">only in {tool.only_in.toUpperCase()}</span>}
      {diff.new_loops.includes(tool.name) && <Badge kind="loop">New loop</Badge>}
      {diff.resolved_loops.includes(tool.name) && <Badge kind="ok">Loop resolved</Badge>}
    </span>
  );
  const ofEachSide = (title: string, draw: (tool: ToolChange, side: Letter) => ComponentChildren) =>
    SIDES.map((side) => ({
      name: `${title} ${side.toUpperCase()}`,
      kind: "number",
      cell: (tool: ToolChange) => tool[`calls_${side}`] ? draw(tool, side) : "–",
    }));
  return [
    { name: "Tool", kind: "name whole", cell: name },
    ...ofEachSide("Calls", (tool, side) => whole(tool[`calls_${side}`])),
    ...ofEachSide("Tokens", (tool, side) => <Tokens count={tool[`tokens_${side}`]} />),
    { name: "Change", kind: "number", cell: (tool) => <b>{signed(change(tool))}</b> },
    {
      name: "Change, against the largest",
      kind: "bar",
      cell: (tool) => (
        <span class={`delta ${change(tool) > 0 ? "more" : "less"}`}>
          <i style={{ width: `${50 * Math.abs(change(tool)) / widest}%` }} />
        </span>
      ),
    },
  ];
}
