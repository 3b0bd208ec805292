import { useMemo, useState } from "preact/hooks";
import { runPath, withQuery } from "../api.ts";
import { Quiet, Tokens } from "../parts/basics.tsx";
import { Icon } from "../parts/icons.tsx";
import { type Goal, LongList } from "../parts/long_list.tsx";
import { openItem } from "../parts/reader.tsx";
import { go, useAddress, useDraftParam, useParam } from "../router.ts";
import type { Conversation, ConversationRow as Row, Turn } from "../shapes.ts";
import { cost, moment, plural, short, toolName, whole, withinProject } from "../words.ts";
import { useMatches } from "./places.ts";
import { useScrollPlace } from "./scroll_place.ts";

const SPOKEN = ["user", "assistant", "summary"];
const isClutter = ({ kind, text }: Row) =>
  kind === "tool_definitions" || (kind === "thinking" && !text);
const VIEWS: Record<string, [string, (row: Row) => boolean]> = {
  "": ["The conversation", (row) => !isClutter(row)],
  talk: ["Prompts and replies", (row) => SPOKEN.includes(row.kind) || row.kind === "compaction"],
  edits: ["Edits", (row) => row.action === "edit"],
  failed: ["Failed calls", (row) => row.failed],
  jumps: ["Jumps", (row) => row.is_jump],
  held: ["In the window", (row) => Boolean(row.who) && !row.absence],
  gone: ["Out of the window", (row) => Boolean(row.absence) || row.kind === "compaction"],
  all: ["Everything", () => true],
};

/** A turn's heading, or one of its rows. */
interface Line {
  key: string;
  turn: Turn;
  row?: Row;
}

const headingOf = (turn: Turn): Line => ({ key: `turn-${turn.number}`, turn });
const turnName = ({ number }: Turn) => number ? `Turn ${whole(number)}` : "Start";

/** The key of the line that an address's `at` means. */
function keyOf(turns: Turn[], at: string): string | undefined {
  if (at.startsWith("turn-")) return turns.map(headingOf).find(({ key }) => key === at)?.key;
  const rows = turns.flatMap((turn) => turn.rows), request = at.match(/^request-(\d+)$/)?.[1];
  if (!request) return rows.find((row) => row.id === at || row.result === at)?.id;
  const since = rows.filter((row) => row.after_requests >= Number(request) - 1);
  const added = since.filter((row) => row.after_requests === since[0].after_requests);
  // What happened to the window comes first, and then what added the most to it.
  return (added.find((row) => !row.who) ?? added.sort((a, b) => b.tokens - a.tokens)[0])?.id;
}

