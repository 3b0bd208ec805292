import { Card, Quiet, Swatch, Tokens } from "../parts/basics.tsx";
import { openItem } from "../parts/reader.tsx";
import type { Detail, Rebuild, Spent } from "../shapes.ts";
import {
  COMPONENTS,
  cost,
  dollars,
  duration,
  itemName,
  moment,
  plural,
  share,
  short,
  unpricedNote,
  whole,
} from "../words.ts";
import { placeIn } from "./places.ts";

const MOST_ROWS = 6;
export const PARTS = {
  input: "Fresh input",
  cache_write: "Cache writes",
  cache_read: "Cache reads",
  output: "Output",
} as const;
const PAUSES: Record<string, string> = { idle: "Idle for", slow_tool: "A tool call took" };
const CAUSES: Record<string, string> = {
  tool_search: "The agent loaded more tools",
  model: "The model changed",
  tools: "The tools changed",
  instructions: "The system prompt changed",
  cleared: "Earlier items were cleared",
  rewind: "A rewind",
};

export const causeOf = ({ cause, pause_ms }: Rebuild) =>
  PAUSES[cause] ? `${PAUSES[cause]} ${duration(pause_ms)}` : CAUSES[cause] ?? "Unknown";
export const extraCost = ({ cost_usd }: Rebuild) =>
  cost_usd === null ? "no price" : dollars(cost_usd);

export function Costs({ detail }: { detail: Detail }) {
  if (!detail.cost.total.requests) return null;
  return (
    <>
      <div class="halves even">
        <CostTable detail={detail} />
        <Rebuilds detail={detail} />
      </div>
      <DearestItems detail={detail} />
    </>
  );
}

function CostTable({ detail: { cost: { own, subagents, total, left_out } } }: { detail: Detail }) {
  const columns: [string, Spent][] = subagents
    ? [["This run", own], ["Subagents", subagents], ["Total", total]]
    : [["This run", own]];
  const unpriced = unpricedNote(total.unpriced_models);
  return (
    <Card title="Cost" note="At list prices" actions={<b class="total">{cost(total)}</b>}>
      {total.cost_usd > 0 && (
        <table>
          <thead>
            <tr>
              <td />
              {columns.map(([name]) => <th key={name} class="number">{name}</th>)}
            </tr>
          </thead>
          <tbody>
            {Object.entries(PARTS).map(([part, title]) => (
              <tr key={part}>
                <td>{title}</td>
                {columns.map(([name, spent]) => (
                  <td key={name} class="number">
                    {spent.cost_usd ? dollars(spent.cost_parts[part as keyof typeof PARTS]) : "–"}
                    {part === "output" && spent.unfinished_output_runs > 0 && "+"}
                  </td>
                ))}
              </tr>
            ))}
            <tr>
              <td>All</td>
              {columns.map(([name, spent]) => (
                <td key={name} class="number">
                  <b>{cost(spent)}</b>
                </td>
              ))}
            </tr>
          </tbody>
        </table>
      )}
      <p class="legend">
        {unpriced && `${unpriced} `}
        {total.cost_usd > 0 && `Not included: ${left_out.join("; ")}.`}
      </p>
    </Card>
  );
}

function Rebuilds({ detail: { cache: { rebuilds }, cost: { own }, run } }: { detail: Detail }) {
  const tokens = rebuilds.reduce((sum, each) => sum + each.tokens, 0);
  const extra = rebuilds.reduce((sum, each) => sum + (each.cost_usd ?? 0), 0);
  const largest = rebuilds.toSorted((a, b) => b.tokens - a.tokens).slice(0, MOST_ROWS);
  const part = extra && extra <= own.cost_usd
    ? `, ${share(extra, own.cost_usd)} of this run's cost`
    : "";
  return (
    <Card
      title="Cache rebuilds"
      note={tokens > 0 && `${short(tokens)} tokens paid for again${part}`}
      actions={extra > 0 && <b class="total">{dollars(extra)}</b>}
    >
      {!rebuilds.length ? <Quiet>No request paid again for what was cached.</Quiet> : (
        <table>
          <thead>
            <tr>
              <th>When</th>
              <th>Cause</th>
              <th class="number">Tokens</th>
              <th class="number">Extra cost</th>
            </tr>
          </thead>
          <tbody>
            {rebuilds.filter((each) => largest.includes(each)).map((each) => (
              <tr key={each.after_requests}>
                <td class="prose">
                  <a class="link" href={placeIn(run.id, `rebuild-${each.after_requests}`)}>
                    {moment(each.at)}
                  </a>
                </td>
                <td class="prose">{causeOf(each)}</td>
                <td class="number">
                  <Tokens count={each.tokens} measured />
                </td>
                <td class="number">{extraCost(each)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {rebuilds.length > MOST_ROWS && (
        <p class="legend">
          The chart also marks {plural(rebuilds.length - MOST_ROWS, "smaller one")}.
        </p>
      )}
    </Card>
  );
}

function DearestItems({ detail: { input_cost: spent, run } }: { detail: Detail }) {
  if (!spent?.cost_usd) return null;
  const others = { ...spent.by_component };
  for (const item of spent.dearest.slice(0, MOST_ROWS)) others[item.kind] -= item.cost_usd;
  const rest = Object.entries(others).filter(([, cost]) => cost >= 0.005)
    .sort(([, a], [, b]) => b - a);
  return (
    <Card
      title="Costliest items"
      note={`${dollars(spent.cost_usd)} of input over the whole run · the split is estimated`}
    >
      <table>
        <thead>
          <tr>
            <th>Item</th>
            <th class="number">Tokens</th>
            <th class="number wide">Requests</th>
            <th class="number">Cost</th>
          </tr>
        </thead>
        <tbody>
          {spent.dearest.slice(0, MOST_ROWS).map((item, index) => (
            <tr key={index}>
              <td class="name">
                <span class="what" title={COMPONENTS[item.kind]}>
                  <Swatch colour={item.kind} />
                  <button
                    type="button"
                    class="link cut"
                    onClick={() => openItem(item.handle ?? item.kind)}
                  >
                    {itemName(item, run.project)}
                  </button>
                  {item.count > 1 && <span class="muted">×{item.count}</span>}
                </span>
              </td>
              <td class="number">
                <Tokens count={item.tokens} />
              </td>
              <td class="number wide">{whole(item.requests)}</td>
              <td class="number">{dollars(item.cost_usd)}</td>
            </tr>
          ))}
          {rest.map(([kind, cost]) => (
            <tr class="muted" key={kind}>
              <td colSpan={2}>All others: {(COMPONENTS[kind] ?? kind).toLowerCase()}</td>
              <td class="wide" />
              <td class="number">{dollars(cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}
