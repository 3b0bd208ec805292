import { runPath } from "../api.ts";
import { useClock, useLive } from "../live.ts";
import { Badge, Card, Heading, Quiet, Tokens } from "../parts/basics.tsx";
import { useCaptions } from "../parts/captions.ts";
import { OriginFilters } from "../parts/filters.tsx";
import { BudgetBar, Countdown, Fullness, Sparkline } from "../parts/gauge.tsx";
import { Icon } from "../parts/icons.tsx";
import { LoopWords } from "../parts/loop.tsx";
import { originOf } from "../parts/origin.tsx";
import { PlanLimits } from "../parts/plan.tsx";
import { Prose } from "../parts/prose.tsx";
import { Subagents } from "../parts/subagents.tsx";
import { useParam, useTitle } from "../router.ts";
import { placeIn } from "../run/places.ts";
import type { Entry, Happening, Overview } from "../shapes.ts";
import {
  age,
  clock,
  cost,
  isWaiting,
  joined,
  placeOf,
  plural,
  runName,
  shortId,
  toolName,
  withinProject,
} from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

const SUBAGENTS_SHOWN = 4;
const HAPPENINGS = {
  run_started: "Run started",
  run_ended: "Run ended",
  prompt: "Prompt",
  compaction: "Compacted from",
  tool_call: "",
};

/** Filters runs, alerts and events by the user or host in the page's address. */
function filtered(all: Overview, address: URL): Overview {
  const user = address.searchParams.get("user"), host = address.searchParams.get("host");
  if (!user && !host) return all;
  const runs = all.runs.filter(({ run }) =>
    (!user || run.user === user) && (!host || run.host === host)
  );
  const ids = new Set(runs.map(({ run }) => run.id));
  const isShown = (each: { run_id: string }) => ids.has(each.run_id);
  return { ...all, runs, alerts: all.alerts.filter(isShown), events: all.events.filter(isShown) };
}

export function Now({ overview: all, address }: PageProps) {
  useClock();
  const isStale = useLive().link === "lost";
  const overview = filtered(all, address);
  const { runs } = overview, ids = new Set(runs.map((entry) => entry.run.id));
  // The server lists each run's subagents right after it.
  const families: Entry[][] = [];
  for (const entry of runs) {
    if (families.length && ids.has(entry.run.parent_id ?? "")) families.at(-1)!.push(entry);
    else families.push([entry]);
  }
  const troubled = runs.filter(({ run }) => overview.outlooks[run.id].needs_attention).length;
  useTitle(troubled ? `(${troubled}) Now` : "Now");
  if (!overview.run_count && !runs.length) return <Welcome overview={overview} />;
  const trouble = overview.troubles.at(0);
  const state = troubled ? `${troubled} need${troubled > 1 ? "" : "s"} attention` : "all is well";
  const note = isStale
    ? `${plural(runs.length, "live run")} when ctxwatch last answered`
    : runs.length
    ? `${plural(runs.length, "live run")} · ${state}`
    : "No live runs";
  return (
    <>
      <Heading
        title="Now"
        note={note}
      >
        {all.team_user !== null && (
          <OriginFilters
            users={all.runs.map(({ run }) => run.user)}
            hosts={all.runs.map(({ run }) => run.host)}
          />
        )}
      </Heading>
      <div class="now">
        <div class="stack">
          {families.map((family) => <LiveRun key={family[0].run.id} {...{ family, overview }} />)}
          {!runs.length && (
            <section class="card empty">
              {/* With the store away there are no runs either, whatever the agents do. */}
              <h2>{trouble ? "No live run is known" : "No agent is at work"}</h2>
              <p class="muted">
                <Prose text={trouble ?? "Start an agent, and it shows here at once."} />
              </p>
              <a class="button" href="/history">See {plural(overview.run_count, "earlier run")}</a>
            </section>
          )}
        </div>
        <div class="stack">
          <PlanLimits overview={overview} />
          <Alerts overview={overview} />
          <EventLog overview={overview} />
        </div>
      </div>
    </>
  );
}

