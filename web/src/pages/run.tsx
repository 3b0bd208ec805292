import { useRef } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { useClock } from "../live.ts";
import { Card, Heading, Pending } from "../parts/basics.tsx";
import { LiveBadge } from "../parts/liveness.tsx";
import { originOf } from "../parts/origin.tsx";
import { Reader } from "../parts/reader.tsx";
import { Subagents } from "../parts/subagents.tsx";
import { Withheld } from "../parts/withheld.tsx";
import { useDraftParam, useParam, useTitle } from "../router.ts";
import { CallsPerTool, Waterfall } from "../run/calls.tsx";
import { WindowContents } from "../run/contents.tsx";
import { Turns } from "../run/conversation.tsx";
import { Costs } from "../run/cost.tsx";
import { Advice } from "../run/findings.tsx";
import { PinsAndNote } from "../run/handoff.tsx";
import { Compactions } from "../run/losses.tsx";
import { Reset } from "../run/reset.tsx";
import { Summary } from "../run/summary.tsx";
import { Timeline } from "../run/timeline.tsx";
import type { Alert, Conversation, Detail, Entry, Overview, Run } from "../shapes.ts";
import { joined, moment, placeOf, runName, shortId } from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

export function RunPage({ overview, address }: PageProps) {
  const id = decodeURIComponent(address.pathname.slice("/runs/".length));
  const family = overview.runs.filter(({ run }) => run.id.startsWith(id) || run.parent_id === id);
  const version = JSON.stringify(family);
  const isTalk = address.searchParams.get("view") === "conversation";
  useClock();
  // Each view loads only its own data, which for a long run is megabytes.
  const figures = useApi<Detail>(isTalk ? null : runPath(id), version);
  const talk = useApi<Conversation>(isTalk ? `${runPath(id)}/conversation` : null, version);
  // The heading stays while the other view loads, and with it the focus.
  const known = useRef<Run>(undefined);
  const run = known.current = (talk.data ?? figures.data)?.run ?? known.current;
  const error = talk.error ?? figures.error;
  useTitle(run ? runName(run) : "Run");
  if (!run) return <Pending error={error} />;
  return (
    <div class={isTalk ? "run-page filling" : "run-page"}>
      <RunHeading {...{ run, overview }} />
      <Withheld run={run} />
      <nav class="views" aria-label="Views of the run">
        <a href={runPath(run.id)} aria-current={isTalk ? undefined : "page"}>Overview</a>
        <a
          href={withQuery(runPath(run.id), { view: "conversation" })}
          aria-current={isTalk ? "page" : undefined}
        >
          Conversation
        </a>
      </nav>
      {talk.data
        ? <Turns conversation={talk.data} />
        : figures.data
        ? <Figures detail={figures.data} {...{ family, overview, version }} />
        : <Pending error={error} />}
      <Reader run={run.id} />
    </div>
  );
}

function RunHeading({ run, overview }: { run: Run; overview: Overview }) {
  const about = [
    placeOf(run),
    clientTitle(overview, run.client),
    run.model,
    originOf(overview, run),
    moment(run.started_at),
    shortId(run.id),
  ];
  return (
    <Heading title={runName(run)} note={joined(...about)}>
      <LiveBadge run={run} />
      <Reset run={run} />
      {run.parent_id && <a class="button" href={runPath(run.parent_id)}>Parent run</a>}
      <a class="button" href={withQuery("/compare", { a: run.id })}>Compare with…</a>
    </Heading>
  );
}

function Figures(
  { detail, family, overview, version }: {
    detail: Detail;
    family: Entry[];
    overview: Overview;
    version: string;
  },
) {
  const { run } = detail;
  const alerts = useApi<Alert[]>(withQuery("/alerts", { run: run.id, limit: 1000 }), version).data;
  // The chart follows the slider at once, and the window is fetched when that rests.
  const [dragged, setDragged] = useDraftParam("request"), [settled] = useParam("request");
  const known = (text: string) => {
    const number = Math.floor(Number(text));
    return detail.requests[number - 1] ? number : null;
  };
  const problems = detail.problems.filter((problem) => problem !== detail.gauge.note);
  return (
    <div class="stack">
      <Summary
        detail={detail}
        entry={family.find((each) => each.run.id === run.id) ?? detail}
        outlook={overview.outlooks[run.id]}
      />
      <Timeline
        {...{ detail, alerts, overview }}
        picked={known(dragged)}
        onPick={(number) => setDragged(String(number ?? ""))}
      />
      <WindowContents detail={detail} picked={known(settled)} />
      <Costs detail={detail} />
      <div class="halves">
        <Advice detail={detail} />
        <CallsPerTool detail={detail} />
      </div>
      {!run.text_withheld && <PinsAndNote key={run.id} {...{ run, version }} />}
      <Compactions detail={detail} />
      <Waterfall detail={detail} />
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
  );
}
