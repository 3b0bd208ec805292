import { useEffect, useState } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { useClock } from "../live.ts";
import { Badge, Card, Figure, Heading, Pending, Tokens } from "../parts/basics.tsx";
import { useCaptions } from "../parts/captions.ts";
import { BudgetBar, Countdown, Ending, Fullness } from "../parts/gauge.tsx";
import { LiveBadge } from "../parts/liveness.tsx";
import { originOf } from "../parts/origin.tsx";
import { type Read, Reader, type Reading } from "../parts/reader.tsx";
import { Subagents } from "../parts/subagents.tsx";
import { setQuery, useTitle } from "../router.ts";
import { CallsPerTool, Waterfall } from "../run/calls.tsx";
import { WindowContents } from "../run/contents.tsx";
import { Costs } from "../run/cost.tsx";
import { Advice } from "../run/findings.tsx";
import { PinsAndNote } from "../run/handoff.tsx";
import { Compactions } from "../run/losses.tsx";
import { Reset } from "../run/reset.tsx";
import { Timeline } from "../run/timeline.tsx";
import type { Alert, Detail, Entry } from "../shapes.ts";
import {
  age,
  cost,
  day,
  duration,
  moment,
  runName,
  short,
  shortId,
  signed,
  sourceWords,
  whole,
} from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

/** Debounces the slider, so that a drag does not fetch the window at every request. */
const SETTLE_MS = 120;

export function RunPage({ overview, address }: PageProps) {
  const id = decodeURIComponent(address.pathname.slice("/runs/".length));
  const family = overview.runs.filter(({ run }) => run.id.startsWith(id) || run.parent_id === id);
  const version = JSON.stringify(family);
  useClock();
  const { data: detail, error } = useApi<Detail>(runPath(id), version);
  const alertsPath = withQuery("/alerts", { run: id, limit: 1000 });
  const alerts = useApi<Alert[]>(alertsPath, version).data;
  const asked = Math.floor(Number(address.searchParams.get("request"))) || null;
  const [picked, setPicked] = useState(asked), [reading, setReading] = useState<Reading>();
  useEffect(() => {
    const timer = setTimeout(() => picked !== asked && setQuery({ request: picked }), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [picked]);
  const [caption] = useCaptions(detail ? [detail.run.id] : []).values();
  useTitle(detail ? runName(detail.run) : "Run");
  if (!detail) return <Pending error={error} />;

  const { run } = detail, read: Read = (title, parts) => setReading({ run: run.id, title, parts });
  const known = (number: number | null) => number && detail.requests[number - 1] ? number : null;
  const problems = detail.problems.filter((problem) => problem !== detail.gauge.note);
  const about = [
    clientTitle(overview, run.client),
    run.model,
    originOf(overview, run),
    moment(run.started_at),
  ];
  return (
    <>
      <Heading title={runName(run)} note={[...about, shortId(run.id)].filter(Boolean).join(" · ")}>
        <LiveBadge run={run} />
        <Reset run={run} />
        {run.parent_id && <a class="button" href={runPath(run.parent_id)}>Parent run</a>}
        <a class="button" href={withQuery("/compare", { a: run.id })}>Compare with…</a>
      </Heading>
      <p class="first-prompt cut">{caption?.prompt && <q>{caption.prompt}</q>}</p>
      <div class="stack">
        <Summary detail={detail} entry={family.find((each) => each.run.id === run.id) ?? detail} />
        <Timeline {...{ detail, alerts, overview }} picked={known(picked)} onPick={setPicked} />
        <WindowContents {...{ detail, read }} picked={known(asked)} />
        <Costs detail={detail} />
        <div class="halves">
          <Advice {...{ detail, read }} />
          <CallsPerTool detail={detail} />
        </div>
        <PinsAndNote key={run.id} {...{ run, version }} />
        <Compactions {...{ detail, read }} />
        <Waterfall {...{ detail, read }} />
        {detail.children.length > 0 && (
          <Card title="Subagents">
            <Subagents entries={detail.children} />
          </Card>
        )}
        {problems.length > 0 && (
          <Card title="Not understood" note="What was skipped in the transcript">
            {problems.map((problem) => <p key={problem} class="muted">{problem}</p>)}
          </Card>
        )}
      </div>
      {reading && <Reader reading={reading} onClose={() => setReading(undefined)} />}
    </>
  );
}

function startupChange({ startup_tokens: load, startup_before: before }: Detail) {
  if (load === null || !before) return undefined;
  const change = load - before.tokens;
  return `${change ? signed(change) : "same"} since ${day(before.until)}`;
}

/** `entry` comes over the socket, and so is ahead of `detail`. */
function Summary({ detail, entry: { run, gauge } }: { detail: Detail; entry: Entry }) {
  const sources = [`Window ${short(gauge.window)}: ${sourceWords(gauge.window_source)}.`];
  if (gauge.compacts_at) {
    sources.push(`Compaction point: ${sourceWords(gauge.compacts_at_source)}.`);
  }
  const last = detail.requests.at(-1);
  return (
    <section class="card summary" aria-label="Gauge">
      <div>
        <div class="reading">
          <Fullness gauge={gauge} />
          <span class="muted">{Math.round(gauge.percent)}%</span>
          <div class="actions">
            {gauge.loop && <Badge kind="loop" />}
            <Badge kind={gauge.status} />
          </div>
        </div>
        <BudgetBar gauge={gauge} labelled />
        <div class="outlook">
          {run.live ? <Countdown gauge={gauge} /> : <Ending gauge={gauge} />}
        </div>
        <p class="muted small">{[gauge.note, ...sources].join(" ").trim()}</p>
        {last && (
          <p class="muted small" title={`Request ${last.id}, at ${last.at}`}>
            Last measured: {age(last.at)}, at request {whole(detail.requests.length)}.
          </p>
        )}
      </div>
      <dl class="figures four">
        <Figure name="Peak">
          {run.request_count ? <Tokens count={run.peak_tokens} measured /> : "–"}
        </Figure>
        <Figure name="Start-up load" note={startupChange(detail)}>
          {detail.startup_tokens === null ? "–" : <Tokens count={detail.startup_tokens} />}
        </Figure>
        <Figure
          name="Cost"
          note={run.with_subagents ? `${cost(run.with_subagents)} with subagents` : undefined}
        >
          {cost(run)}
        </Figure>
        <Figure name="Duration">
          {duration(Date.parse(run.updated_at) - Date.parse(run.started_at))}
        </Figure>
        <Figure name="Requests">{whole(run.request_count)}</Figure>
        <Figure name="Tool calls">{whole(detail.tool_calls.length)}</Figure>
        {detail.saved_tokens
          ? (
            <Figure name="Saved by shortening">
              <Tokens count={detail.saved_tokens} />
            </Figure>
          )
          : <Figure name="Compactions">{run.compaction_count}</Figure>}
      </dl>
    </section>
  );
}