function LiveRun({ family, overview }: { family: Entry[]; overview: Overview }) {
  const [{ run, gauge }, ...subagents] = family, outlook = overview.outlooks[run.id];
  const [unfolded, setUnfolded] = useParam("subagents"), showsAll = unfolded === run.id;
  const about = joined(
    placeOf(run),
    clientTitle(overview, run.client),
    run.model,
    originOf(overview, run),
    shortId(run.id),
  );
  return (
    <article class="card live-run" aria-label={joined(runName(run), placeOf(run))}>
      <header>
        <h2 class="cut">
          <a href={runPath(run.id)} title={runName(run)}>{runName(run)}</a>
        </h2>
        <div class="actions">
          {isWaiting(run) && <span class="badge accent">Waiting for you</span>}
          {gauge.loop && <Badge kind="loop" />}
          {!(gauge.loop && gauge.status === "ok") && <Badge kind={gauge.status} />}
        </div>
      </header>
      <p class="muted small about">{about}</p>
      <div class="reading">
        <Fullness gauge={gauge} />
        <span class="muted">{Math.round(gauge.percent)}%</span>
        <Sparkline values={overview.trends[run.id] ?? []} gauge={gauge} />
      </div>
      <BudgetBar gauge={gauge} labelled />
      <div class="outlook">
        <Countdown outlook={outlook} />
        <span class="muted small">
          {plural(run.request_count, "request")}
          {run.cost_usd !== null && ` · ${cost(run)}`}
          {!!run.with_subagents?.cost_usd && ` (${cost(run.with_subagents)} with subagents)`}
          {run.compaction_count > 0 && ` · ${plural(run.compaction_count, "compaction")}`}
          {` · ${run.activity === "idle" ? "idle, " : ""}${age(run.updated_at)}`}
        </span>
      </div>
      <div class="forecasts">
        {outlook.forecasts.map((line) => <p key={line} class="muted small">{line}</p>)}
      </div>
      {gauge.loop && (
        <p class="notice loop">
          <Icon name="loop" />
          <LoopWords loop={gauge.loop} run={run} />
        </p>
      )}
      {run.waiting_on && (
        <p class="notice warning">
          <span>{outlook.no_answer} from</span>
          <code class="cut">
            {withinProject(run.waiting_on.label, run.project) || run.waiting_on.tool}
          </code>
        </p>
      )}
      {gauge.note && <p class="notice warning">{gauge.note}</p>}
      {subagents.length > 0 && (
        <Subagents entries={subagents.slice(0, showsAll ? undefined : SUBAGENTS_SHOWN)} />
      )}
      {subagents.length > SUBAGENTS_SHOWN && (
        <button
          type="button"
          class="more"
          onClick={() => setUnfolded(showsAll ? "" : run.id)}
        >
          {showsAll ? "Show fewer" : `Show all ${subagents.length} subagents`}
        </button>
      )}
    </article>
  );
}

function Alerts({ overview }: { overview: Overview }) {
  return (
    <Card title="Alerts">
      {!overview.alerts.length && <Quiet>None so far.</Quiet>}
      <ul class="alerts" aria-live="polite">
        {overview.alerts.map((alert) => (
          <li key={alert.id}>
            <a href={runPath(alert.run_id)}>
              <span class={`badge ${alert.is_current ? alert.kind : ""}`}>
                <Icon name={alert.kind} />
              </span>
              {alert.is_current ? <b>{alert.headline}</b> : <span>{alert.headline}</span>}
              <time class="muted small">{age(alert.at)}</time>
              <p class="small cut" title={alert.subject}>{alert.subject}</p>
              <p class="muted small">{alert.text}</p>
            </a>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function EventLog({ overview }: { overview: Overview }) {
  const runs = new Map(overview.runs.map(({ run }) => [run.id, run]));
  const captions = useCaptions(
    overview.events.map((event) => event.run_id).filter((id) => !runs.has(id)),
  );
  const line = (event: Happening) => {
    const run = runs.get(event.run_id), named = run ?? captions.get(event.run_id);
    const name = run ? runName(run) : named?.title ?? named?.place ?? shortId(event.run_id);
    const place = event.handle ? placeIn(event.run_id, event.handle) : runPath(event.run_id);
    return (
      <li key={event.id} class={event.failed ? "wrong" : event.kind}>
        <time class="muted">{clock(event.at)}</time>
        <a class="muted cut" href={place} title={name}>{name}</a>
        <span class="what">
          {event.kind !== "tool_call" && <Icon name={event.kind} />}
          <b class="cut">{event.tool ? toolName(event.tool) : HAPPENINGS[event.kind]}</b>
          <code class="cut">{withinProject(event.label ?? "", named?.project ?? null)}</code>
          {event.failed && <span class="flag">failed</span>}
        </span>
        {event.tokens !== null && <Tokens count={event.tokens} />}
      </li>
    );
  };
  return (
    <Card title="Event log">
      {overview.events.length
        ? <ul class="log" aria-label="Latest events">{overview.events.map(line)}</ul>
        : <Quiet>Prompts, tool calls and compactions show here as they happen.</Quiet>}
    </Card>
  );
}

function Welcome({ overview }: { overview: Overview }) {
  return (
    <section class="card empty welcome">
      <img src="/assets/icon.svg" alt="" width={48} height={48} />
      <h1>Waiting for your first agent</h1>
      <p class="muted">
        {overview.team_user === null
          ? "Start your coding agent in any folder. Its context window shows here at once, with no set-up."
          : (
            <>
              This is a team's store. Run <kbd>ctxwatch share URL</kbd>{" "}
              in a project to send its runs here.
            </>
          )}
      </p>
      <p>
        To see how it looks first, run <kbd>ctxwatch demo</kbd>
      </p>
      {overview.folders.length > 0 && <h2>Watching these folders</h2>}
      <dl class="folders">
        {overview.folders.map((folder) => (
          <div key={folder.path}>
            <dt>{folder.client}</dt>
            <dd>
              <code>{folder.path}</code>
            </dd>
            <dd class="muted small">{folder.exists ? "no runs yet" : "not there yet"}</dd>
          </div>
        ))}
      </dl>
      <p class="muted small">
        Elsewhere? <kbd>ctxwatch config set transcripts FOLDER</kbd>
      </p>
      <h2>For an agent that sends OpenTelemetry</h2>
      <p class="exporter">
        <code>export OTEL_EXPORTER_OTLP_ENDPOINT={location.origin}</code>
        <br />
        <code>
          export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer{" "}
          {overview.account ? "YOUR_TOKEN" : "$(ctxwatch token)"}"
        </code>
      </p>
    </section>
  );
}
