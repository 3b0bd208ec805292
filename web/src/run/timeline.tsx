import { useMemo } from "preact/hooks";
import { axis, Chart, tooltip } from "../charts/chart.tsx";
import { Card, Quiet, STATUS_WORDS, Swatch } from "../parts/basics.tsx";
import { Icon } from "../parts/icons.tsx";
import type { Alert, Detail, Overview } from "../shapes.ts";
import { colour } from "../theme.ts";
import { clock, COMPONENTS, limitOf, short, whole } from "../words.ts";
import { causeOf, extraCost } from "./cost.tsx";
import { placeIn, requestPlace } from "./places.ts";

/** More points than pixels would only cost time. */
const MOST_POINTS = 800;
/** A limit this many times above the peak is left off the chart, which it would flatten. */
const FAR_LIMIT = 3;
const SYMBOLS = {
  warning: "triangle",
  critical: "diamond",
  overflow: "rect",
  loop: "circle",
  cache: "triangle",
};
const GLYPHS = { warning: "▲", critical: "◆", overflow: "■", loop: "●", cache: "▼" };
/** A narrower chart has no margin for labels, so it names only the limit, within the plot. */
const NARROW_PX = 560;

interface Props {
  detail: Detail;
  alerts: Alert[] | undefined;
  overview: Overview;
  /** The request's number, from 1. Null is the window as it is now. */
  picked: number | null;
  onPick: (request: number | null) => void;
}

export function Timeline({ detail, alerts, overview, picked, onPick }: Props) {
  const { requests } = detail, count = requests.length;
  const kinds = useMemo(
    () => Object.keys(COMPONENTS).filter((kind) => requests.some((each) => each.ledger[kind])),
    [requests],
  );
  if (!count) {
    return (
      <Card title="Window over time">
        <Quiet>No request to the model has been reported, so all figures are estimates.</Quiet>
      </Card>
    );
  }
  const at = picked ?? count, pick = (to: number) => onPick(Math.max(1, Math.min(count, to)));
  const percents = [overview.warning_percent, overview.critical_percent];
  return (
    <Card title="Window over time" note="Click the chart to see what the window held then">
      <Chart
        label={`The window's size over ${count} requests, by component`}
        height={300}
        option={(width) => option(detail, kinds, alerts ?? [], percents, picked, width < NARROW_PX)}
        inputs={[detail, alerts, picked, ...percents]}
        onPlace={(x) => pick(Math.round(x))}
      />
      <div class="scrubber">
        <input
          type="range"
          aria-label="Request"
          min={1}
          max={count}
          value={at}
          onInput={(input) => pick(input.currentTarget.valueAsNumber)}
        />
      </div>
      <div class="under-chart">
        <ul class="legend">
          <li>
            <i class="swatch line" />Measured total
          </li>
          {kinds.map((kind) => (
            <li key={kind}>
              <Swatch colour={kind} />
              {COMPONENTS[kind]}
            </li>
          ))}
          {detail.cache.rebuilds.length > 0 && (
            <li>
              <span class="rebuild-mark">◆</span>Cache rebuild
            </li>
          )}
          {[...new Set(alerts?.map((alert) => alert.kind))].map((kind) => (
            <li key={kind}>
              <span class={`toned ${kind}`}>{GLYPHS[kind]}</span>
              {STATUS_WORDS[kind]} alert
            </li>
          ))}
        </ul>
        <div class="actions">
          <button type="button" aria-label="Previous request" onClick={() => pick(at - 1)}>
            <Icon name="previous" />
          </button>
          <span class="small">Request {whole(at)} of {whole(count)}</span>
          <button type="button" aria-label="Next request" onClick={() => pick(at + 1)}>
            <Icon name="next" />
          </button>
          <button type="button" aria-disabled={!picked} onClick={() => onPick(null)}>
            {detail.run.live ? "Latest" : "Last"}
          </button>
          <a class="button" href={placeIn(detail.run.id, requestPlace(at))}>Read from here</a>
        </div>
      </div>
    </Card>
  );
}

const DROP_CAUSES: Record<string, string> = { rewind: "Rewound", cleared: "Cleared" };

