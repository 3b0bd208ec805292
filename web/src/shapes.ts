// Made from the API's schema by scripts/api_types.py.

export interface Account {
  name: string;
  admin: boolean;
}

export interface Advice {
  kind: string;
  item: string;
  tokens: number;
  finding: string;
  action: string;
  handle: string | null;
  request: number | null;
}

export interface Alert {
  id: number;
  run_id: string;
  kind: "warning" | "critical" | "overflow" | "loop" | "cache";
  at: string;
  used: number;
  limit: number;
  title: string;
  text: string;
  is_current: boolean;
  subject: string;
  headline: string;
}

export interface AwaitedCall {
  tool: string;
  label: string;
  since: string;
  minutes: number;
}

export interface Cache {
  lifetime_ms: number | null;
  rebuilds: Rebuild[];
}

export interface CacheClock {
  expires_at: string;
  lifetime_s: number;
  tokens: number;
  warm_cost_usd: number | null;
  cold_cost_usd: number | null;
}

export interface Caption {
  title: string | null;
  branch: string | null;
  project: string | null;
  project_name: string;
  worktree: string | null;
  place: string;
  run_id: string;
  prompt: string | null;
}

export interface Choices {
  projects: string[];
  project_names: Record<string, string>;
  clients: string[];
  users: string[];
  hosts: string[];
}

export interface ClientCost {
  client: string;
  client_title: string;
  days: number;
  startup_tokens: number;
}

export interface Compaction {
  at: string;
  trigger: string | null;
  after_requests: number;
  tokens_before: number;
  tokens_after: number | null;
  size_note: string | null;
  encrypted: boolean;
  summary_handle: string | null;
  handoff_handle: string | null;
  lost: Loss[];
  note: string | null;
}

export interface Contents {
  request_id: string | null;
  used: number;
  measured: boolean;
  ledger: Record<string, number>;
  items: WindowItem[];
}

export interface Conversation {
  run: Run;
  turns: Turn[];
}

export interface ConversationRow {
  id: string;
  kind: string;
  who: string;
  text: string;
  action: string;
  result: string | null;
  tokens: number;
  after_requests: number;
  failed: boolean;
  is_jump: boolean;
  is_copy: boolean;
  absence: string | null;
}

export interface CostParts {
  input: number;
  cache_write: number;
  cache_read: number;
  output: number;
}

export interface DearItem {
  handle: string | null;
  kind: string;
  tool: string | null;
  label: string;
  tokens: number;
  count: number;
  requests: number;
  cost_usd: number;
}

export interface DearRun {
  run_id: string;
  title: string | null;
  place: string;
  cost_usd: number;
  has_subagents: boolean;
}

export interface Delivery {
  channel: string;
  name: string;
  error: string | null;
}

export interface Detail {
  run: Run;
  gauge: Gauge;
  startup_tokens: number | null;
  startup_parts: Record<string, number>;
  startup_before: EarlierStartup | null;
  saved_tokens: number;
  requests: Step[];
  tool_calls: ToolCall[];
  ledger: Record<string, number>;
  largest: ItemGroup[];
  largest_pending: ItemGroup[];
  latest_jump: Jump | null;
  drops: Drop[];
  cost: RunCost;
  cache: Cache;
  input_cost: InputCost | null;
  compactions: Compaction[];
  loops: Loop[];
  advice: Advice[];
  children: Entry[];
  problems: string[];
}

export interface Diff {
  a: Side;
  b: Side;
  tools: ToolChange[];
  new_loops: string[];
  resolved_loops: string[];
  token_change: number;
  token_change_percent: number | null;
  winner: "a" | "b" | "tie";
  summary: string;
  cheaper: "a" | "b" | "tie" | null;
  cost_change_usd: number | null;
  cost_reasons: Record<string, number> | null;
  cost_summary: string;
  left_out: string[];
  runs_a: number;
  runs_b: number;
  spread: Record<string, Spread>;
  caution: string;
}

export interface Drop {
  after_requests: number;
  tokens: number;
  cause: string;
}

export interface EarlierStartup {
  tokens: number;
  runs: number;
  until: string;
}

export interface Entry {
  run: Run;
  gauge: Gauge;
}

export interface Failure {
  error: string;
}

export interface FamilyCost {
  cost_usd: number | null;
  unpriced_models: string[];
}

export interface Folder {
  client: string;
  path: string;
  exists: boolean;
}

export interface FormEdits {
  texts: Record<string, string>;
  removed: string[];
}

export interface FormField {
  key: string;
  group: string;
  label: string;
  help: string;
  placeholder: string;
  unit: string;
  choices: Record<string, string>;
  is_fixed: boolean;
  text: string;
  saved: SavedSecret[];
}

export interface FormOutcome {
  errors: Record<string, string>;
  form: SettingsForm;
}

