import { useMemo } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { Chart, textWidth, tooltip } from "../charts/chart.tsx";
import { Card, Meter, Pending, Quiet, Swatch, Tokens } from "../parts/basics.tsx";
import { openItem } from "../parts/reader.tsx";
import { Rows } from "../parts/rows.tsx";
import { useParam } from "../router.ts";
import type { Contents, Detail, WindowItem as Item } from "../shapes.ts";
import { colour } from "../theme.ts";
import {
  clock,
  COMPONENTS,
  dollars,
  itemName,
  plural,
  share,
  short,
  toolName,
  whole,
} from "../words.ts";

/** The most tiles for each component. Smaller items share one tile, and the list has them all. */
const MOST_TILES = 250;
const LABEL_MARGIN_PX = 10, LABEL_LINE_PX = 22, OFF_CHART_PX = 10_000;

interface Tile {
  name: string;
  value: number;
  item?: Item;
  kind?: string;
}

/** What sizes the tiles and orders the list. */
interface Measure {
  of: (item: Item) => number;
  short: (value: number) => string;
  whole: (value: number) => string;
}
const TOKENS: Measure = { of: (item) => item.tokens, short, whole };
const COST: Measure = { of: (item) => item.cost_usd ?? 0, short: dollars, whole: dollars };

const sum = (items: Item[], measure: Measure) =>
  items.reduce((total, item) => total + measure.of(item), 0);

export function WindowContents(
  { detail, picked }: { detail: Detail; picked: number | null },
) {
  const { run } = detail, step = picked ? detail.requests[picked - 1] : undefined;
  const path = withQuery(`${runPath(run.id)}/window`, { request: step?.id });
  const { data, error, stale } = useApi<Contents>(path, step ? null : detail);
  const [chosen, setChosen] = useParam("only");
  const only = chosen in COMPONENTS && data?.ledger[chosen] ? chosen : null;
  const [by, setBy] = useParam("by", "tokens");
  const isPriced = data?.items.some((item) => item.cost_usd);
  const measure = by === "cost" && isPriced ? COST : TOKENS;
  const items = useMemo(
    () =>
      (data?.items ?? []).filter((item) => !only || item.kind === only)
        .sort((a, b) => measure.of(b) - measure.of(a)),
    [data, only, measure],
  );
  const title = run.live && !step ? "What is in the window" : "What was in the window";
  if (!data) {
    return (
      <Card title={title}>
        <Pending error={error} />
      </Card>
    );
  }
  if (!data.used) {
    return (
      <Card title={title}>
        <Quiet>Nothing yet.</Quiet>
      </Card>
    );
  }

  const nameOf = (item: Item) => itemName(item, run.project);
  const open = (item: Item) => openItem(item.handle ?? item.kind);
  const all = sum(data.items, measure);
  const totals = Object.fromEntries(
    Object.keys(COMPONENTS)
      .map((kind) => [kind, sum(data.items.filter((item) => item.kind === kind), measure)]),
  );
  const figure = (value: number) =>
    measure === COST ? <span class="estimated">{dollars(value)}</span> : <Tokens count={value} />;
  const kinds = Object.keys(COMPONENTS).filter((kind) => data.ledger[kind])
    .sort((a, b) => totals[b] - totals[a]);
  const when = step
    ? `At request ${whole(picked!)}, ${clock(step.at)}`
    : run.live
    ? "Latest"
    : "At the end";
  const size = measure === COST
    ? `these items ${run.live ? "have cost" : "cost"} ${dollars(all)}${run.live ? " so far" : ""}`
    : `${whole(data.used)} tokens ${data.measured ? "measured" : "estimated"}`;
  return (
    <Card
      title={title}
      note={`${when} · ${size} · the split is estimated (~)`}
      actions={isPriced && (
        <select
          aria-label="Size items by"
          value={by}
          onChange={(change) => setBy(change.currentTarget.value)}
        >
          <option value="tokens">By tokens</option>
          <option value="cost">By cost</option>
        </select>
      )}
    >
      <div class="contents" aria-busy={stale}>
        <Chart
          label="A treemap of the window. The list beside it has the same items."
          height={440}
          option={() => treemap(items, all, measure, nameOf)}
          inputs={[items]}
          onItem={(tile) => {
            const { item, kind } = tile as Tile;
            if (item) open(item);
            else if (kind) setChosen(kind);
          }}
        />
        <div>
          <div class="components">
            {kinds.map((kind) => (
              <button
                key={kind}
                type="button"
                class="plain"
                aria-pressed={kind === only}
                onClick={() => setChosen(kind === only ? "" : kind)}
              >
                <span>
                  <Swatch colour={kind} />
                  {COMPONENTS[kind]}
                </span>
                <Meter part={totals[kind] / totals[kinds[0]]} colour={kind} />
                {figure(totals[kind])}
                <span class="muted">{share(totals[kind], all)}</span>
              </button>
            ))}
          </div>
          <h3>
            {plural(items.length, "item")}, {measure === COST ? "costliest" : "largest"} first
          </h3>
          <Rows
            key={only}
            label="Items in the window"
            items={items}
            shown={Math.max(4, Math.floor((406 - 28 * kinds.length) / 32))}
            rowClass={() => "item"}
            onOpen={open}
            draw={(item) => (
              <>
                <Swatch colour={item.kind} />
                <span class="cut" title={nameOf(item)}>{nameOf(item)}</span>
                {figure(measure.of(item))}
              </>
            )}
          />
        </div>
      </div>
    </Card>
  );
}

