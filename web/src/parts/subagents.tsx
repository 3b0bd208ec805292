import { runPath } from "../api.ts";
import type { Entry } from "../shapes.ts";
import { cost, runName } from "../words.ts";
import { Badge } from "./basics.tsx";
import { BudgetBar, Fullness } from "./gauge.tsx";
import { Icon } from "./icons.tsx";

export function Subagents({ entries }: { entries: Entry[] }) {
  return (
    <ul class="subagents">
      {entries.map(({ run, gauge }) => (
        <li key={run.id}>
          <a href={runPath(run.id)}>
            <span class="what">
              <Icon name="child" />
              <span class="cut" title={runName(run)}>{runName(run)}</span>
            </span>
            <BudgetBar gauge={gauge} />
            <Fullness gauge={gauge} />
            <span class="muted">{cost(run)}</span>
            {run.live
              ? <Badge kind={gauge.loop ? "loop" : gauge.status} />
              : <span class="badge">Stopped</span>}
          </a>
        </li>
      ))}
    </ul>
  );
}
