import type { CacheClock, Gauge } from "../shapes.ts";
import { dollars, limitOf, requestRange, short, sourceWords, timeUntil, whole } from "../words.ts";
import { Tokens } from "./basics.tsx";

/** Solid is measured and hatched is estimated. The mark is where the client compacts. */
export function BudgetBar({ gauge, labelled = false }: { gauge: Gauge; labelled?: boolean }) {
  const across = (tokens: number) => `${Math.min(100, 100 * tokens / gauge.window)}%`;
  const compacts = gauge.compacts_at;
  return (
    <div
      class={`budget ${gauge.status} ${labelled ? "labelled" : ""}`}
      role="meter"
      aria-label="Context in use"
      aria-valuemin={0}
      aria-valuemax={gauge.window}
      aria-valuenow={Math.min(gauge.used, gauge.window)}
      aria-valuetext={`${whole(gauge.used)} of ${whole(gauge.window)} tokens, ${gauge.status}`}
    >
      <div class="track">
        {compacts && <i class="beyond" style={{ left: across(compacts) }} />}
        <i class="hatched" style={{ width: across(gauge.used + gauge.pending) }} />
        <i class="solid" style={{ width: across(gauge.measured ? gauge.used : 0) }} />
      </div>
      {compacts && (
        <b
          class={`mark ${compacts < gauge.window / 4 ? "early" : ""}`}
          style={{ left: across(compacts) }}
          title={`Compacts at ${whole(compacts)} tokens: ${sourceWords(gauge.compacts_at_source)}`}
        >
          {labelled && <span>compacts at {short(compacts)}</span>}
        </b>
      )}
    </div>
  );
}

export function Fullness({ gauge }: { gauge: Gauge }) {
  return (
    <span class="fullness">
      <Tokens count={gauge.used} measured={gauge.measured} />
      <span class="of" title={`The window: ${sourceWords(gauge.window_source)}`}>
        {` / ${short(gauge.window)}${gauge.window_is_guess ? "?" : ""}`}
      </span>
    </span>
  );
}

export function Countdown({ gauge }: { gauge: Gauge }) {
  const { compacts_at: compacts, requests_left: requests } = gauge;
  if (gauge.tokens_left <= 0) {
    return <strong>{compacts ? "About to compact" : "The window is full"}</strong>;
  }
  return (
    <span>
      <strong>{compacts ? "Compacts" : "Full"} in {short(gauge.tokens_left)}</strong>
      <span class="muted">
        {requests && ` · ${requestRange(requests)}`}
        {gauge.limit_is_guess && " · the limit is a guess"}
      </span>
    </span>
  );
}

/** As `LIKELY_TO_FIT` in analysis/forecast.py. */
const LIKELY_TO_FIT = 0.9;

export function NextTurn({ gauge }: { gauge: Gauge }) {
  const fits = gauge.next_turn_fits;
  if (fits === null || fits >= LIKELY_TO_FIT) return null;
  const risk = 5 * Math.round(20 * (1 - fits));
  return (
    <p class="muted small">
      Chance that a compaction interrupts the next task: {risk > 95 ? "over 95" : `about ${risk}`}%
    </p>
  );
}

export function Cache({ clock }: { clock: CacheClock }) {
  const { cold_cost_usd: cold, warm_cost_usd: warm } = clock;
  const isWarm = Date.parse(clock.expires_at) > Date.now();
  const price = cold === null || warm === null
    ? `sends ${short(clock.tokens)} tokens uncached`
    : `costs about ${dollars(cold)}${isWarm ? ` instead of ${dollars(warm)}` : ""}`;
  return (
    <p class="muted small">
      {isWarm
        ? `Cache goes cold in ${timeUntil(clock.expires_at)}; the next prompt then ${price}`
        : `Cache is cold: the next prompt ${price}`}
    </p>
  );
}

export function Sparkline({ values, gauge }: { values: number[]; gauge: Gauge }) {
  if (values.length < 2) return null;
  const peak = Math.max(...values, 1), top = Math.max(peak, Math.min(limitOf(gauge), 2 * peak));
  const line = values.map((value, at) =>
    `${100 * at / (values.length - 1)},${31 - 30 * value / top}`
  ).join(" ");
  return (
    <svg class={`sparkline ${gauge.status}`} viewBox="0 0 100 32" preserveAspectRatio="none">
      <title>The latest {values.length} requests</title>
      <polygon points={`0,32 ${line} 100,32`} />
      <polyline points={line} />
    </svg>
  );
}
