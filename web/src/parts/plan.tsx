import { clientTitle } from "../pages/page.ts";
import type { Overview } from "../shapes.ts";
import { age, moment, timeUntil } from "../words.ts";
import { Card } from "./basics.tsx";

export function PlanLimits({ overview }: { overview: Overview }) {
  if (!overview.plan_limits.length) return null;
  return (
    <Card title="Plan limits">
      <ul class="plan">
        {overview.plan_limits.map((limit) => {
          const name = `${clientTitle(overview, limit.client)}, ${limit.name}`;
          return (
            <li key={name}>
              <b class="cut">{name}</b>
              <span>{Math.round(limit.used_percent)}% used</span>
              <progress max={100} value={limit.used_percent} aria-label={name} />
              <span class="muted small" title={moment(limit.resets_at)}>
                Resets in {timeUntil(limit.resets_at)}
              </span>
              <span class="muted small">reported {age(limit.reported_at)}</span>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}
