import { Badge, Figure, Tokens } from "../parts/basics.tsx";
import { BudgetBar, Countdown, Fullness } from "../parts/gauge.tsx";
import type { Detail, Entry, Outlook } from "../shapes.ts";
import { age, cost, day, duration, itemName, short, signed, sourceWords, whole } from "../words.ts";
import { placeIn } from "./places.ts";

function startupChange({ startup_tokens: load, startup_before: before }: Detail) {
  if (load === null || !before) return undefined;
  const change = load - before.tokens;
  return `${change ? signed(change) : "same"} since ${day(before.until)}`;
}

/** A live run's `entry` and `outlook` come over the socket, and so are newer than `detail`. */
export function Summary(
  { detail, entry: { run, gauge }, outlook }: { detail: Detail; entry: Entry; outlook?: Outlook },
) {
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
            {gauge.loop && <Badge kind="loop">{run.live ? undefined : "Ended in a loop"}</Badge>}
            {run.live && <Badge kind={gauge.status} />}
          </div>
        </div>
        <BudgetBar gauge={gauge} labelled />
        <div class="outlook">
          {outlook ? <Countdown outlook={outlook} /> : <strong>{run.ending}</strong>}
        </div>
        <p class="muted small">{[gauge.note, ...sources].join(" ").trim()}</p>
        {last && (
          <p class="muted small" title={`Request ${last.id}, at ${last.at}`}>
            Last measured: {age(last.at)}, at request {whole(detail.requests.length)}.
          </p>
        )}
        <LatestJump detail={detail} />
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

function LatestJump({ detail: { latest_jump: jump, run } }: { detail: Detail }) {
  const [largest] = jump?.items ?? [];
  if (!jump || !largest?.handle) return null;
  return (
    <p class="muted small what">
      Latest jump: <Tokens count={jump.tokens} measured={jump.measured} />
      <a class="link cut" href={placeIn(run.id, largest.handle)}>
        {itemName(largest, run.project)}
      </a>
    </p>
  );
}
