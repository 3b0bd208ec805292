import { useMemo, useState } from "preact/hooks";
import { Badge, Card, Quiet, Tokens } from "../parts/basics.tsx";
import { Icon } from "../parts/icons.tsx";
import { LoopWords } from "../parts/loop.tsx";
import { openItem } from "../parts/reader.tsx";
import { Rows } from "../parts/rows.tsx";
import { useDraftParam, useParam } from "../router.ts";
import type { Detail, ToolCall } from "../shapes.ts";
import { clock, duration, plural, toolName, whole, withinProject } from "../words.ts";
import { useMatches } from "./places.ts";

const ROWS_SHOWN = 14;
const TOOLS_SHOWN = 10;
/** A longer pause between calls is drawn this long, so that a lunch break hides nothing. */
const LONGEST_PAUSE_MS = 1000;

const loopingIds = ({ loops }: Detail) =>
  new Set(loops.flatMap((loop) => loop.calls.map((call) => call.id)));

interface Span {
  call: ToolCall;
  start: number;
  end: number;
}

function spansOf(calls: ToolCall[]): Span[] {
  let skipped = 0, busyUntil: number | undefined;
  return calls.map((call) => {
    const at = Date.parse(call.at), took = call.duration_ms ?? 0;
    skipped += Math.max(0, at - (busyUntil ?? at) - LONGEST_PAUSE_MS);
    busyUntil = Math.max(busyUntil ?? 0, at + took);
    return { call, start: at - skipped, end: at - skipped + took };
  });
}

export function Waterfall({ detail }: { detail: Detail }) {
  const [text, setText] = useDraftParam("find"), [show, setShow] = useParam("calls", "all");
  const [settled] = useParam("find"), matches = useMatches(detail.run.id, settled, detail);
  const holders = useMemo(
    () => new Set<string | null>(matches.stale || settled !== text ? [] : matches.data),
    [matches.data, matches.stale, settled, text],
  );
  const [first, setFirst] = useState(0);
  const calls = detail.tool_calls, looping = useMemo(() => loopingIds(detail), [detail]);
  const spans = useMemo(
    () =>
      spansOf(
        calls.filter((call) =>
          (`${call.name} ${call.label}`.toLowerCase().includes(text.toLowerCase()) ||
            holders.has(call.handle) || holders.has(call.result_handle)) &&
          (show === "all" || (show === "failed" ? call.failed : looping.has(call.id)))
        ),
      ),
    [calls, text, show, holders],
  );
  const failed = useMemo(() => calls.filter((call) => call.failed).length, [calls]);
  if (!calls.length) {
    return (
      <Card title="Tool calls">
        <Quiet>No tool was called.</Quiet>
      </Card>
    );
  }

  // The time axis spans the rows in sight.
  const top = Math.max(0, Math.min(first, spans.length - ROWS_SHOWN));
  const inSight = spans.slice(top, top + ROWS_SHOWN);
  const from = Math.min(...inSight.map((span) => span.start));
  const reach = Math.max(1, ...inSight.map((span) => span.end - from));
  const across = (ms: number) => `${100 * ms / reach}%`;
  const labelOf = (call: ToolCall) => withinProject(call.label, detail.run.project);
  return (
    <Card
      title="Tool calls"
      note={`${plural(calls.length, "call")}, ${whole(failed)} failed`}
      actions={
        <>
          <input
            type="search"
            aria-label="Filter the calls"
            placeholder="Tool, command or output"
            value={text}
            onInput={(input) => setText(input.currentTarget.value)}
          />
          <select
            aria-label="Which calls"
            value={show}
            onChange={(to) => setShow(to.currentTarget.value)}
          >
            <option value="all">All calls</option>
            <option value="failed">Failed</option>
            <option value="looping">In a loop</option>
          </select>
        </>
      }
    >
      <div class="row call head" aria-hidden="true">
        <span>Time</span>
        <span>Call</span>
        <span>Timeline, pauses shortened</span>
        <span>Took</span>
        <span>Tokens</span>
      </div>
      {!spans.length ? <Quiet>No call fits.</Quiet> : (
        <Rows
          key={`${show} ${text}`}
          label="Tool calls"
          items={spans}
          shown={ROWS_SHOWN}
          rowClass={({ call }) => call.failed || looping.has(call.id) ? "call wrong" : "call"}
          onScroll={setFirst}
          onOpen={({ call }) => openItem(call.handle, { mark: settled })}
          draw={({ call, start, end }) => (
            <>
              <time class="muted">{clock(call.at)}</time>
              <span class="what">
                <b class="cut" title={call.name}>{toolName(call.name)}</b>
                <code class="cut">{labelOf(call)}</code>
                {call.failed && (
                  <span class="flag">
                    <Icon name="failed" />failed
                  </span>
                )}
                {looping.has(call.id) && (
                  <span class="flag">
                    <Icon name="loop" />loop
                  </span>
                )}
              </span>
              <span class="lane">
                <i style={{ left: across(start - from), width: across(end - start) }} />
              </span>
              <span class="muted">
                {call.duration_ms === null ? "–" : duration(call.duration_ms)}
              </span>
              <Tokens count={call.tokens} />
            </>
          )}
        />
      )}
    </Card>
  );
}

export function CallsPerTool({ detail }: { detail: Detail }) {
  const [showsAll, setShowsAll] = useParam("tools");
  const tools = useMemo(() => {
    const byName = new Map<string, { calls: number; tokens: number; looped: number }>();
    const looping = loopingIds(detail);
    for (const call of detail.tool_calls) {
      const tool = byName.get(call.name) ?? { calls: 0, tokens: 0, looped: 0 };
      tool.calls += 1;
      tool.tokens += call.tokens;
      tool.looped += Number(looping.has(call.id));
      byName.set(call.name, tool);
    }
    return [...byName].sort(([, a], [, b]) => b.calls - a.calls);
  }, [detail]);
  const across = (calls: number) => `${100 * calls / tools[0][1].calls}%`;
  const listed = tools.filter(([, tool], at) => showsAll || at < TOOLS_SHOWN || tool.looped);
  return (
    <Card title="Calls per tool" note="How often, and the tokens that they added">
      {!tools.length && <Quiet>No tool was called.</Quiet>}
      <ul class="tools">
        {listed.map(([name, tool]) => (
          <li key={name} class={tool.looped ? "wrong" : ""}>
            <span class="what">
              <span class="cut" title={name}>{toolName(name)}</span>
              {tool.looped > 0 && (
                <span class="flag">
                  <Icon name="loop" />loop
                </span>
              )}
            </span>
            <span class="meter">
              <i style={{ width: across(tool.calls - tool.looped) }} />
              {tool.looped > 0 && <i class="looped" style={{ width: across(tool.looped) }} />}
            </span>
            <b>{whole(tool.calls)}</b>
            <Tokens count={tool.tokens} />
          </li>
        ))}
      </ul>
      {(showsAll || listed.length < tools.length) && (
        <button
          type="button"
          class="more"
          onClick={() => setShowsAll(showsAll ? "" : "all")}
        >
          {showsAll ? "Show fewer" : `Show all ${tools.length} tools`}
        </button>
      )}
      {detail.loops.length > 0 && (
        <ul class="loops" aria-label="Loops">
          {detail.loops.map((loop) => (
            <li key={loop.id}>
              <Badge kind="loop">Loop</Badge>
              <LoopWords loop={loop} run={detail.run} />
              <time class="muted small">{clock(loop.started_at)}</time>
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}
