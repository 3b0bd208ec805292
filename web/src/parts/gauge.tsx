import type { Gauge, Outlook } from "../shapes.ts";
import { limitOf, short, sourceWords, whole } from "../words.ts";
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

export function Countdown({ outlook }: { outlook: Outlook }) {
  return (
    <span>
      <strong>{outlook.countdown}</strong>
      <span class="muted">{outlook.countdown_notes.map((note) => ` · ${note}`)}</span>
    </span>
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