export function Turns({ conversation }: { conversation: Conversation }) {
  const { run, turns } = conversation, query = useAddress().searchParams;
  const [show, setShow] = useParam("show"), [draft, setDraft] = useDraftParam("find");
  const at = query.get("at") ?? "", find = query.get("find")?.trim() ?? "";
  const matches = useMatches(run.id, find, conversation);
  const marked = useMemo(() => at ? keyOf(turns, at) : undefined, [turns, at]);
  const lines = useMemo(() => {
    const [, isShown] = Object.hasOwn(VIEWS, show) ? VIEWS[show] : VIEWS[""];
    const holders = new Set(matches.data), words = find.toLowerCase();
    const holds = (row: Row) =>
      !find || holders.has(row.id) || holders.has(row.result ?? "") ||
      `${row.who} ${row.text}`.toLowerCase().includes(words);
    return turns.flatMap((turn) => {
      const rows = turn.rows.filter((row) => row.id === marked || (isShown(row) && holds(row)));
      const own = rows.map((row) => ({ key: row.id, turn, row }));
      return own.length ? [headingOf(turn), ...own] : [];
    });
  }, [turns, show, find, matches.data, marked]);
  const headings = useMemo(() => lines.filter((line) => !line.row), [lines]);

  const { goal, setGoal, noteTop, saveTop } = useScrollPlace(marked);
  const [current, setCurrent] = useState("");
  const onTop = ({ key, turn }: Line) => (noteTop(key), setCurrent(headingOf(turn).key));
  const open = ({ row }: Line) => {
    if (!row) return;
    saveTop();
    if (row.who) return openItem(row.id, { mark: find || query.get("mark") });
    const compaction = row.kind === "compaction" ? row.id.split("-")[1] : null;
    const request = row.after_requests + (compaction ? 0 : 1);
    go(withQuery(runPath(run.id), compaction ? { compaction } : { request }));
  };
  const indexGoal = useMemo<Goal>(() => ({ key: current, align: "nearest" }), [current]);

  if (!turns.length) return <Quiet>Nothing has been said yet.</Quiet>;
  const count = lines.length - headings.length, lastTurn = turns.at(-1)!.number;
  return (
    <section class="card conversation" aria-label="Conversation">
      <header>
        <h2>{lastTurn ? plural(lastTurn, "turn") : "No prompt was logged"}</h2>
        <span class="muted small" aria-live="polite">
          {[
            show || find ? `${plural(count, "row")} shown` : `${cost(run)} at list prices`,
            at && !marked && "the linked place is not in this run",
            matches.error,
          ].filter(Boolean).join(" · ")}
        </span>
        <div class="actions">
          <input
            type="search"
            aria-label="Find in the conversation"
            placeholder="Find in all its text"
            value={draft}
            onInput={(input) => setDraft(input.currentTarget.value)}
          />
          <select
            aria-label="Which rows"
            value={show}
            onChange={(change) => setShow(change.currentTarget.value)}
          >
            {Object.entries(VIEWS).map(([value, [name]]) => (
              <option key={value} value={value}>{name}</option>
            ))}
          </select>
        </div>
      </header>
      {!lines.length
        ? <Quiet>{find && !matches.data ? "Looking…" : "No row fits."}</Quiet>
        : (
          <div class="panes">
            <LongList
              label="Turns"
              items={headings}
              guess={() => 54}
              goal={indexGoal}
              rowClass={({ key }) => key === current ? "turn-link current" : "turn-link"}
              onOpen={({ key }) => setGoal({ key, align: "top" })}
              draw={({ turn }) => <TurnLink turn={turn} />}
            />
            <LongList
              label="Messages and calls"
              items={lines}
              guess={heightOf}
              rowClass={(line) => classOf(line) + (line.key === marked ? " marked" : "")}
              onOpen={open}
              draw={({ turn, row }) =>
                row ? <Said row={row} project={run.project} /> : <TurnHeading turn={turn} />}
              {...{ goal, onTop }}
            />
          </div>
        )}
    </section>
  );
}

function heightOf({ row }: Line): number {
  if (!row) return 52;
  if (!row.who) return 40;
  return SPOKEN.includes(row.kind) ? 38 + 20 * Math.min(5, Math.floor(row.text.length / 110)) : 30;
}

function classOf({ row }: Line): string {
  if (!row) return "turn-heading";
  if (!row.who) return `landmark is-${row.kind}`;
  const shape = SPOKEN.includes(row.kind) ? "spoken" : "brief";
  return `said ${shape} is-${row.kind}${row.absence ? " gone" : ""}`;
}

function TurnLink({ turn }: { turn: Turn }) {
  const compacts = turn.rows.some((row) => row.kind === "compaction");
  return (
    <>
      <span class="cut" dir="auto">{turn.title}</span>
      <span class="muted small figures-line">
        <span>{turnName(turn)}</span>
        {compacts && <span class="compacts">compacted</span>}
        <Tokens count={turn.added_tokens} />
        {turn.requests > 0 && <span>{cost(turn)}</span>}
      </span>
    </>
  );
}

function TurnHeading({ turn }: { turn: Turn }) {
  return (
    <>
      <b>{turnName(turn)}</b>
      <time class="muted">{moment(turn.at)}</time>
      <span class="muted totals">
        {turn.requests > 0 && `${plural(turn.requests, "request")} · `}
        added <Tokens count={turn.added_tokens} />
        {turn.window_tokens !== null && ` · window ${short(turn.window_tokens)}`}
      </span>
      <b class="price">{turn.requests > 0 && cost(turn)}</b>
    </>
  );
}

function Said({ row, project }: { row: Row; project: string | null }) {
  if (!row.who) {
    return (
      <span>
        <Icon name={row.kind === "rebuild" ? "cache" : "compaction"} />
        {row.text}
      </span>
    );
  }
  const isCall = row.kind === "tool_inputs";
  return (
    <>
      <span class="who cut" title={row.who} style={{ "--kind": `var(--${row.kind})` }}>
        {toolName(row.who)}
      </span>
      {isCall
        ? <code class="text">{withinProject(row.text, project)}</code>
        : <span class="text" dir="auto">{row.text}</span>}
      <span class="tags">
        {row.failed && <span class="flag">failed</span>}
        {row.is_jump && <span class="toned warning">jump</span>}
        {row.is_copy && <span>copy</span>}
        {row.absence && <span class="absence">{row.absence}</span>}
      </span>
      <Tokens count={row.tokens} />
    </>
  );
}
