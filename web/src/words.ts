import { type Gauge, type Run, SOURCE_WORDS, type WindowItem } from "./shapes.ts";

/** The ledger's components, from the bottom of the window to its top. */
export const COMPONENTS: Record<string, string> = {
  system_prompt: "System prompt",
  tool_definitions: "Tool definitions",
  instructions: "Instructions",
  startup: "Other start-up",
  summary: "Summary",
  user: "Your prompts",
  assistant: "Replies",
  thinking: "Thinking",
  tool_inputs: "Tool inputs",
  tool_results: "Tool results",
  unattributed: "Unattributed",
};

const exact = new Intl.NumberFormat("en-US");
export const whole = (count: number) => exact.format(count);
export const plural = (count: number, noun: string) =>
  `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** 154k, 8.2k, 640, 1.05M: as the terminal has them. */
export function short(tokens: number): string {
  const size = Math.abs(tokens);
  if (size < 1000) return String(Math.round(tokens));
  const step = size < 1e4 ? 100 : size < 1e6 ? 1000 : 10 ** (String(Math.floor(size)).length - 3);
  const rounded = Math.round(size / step) * step;
  const [unit, letter] = rounded < 1e6 ? [1e3, "k"] : rounded < 1e9 ? [1e6, "M"] : [1e9, "B"];
  return `${Math.sign(tokens) * rounded / unit}${letter}`;
}

export const signed = (change: number, write = short) =>
  change ? `${change > 0 ? "+" : "−"}${write(Math.abs(change))}` : "0";

export function share(part: number, all: number): string {
  const percent = all ? 100 * part / all : 0;
  return percent > 0 && percent < 1 ? "<1%" : `${Math.round(percent)}%`;
}

const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
/** What cost something never reads as $0.00. */
export const dollars = (amount: number) =>
  amount > 0 && amount < 0.005 ? "<$0.01" : money.format(amount);

/** With a "+" where a part has no price. A dash where no usage was logged. */
export function cost(
  spent: { cost_usd: number | null; unpriced_models: string[]; requests?: number },
): string {
  const amount = spent.cost_usd;
  if (spent.unpriced_models.length) return amount ? `${dollars(amount)}+` : "no price";
  return amount === null || (!amount && spent.requests === 0) ? "–" : dollars(amount);
}

export function unpricedNote(models: string[]): string {
  const named = models.filter((model) => model !== "unknown");
  return [
    named.length > 0 && `No price is known for ${named.join(", ")}.`,
    named.length < models.length && "Requests that do not name their model cannot be priced.",
  ].filter(Boolean).join(" ");
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  const minutes = Math.round(ms / 60_000);
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});
const dayOfYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
export const day = (at: string) => dayOfYear.format(new Date(at));
export const clock = (at: string) => timeOfDay.format(new Date(at));
export const moment = (at: string) => dayAndTime.format(new Date(at));

export function age(at: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(at)) / 60_000);
  if (minutes < 60) return minutes > 0 ? `${minutes} min ago` : "just now";
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : moment(at);
}

/** Rounded down, as in core/wording.py. */
export function timeUntil(at: string): string {
  const minutes = Math.floor((Date.parse(at) - Date.now()) / 60_000);
  if (minutes < 60) return minutes > 0 ? `${minutes} min` : "<1 min";
  const hours = Math.floor(minutes / 60);
  return hours < 24
    ? `${hours} h ${minutes % 60} min`
    : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

export const shortId = (id: string) => {
  const [session, agent] = id.split(":");
  // Codex's ids start with the time, so they need more.
  if (agent || session.length !== 36) return agent?.slice(0, 8) ?? session;
  return session.slice(0, session[14] === "7" ? 18 : 8);
};

export const runName = (run: Run) =>
  run.title ?? run.label ?? (run.parent_id ? `Subagent ${shortId(run.id)}` : run.place);

/** Those of the facts that are known, on one line. */
export const joined = (...facts: (string | null | undefined | false)[]) =>
  facts.filter(Boolean).join(" · ");

/** Where a run works, unless its name says so already. */
export const placeOf = (run: Run) => joined(runName(run) !== run.place && run.place, run.branch);

/** Paths without the project's own, which they nearly all start with. */
export const withinProject = (label: string, project: string | null) =>
  project && project.length > 1 ? label.replaceAll(`${project}/`, "") : label;

/** Puts an MCP tool's name before its server's, so that truncation keeps the tool's. */
export const toolName = (name: string) => name.replace(/^mcp__(.+?)__(.+)/, "$2 ($1)");

export const itemName = (
  { tool, label, kind, handle }: Omit<WindowItem, "cost_usd">,
  project: string | null,
) =>
  [
    handle ? toolName(tool === label ? "" : tool ?? "") : COMPONENTS[kind],
    tool === label ? toolName(label) : withinProject(label, project),
  ]
    .filter(Boolean).join(handle ? " " : ", ") || COMPONENTS[kind];

/** Its client has asked the user something, and is blocked until the answer. */
export const isWaiting = (run: Run) => run.activity === "waiting";

export const limitOf = (gauge: Gauge) => gauge.compacts_at ?? gauge.window;
/** A source that a newer ctxwatch stored goes by its stored name. */
export const sourceWords = (source: string) => SOURCE_WORDS[source] ?? source;