export interface Gauge {
  used: number;
  measured: boolean;
  pending: number;
  model_window: number;
  window: number;
  window_source: string;
  window_is_guess: boolean;
  percent: number;
  compacts_at: number | null;
  compacts_at_source: string;
  limit_is_guess: boolean;
  tokens_left: number;
  requests_left: number[] | null;
  next_turn_fits: number | null;
  status: "ok" | "warning" | "critical" | "overflow";
  note: string | null;
  loop: Loop | null;
}

export interface Handoff {
  run_id: string;
  text: string;
}

export interface Happening {
  id: string;
  kind: "run_started" | "prompt" | "tool_call" | "compaction" | "run_ended";
  at: string;
  run_id: string;
  handle: string | null;
  tool: string | null;
  label: string | null;
  tokens: number | null;
  failed: boolean;
}

export interface Hit {
  handle: string;
  run_id: string;
  kind: string;
  at: string;
  score: number;
  text: string;
}

export interface Hits {
  hits: MarkedHit[];
  total: number;
  note: string | null;
}

export interface InputCost {
  cost_usd: number;
  by_component: Record<string, number>;
  dearest: DearItem[];
  others_usd: number;
}

export interface ItemGroup {
  handle: string | null;
  kind: string;
  tool: string | null;
  label: string;
  tokens: number;
  count: number;
}

export interface ItemText {
  handle: string;
  text: string | null;
  total_chars: number;
  next_offset: number | null;
}

export interface Jump {
  at: string;
  tokens: number;
  measured: boolean;
  items: ItemGroup[];
}

export interface Loop {
  id: string;
  rule: string;
  summary: string;
  tool: string;
  label: string;
  failed: boolean;
  count: number;
  tokens: number;
  started_at: string;
  ended_at: string;
  calls: LoopCall[];
}

export interface LoopCall {
  id: string;
  handle: string;
  name: string;
  label: string;
  at: string;
}

export interface Loss {
  kind: string;
  text: string;
  handle: string;
  given_back: boolean;
}

export interface MarkedHit {
  handle: string;
  run_id: string;
  kind: string;
  at: string;
  score: number;
  text: string;
  source: string;
  pieces: string[];
}

export interface ModelCost {
  model: string;
  cost_usd: number;
}

export interface NewPin {
  scope: "run" | "project";
  text: string;
}

export interface Outlook {
  needs_attention: boolean;
  countdown: string;
  countdown_notes: string[];
  forecasts: string[];
  no_answer: string | null;
}

export interface Overview {
  runs: Entry[];
  outlooks: Record<string, Outlook>;
  plan_limits: PlanLimit[];
  trends: Record<string, number[]>;
  alerts: Alert[];
  events: Happening[];
  run_count: number;
  change: number;
  progress: Progress | null;
  troubles: string[];
  folders: Folder[];
  client_titles: Record<string, string>;
  warning_percent: number;
  critical_percent: number;
  team_user: string | null;
  account: Account | null;
  demo: boolean;
}

export interface PasteText {
  where: string;
  text: string;
}

export interface Picked {
  name: string;
  run: Run | null;
}

export interface Pin {
  id: string;
  scope: "run" | "project";
  run_id: string | null;
  project: string | null;
  at: string;
  text: string;
}

export interface PinBoard {
  pins: Pin[];
  obstacle: string | null;
  caution: string | null;
}

export interface PlanLimit {
  client: string;
  name: string;
  used_percent: number;
  resets_at: string;
  reported_at: string;
}

export interface Progress {
  stage: string;
  percent: number;
}

export interface Range {
  low: number;
  median: number;
  high: number;
}

export interface Reading {
  title: string;
  subject: string;
  row: ConversationRow | null;
  turn: number | null;
  sections: Section[];
}

export interface Rebuild {
  at: string;
  after_requests: number;
  tokens: number;
  cost_usd: number | null;
  cause: string;
  pause_ms: number;
}

export interface Review {
  cost_usd: number;
  cost_parts: CostParts;
  unpriced_models: string[];
  unfinished_output_runs: number;
  run_count: number;
  models: ModelCost[];
  dearest_runs: DearRun[];
  unexplained_rebuilds_usd: number;
  findings_cost_usd: number;
  findings: ReviewFinding[];
}

export interface ReviewFinding {
  kind: string;
  title: string;
  client: string;
  client_title: string;
  project: string | null;
  project_name: string | null;
  tokens: number;
  cost_usd: number;
  is_estimate: boolean;
  finding: string;
  details: string[];
  action: string;
  paste: PasteText | null;
  runs: string[];
  evidence: RunEvidence[];
}

export interface Run {
  title: string | null;
  branch: string | null;
  project: string | null;
  project_name: string;
  worktree: string | null;
  place: string;
  id: string;
  session_id: string;
  parent_id: string | null;
  client: string;
  client_version: string | null;
  label: string | null;
  model: string | null;
  user: string;
  host: string;
  text_withheld: boolean;
  started_at: string;
  updated_at: string;
  ended_at: string | null;
  live: boolean;
  ending: string | null;
  activity: string | null;
  waiting_on: AwaitedCall | null;
  cache_clock: CacheClock | null;
  plan_limits: PlanLimit[];
  peak_tokens: number;
  request_count: number;
  compaction_count: number;
  cost_usd: number | null;
  unpriced_models: string[];
  with_subagents: FamilyCost | null;
}