function option(
  { requests, compactions, drops, gauge, cache: { rebuilds } }: Detail,
  kinds: string[],
  alerts: Alert[],
  [warning, critical]: number[],
  picked: number | null,
  isNarrow: boolean,
) {
  const count = requests.length, stride = Math.ceil(count / MOST_POINTS), limit = limitOf(gauge);
  const edges = new Set(
    [...compactions, ...drops, ...rebuilds].flatMap((each) =>
      [0, 1].map((n) => each.after_requests + n)
    ),
  );
  const numbers = requests.map((_, index) => index + 1)
    .filter((n) => (n - 1) % stride === 0 || n === count || edges.has(n));
  const curve = (of: (step: Detail["requests"][0]) => number) => ({
    type: "line",
    symbol: "none",
    silent: true,
    emphasis: { disabled: true },
    // A single request is drawn as a band, as a point has no area.
    data: count > 1
      ? numbers.map((n) => [n, of(requests[n - 1])])
      : [1, 2].map((n) => [n, of(requests[0])]),
  });
  const sizes = [
    ...requests.map((each) => each.context_tokens),
    ...alerts.map((each) => each.used),
  ];
  const peak = sizes.reduce((most, size) => Math.max(most, size));
  const top = 1.07 * (limit > FAR_LIMIT * peak ? peak : Math.max(limit, peak));
  const level = (tokens: number, name: string, shade: string, type: string) => ({
    yAxis: tokens,
    lineStyle: { color: colour(shade), type },
    label: {
      show: !isNarrow || tokens === limit,
      formatter: `${name} ${short(tokens)}`,
      color: colour(shade),
      position: isNarrow ? "insideStartTop" : "end",
    },
  });
  const marks = [
    level(limit * warning / 100, "warning", "warning", "dotted"),
    level(limit * critical / 100, "critical", "critical", "dotted"),
    level(limit, gauge.compacts_at ? "compacts" : "full", "text", "dashed"),
    ...compactions.map((each, index) => ({
      xAxis: Math.max(1, Math.min(count, each.after_requests + 0.5)),
      lineStyle: { color: colour("muted"), type: "dashed" },
      label: {
        show: compactions.length <= 24,
        formatter: compactions.length > (isNarrow ? 1 : 4)
          ? `${index + 1}`
          : `Compaction ${index + 1}`,
        color: colour("muted"),
      },
    })),
    ...drops.map((each) => ({
      xAxis: each.after_requests + 0.5,
      lineStyle: { color: colour("muted"), type: "dotted" },
      label: {
        show: !isNarrow && drops.length <= 6,
        formatter: `${DROP_CAUSES[each.cause] ?? "Dropped"} ${short(each.tokens)}`,
        color: colour("muted"),
      },
    })),
    ...picked
      ? [{
        xAxis: picked,
        lineStyle: { color: colour("accent"), type: "solid", width: 2 },
        label: { show: false },
      }]
      : [],
  ];
  const placed = alerts.map((alert) => ({
    alert,
    number: Math.max(1, requests.findLastIndex((each) => each.at <= alert.at) + 1),
  }));
  const y = axis(short, true);
  return {
    grid: { left: 48, right: isNarrow ? 8 : 100, top: 22, bottom: 24 },
    xAxis: {
      type: "value",
      min: 1,
      max: Math.max(2, count),
      minInterval: 1,
      ...axis(whole, false),
    },
    yAxis: { ...y, max: Math.ceil(top), axisLabel: { ...y.axisLabel, showMaxLabel: false } },
    tooltip: tooltip("axis", ([{ axisValue }]: { axisValue: number }[]) => {
      const number = Math.min(count, Math.round(axisValue)), step = requests[number - 1];
      return {
        title: `Request ${whole(number)} · ${clock(step.at)}`,
        rows: [
          ["Measured total", whole(step.context_tokens), "text"],
          ...kinds.filter((kind) => step.ledger[kind]).reverse().map((kind) =>
            [COMPONENTS[kind], `~${short(step.ledger[kind])}`, kind] as [string, string, string]
          ),
          ...rebuilds.filter((each) => each.after_requests + 1 === number).map((each) =>
            [
              `Cache rebuild: ${causeOf(each).toLowerCase()}`,
              `${short(each.tokens)} · ${extraCost(each)}`,
              "b",
            ] as [string, string, string]
          ),
          ...placed.filter((each) => each.number === number)
            .map(({ alert }) => [alert.text, ""] as [string, string]),
        ],
      };
    }),
    series: [
      // Each area reaches down to the axis, behind those below it. Stacked ones can leave gaps.
      ...kinds.map((kind, at) => ({
        ...curve((step) =>
          kinds.slice(0, at + 1).reduce((sum, each) => sum + (step.ledger[each] ?? 0), 0)
        ),
        lineStyle: { width: 0 },
        areaStyle: { color: colour(kind), opacity: 1 },
      })).reverse(),
      {
        ...curve((step) => step.context_tokens),
        lineStyle: { width: 1.5, color: colour("text") },
        markLine: { symbol: "none", silent: true, label: { fontSize: 11 }, data: marks },
      },
      {
        type: "scatter",
        z: 9,
        symbol: "diamond",
        symbolSize: 12,
        itemStyle: { color: colour("b"), borderColor: colour("surface"), opacity: 1 },
        data: rebuilds.map((each) => Math.min(count, each.after_requests + 1))
          .map((number) => [number, requests[number - 1].context_tokens]),
      },
      {
        type: "scatter",
        z: 10,
        symbolSize: 13,
        data: placed.map(({ alert, number }) => ({
          // It fired on what had come in after that request.
          value: [Math.min(count, number + 0.5), alert.used],
          symbol: SYMBOLS[alert.kind],
          symbolRotate: alert.kind === "cache" ? 180 : 0,
          itemStyle: {
            color: colour(["warning", "cache"].includes(alert.kind) ? "warning-fill" : "critical"),
            borderColor: colour("surface"),
            borderWidth: 1.5,
            opacity: 1,
          },
        })),
      },
    ],
  };
}