/** A tile has little room, so it shows the name of the file that a call is about, if there is one. */
function caption({ item, name }: Tile): string {
  if (!item?.tool || !item.label || item.tool === item.label) return name;
  const [first, ...others] = item.label.split(" ");
  const file = item.label.match(/(?<=[/\\])[\w.-]+\.[a-z]\w*(?=['"]?(?: |$))/i)?.[0];
  // A command that names a file says more by its program than by the shell's tool.
  return `${file ?? item.label}\n${
    file && others.length && /^\w+$/.test(first) ? first : toolName(item.tool)
  }`;
}

function treemap(items: Item[], used: number, measure: Measure, nameOf: (item: Item) => string) {
  const all = sum(items, measure);
  const data = Object.entries(COMPONENTS).flatMap(([kind, name]) => {
    const own = items.filter((item) => item.kind === kind), rest = own.slice(MOST_TILES);
    const tiles: Tile[] = own.slice(0, MOST_TILES)
      .map((item) => ({ name: nameOf(item), value: measure.of(item), item }));
    if (rest.length) {
      tiles.push({ name: plural(rest.length, "smaller item"), value: sum(rest, measure) });
    }
    const children = tiles.map((tile) => ({
      ...tile,
      kind,
      itemStyle: { color: colour(kind) },
      label: { show: tile.value > all / 300 },
    }));
    return own.length ? [{ name, kind, value: sum(own, measure), children }] : [];
  });
  const gap = (gapWidth: number) => ({ itemStyle: { gapWidth, borderColor: colour("surface") } });
  return {
    tooltip: tooltip("item", ({ data: tile }: { data?: Tile }) =>
      tile?.kind
        ? {
          title: tile.name,
          rows: [[
            COMPONENTS[tile.kind],
            `~${measure.whole(tile.value)} · ${share(tile.value, used)}`,
            tile.kind,
          ]],
        }
        : undefined),
    series: [{
      type: "treemap",
      ...{ left: 0, right: 0, top: 0, bottom: 0 },
      animation: false,
      roam: false,
      nodeClick: false,
      visibleMin: 0,
      breadcrumb: { show: false },
      label: {
        position: "insideTopLeft",
        color: colour("on-component"),
        fontSize: 11,
        lineHeight: 15,
        padding: 3,
        formatter: ({ data: tile }: { data: Tile }) =>
          `~${measure.short(tile.value)}\n${caption(tile)}`,
      },
      // A figure that is cut short reads as another, so a tile without room for it shows nothing.
      labelLayout: ({ rect, text }: { rect: DOMRect; text: string }) =>
        rect.width < textWidth(text.split("\n")[0]) + LABEL_MARGIN_PX || rect.height < LABEL_LINE_PX
          ? { x: -OFF_CHART_PX }
          : {},
      levels: [gap(4), gap(1), { itemStyle: { borderRadius: 2, borderColor: colour("surface") } }],
      data,
    }],
  };
}