export interface RunCost {
  own: Spent;
  subagents: Spent | null;
  total: Spent;
  left_out: string[];
}

export interface RunEvidence {
  title: string | null;
  branch: string | null;
  project: string | null;
  project_name: string;
  worktree: string | null;
  place: string;
  run_id: string;
  started_at: string;
  cost_usd: number;
}

export interface SavedSecret {
  id: string;
  shown: string;
}

export interface Section {
  handle: string | null;
  heading: string;
  style: string;
  spans: Span[];
  start: number;
  end: number;
  total_chars: number;
}

export interface ServerCost {
  name: string;
  definition_tokens: number | null;
  loading: "at_once" | "on_demand" | "mixed";
  loading_is_assumed: boolean;
  startup_tokens: number;
  calls: number;
  failed_calls: number;
  saved_tokens: number;
  typical_result_tokens: number | null;
  client: string;
  client_title: string;
  tools: ToolCost[];
}

export interface Setting {
  value: unknown;
  source: string;
  help: string;
}

export interface Settings {
  path: string;
  settings: Record<string, Setting>;
}

export interface SettingsForm {
  path: string;
  mistakes: string[];
  fields: FormField[];
}

export interface Side {
  run: Run;
  startup_tokens: number | null;
  peak_tokens: number;
  tokens: number;
  cost_usd: number;
  unpriced_models: string[];
  requests: number;
  tool_calls: number;
  reread_tokens: number | null;
  compactions: number;
  loops: number;
  growth: number[];
}

export interface Span {
  tone: string;
  pieces: string[];
}

export interface Spent {
  input_tokens: number;
  output_tokens: number;
  cache_creation_tokens: number;
  cache_read_tokens: number;
  total_tokens: number;
  requests: number;
  cost_usd: number;
  cost_parts: CostParts;
  unpriced_models: string[];
  unfinished_output_runs: number;
}

export interface Spread {
  a: Range;
  b: Range;
  is_clear: boolean;
}

export interface Step {
  id: string;
  at: string;
  context_tokens: number;
  output_tokens: number;
  ledger: Record<string, number>;
}

export interface ToolAdvice {
  client: string;
  server: string;
  tools: string[];
  is_whole_server: boolean;
  tokens: number;
  finding: string;
  action: string;
  paste: PasteText | null;
}

export interface ToolCall {
  id: string;
  name: string;
  label: string;
  at: string;
  duration_ms: number | null;
  tokens: number;
  result_tokens: number;
  failed: boolean;
  handle: string;
  result_handle: string | null;
  script_id: string | null;
}

export interface ToolChange {
  name: string;
  tokens_a: number;
  tokens_b: number;
  calls_a: number;
  calls_b: number;
  only_in: "a" | "b" | null;
}

export interface ToolCost {
  name: string;
  definition_tokens: number | null;
  loading: "at_once" | "on_demand" | "mixed";
  loading_is_assumed: boolean;
  startup_tokens: number;
  calls: number;
  failed_calls: number;
  saved_tokens: number;
  typical_result_tokens: number | null;
}

export interface ToolCosts {
  days: number;
  clients: ClientCost[];
  servers: ServerCost[];
  advice: ToolAdvice[];
  saved_tokens: number;
  problems: string[];
}

export interface Turn {
  number: number;
  title: string;
  at: string;
  requests: number;
  added_tokens: number;
  window_tokens: number | null;
  cost_usd: number | null;
  unpriced_models: string[];
  rows: ConversationRow[];
}

export interface Usage {
  by: string;
  rows: UsageRow[];
  totals: Spent;
  left_out: string[];
}

export interface UsageRow {
  input_tokens: number;
  output_tokens: number;
  cache_creation_tokens: number;
  cache_read_tokens: number;
  total_tokens: number;
  requests: number;
  cost_usd: number;
  cost_parts: CostParts;
  unpriced_models: string[];
  unfinished_output_runs: number;
  day: string;
  model: string;
  project: string;
  client: string;
  run: string;
  user: string;
  project_name: string;
  title: string | null;
  branch: string | null;
  worktree: string | null;
  place: string;
  parent_id: string | null;
  with_subagents: FamilyCost | null;
}

export interface WindowItem {
  handle: string | null;
  kind: string;
  tool: string | null;
  label: string;
  tokens: number;
  cost_usd: number | null;
}

export const SOURCE_WORDS: Record<string, string> = {
  settings: "from your settings",
  reported: "reported by the client",
  configured: "from the client's settings",
  learned: "learned from your earlier compactions",
  default: "the client's default",
  listed: "from the price table, so a guess",
  inferred: "inferred from requests that succeeded",
  assumed: "assumed",
};
