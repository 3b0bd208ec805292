import type { UsageRow } from "../shapes.ts";
import { colour } from "../theme.ts";
import { cost, short, whole } from "../words.ts";
import { axis, Chart, tooltip } from "./chart.tsx";

const DAY_MS = 86_400_000;
/** Over a longer range, days without use are left out, or the bars would be too thin. */
const MOST_DAYS = 120;

export const TOKEN_KINDS = [
  ["cache_read_tokens", "Cache read", "tool_results"],
  ["cache_creation_tokens", "Cache write", "tool_inputs"],
  ["input_tokens", "Input", "user"],
  ["output_tokens", "Output", "thinking"],
] as const;

const dayName = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});

const daysSpanned = (rows: UsageRow[]) =>
  (Date.parse(rows.at(-1)!.day) - Date.parse(rows[0].day)) / DAY_MS + 1;
export const skipsDays = (rows: UsageRow[]) => daysSpanned(rows) > MOST_DAYS;

export function Days({ rows, of }: { rows: UsageRow[]; of: "tokens" | "cost" }) {
  return (
    <Chart
      label={`${of} per day`}
      height={190}
      option={() => option(rows, of)}
      inputs={[rows]}
    />
  );
}

function option(rows: UsageRow[], of: "tokens" | "cost") {
  const byDay = new Map(rows.map((row) => [row.day, row]));
  const first = Date.parse(rows[0].day), length = daysSpanned(rows);
  const days = skipsDays(rows)
    ? [...byDay.keys()]
    : Array.from({ length }, (_, n) => new Date(first + n * DAY_MS).toISOString().slice(0, 10));
  const bars = (field: typeof TOKEN_KINDS[number][0] | "cost_usd", shade: string) => ({
    type: "bar",
    stack: "day",
    barMaxWidth: 28,
    silent: true,
    itemStyle: { color: colour(shade) },
    data: days.map((day) => byDay.get(day)?.[field] ?? 0),
  });
  const spansYears = length > 300;
  const money = (amount: number) => `$${amount < 1000 ? amount : short(amount)}`;
  return {
    grid: { left: 48, right: 12, top: 10, bottom: 24 },
    xAxis: {
      type: "category",
      data: days,
      ...axis((day) => spansYears ? day : dayName.format(new Date(day)), false),
    },
    yAxis: { splitNumber: 3, ...axis(of === "cost" ? money : short, true) },
    tooltip: tooltip("axis", ([{ name }]: { name: string }[]) => {
      const row = byDay.get(name);
      return row && {
        title: name,
        rows: [
          ...TOKEN_KINDS.map((
            [field, kind, shade],
          ): [string, string, string] => [kind, whole(row[field]), shade]),
          ["Cost", cost(row), "accent"],
        ],
      };
    }),
    series: of === "cost"
      ? [bars("cost_usd", "accent")]
      : TOKEN_KINDS.map(([field, , shade]) => bars(field, shade)),
  };
}
