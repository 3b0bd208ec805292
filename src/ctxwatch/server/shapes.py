"""The JSON of /api/v1, for its OpenAPI schema and, through that, the dashboard's types."""

from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, create_model

from ctxwatch.core import gauge

Ledger = dict[str, int]


class Internal(BaseModel):
    """For the dashboard alone: it may change, and stays off the page of the public surface."""


class AwaitedCall(BaseModel):
    tool: str
    label: str
    since: str
    minutes: int


class FamilyCost(BaseModel):
    cost_usd: float | None
    unpriced_models: list[str]


class CacheClock(BaseModel):
    expires_at: str
    lifetime_s: int
    tokens: int
    warm_cost_usd: float | None
    cold_cost_usd: float | None


class PlanLimit(BaseModel):
    client: str
    name: str
    used_percent: float
    resets_at: str
    reported_at: str


class RunNames(BaseModel):
    title: str | None
    branch: str | None
    project: str | None
    project_name: str
    worktree: str | None
    place: str


class Run(RunNames):
    id: str
    session_id: str
    parent_id: str | None
    client: str
    client_version: str | None
    label: str | None
    model: str | None
    user: str
    host: str
    text_withheld: bool
    started_at: str
    updated_at: str
    ended_at: str | None
    live: bool
    ending: str | None
    activity: str | None
    waiting_on: AwaitedCall | None
    cache_clock: CacheClock | None
    plan_limits: list[PlanLimit]
    peak_tokens: int
    request_count: int
    compaction_count: int
    cost_usd: float | None
    unpriced_models: list[str]
    with_subagents: FamilyCost | None


def _model_of(shape: type, **nested: Any) -> Any:
    """A TypedDict as a model. Before Python 3.12, pydantic cannot use `typing.TypedDict` itself."""
    fields: dict[str, Any] = {
        name: (kind, ...) for name, kind in (get_type_hints(shape) | nested).items()
    }
    return create_model(shape.__name__, **fields)


LoopCall: Any = _model_of(gauge.LoopCall)
Loop: Any = _model_of(gauge.Loop, calls=list[LoopCall])
Gauge: Any = _model_of(gauge.Gauge, loop=Loop | None)


class Entry(BaseModel):
    run: Run
    gauge: Gauge


class Step(BaseModel):
    id: str
    at: str
    context_tokens: int
    output_tokens: int
    ledger: Ledger


class ToolCall(BaseModel):
    id: str
    name: str
    label: str
    at: str
    duration_ms: int | None
    tokens: int
    result_tokens: int
    failed: bool
    handle: str
    result_handle: str | None
    script_id: str | None


class Item(BaseModel):
    handle: str | None
    kind: str
    tool: str | None
    label: str
    tokens: int


class ItemGroup(Item):
    count: int


class Loss(BaseModel):
    kind: str
    text: str
    handle: str
    given_back: bool = False


class Compaction(BaseModel):
    at: str
    trigger: str | None
    after_requests: int
    tokens_before: int
    tokens_after: int | None
    size_note: str | None = None
    encrypted: bool
    summary_handle: str | None
    handoff_handle: str | None = None
    lost: list[Loss]
    note: str | None


class Drop(BaseModel):
    after_requests: int
    tokens: int
    cause: str


class Handoff(BaseModel):
    run_id: str
    text: str


class Pin(BaseModel):
    id: str
    scope: Literal["run", "project"]
    run_id: str | None
    project: str | None
    at: str
    text: str


class NewPin(Internal):
    scope: Literal["run", "project"]
    text: str


class PinBoard(Internal):
    pins: list[Pin]
    obstacle: str | None
    caution: str | None


class Advice(BaseModel):
    kind: str
    item: str
    tokens: int
    finding: str
    action: str
    handle: str | None
    request: int | None = None


class EarlierStartup(BaseModel):
    tokens: int
    runs: int
    until: str


class Jump(BaseModel):
    at: str
    tokens: int
    measured: bool
    items: list[ItemGroup]


class CostParts(BaseModel):
    input: float
    cache_write: float
    cache_read: float
    output: float


class Spent(BaseModel):
    input_tokens: int
    output_tokens: int
    cache_creation_tokens: int
    cache_read_tokens: int
    total_tokens: int
    requests: int
    cost_usd: float
    cost_parts: CostParts
    unpriced_models: list[str]
    unfinished_output_runs: int


class RunCost(BaseModel):
    own: Spent
    subagents: Spent | None
    total: Spent
    left_out: list[str]


class Rebuild(BaseModel):
    at: str
    after_requests: int
    tokens: int
    cost_usd: float | None
    cause: str
    pause_ms: int


class Cache(BaseModel):
    lifetime_ms: int | None
    rebuilds: list[Rebuild]


class DearItem(ItemGroup):
    requests: int
    cost_usd: float


class InputCost(BaseModel):
    cost_usd: float
    by_component: dict[str, float]
    dearest: list[DearItem]
    others_usd: float


class WindowItem(Item):
    cost_usd: float | None


class Detail(Entry):
    startup_tokens: int | None
    startup_parts: dict[str, int]
    startup_before: EarlierStartup | None
    saved_tokens: int
    requests: list[Step]
    tool_calls: list[ToolCall]
    ledger: Ledger
    largest: list[ItemGroup]
    largest_pending: list[ItemGroup]
    latest_jump: Jump | None
    drops: list[Drop]
    cost: RunCost
    cache: Cache
    input_cost: InputCost | None
    compactions: list[Compaction]
    loops: list[Loop]
    advice: list[Advice]
    children: list[Entry]
    problems: list[str]


class Contents(BaseModel):
    request_id: str | None
    used: int
    measured: bool
    ledger: Ledger
    items: list[WindowItem]


class ItemText(BaseModel):
    handle: str
    text: str | None
    total_chars: int
    next_offset: int | None


class Alert(BaseModel):
    id: int
    run_id: str
    kind: Literal["warning", "critical", "overflow", "loop", "cache"]
    at: str
    used: int
    limit: int
    title: str
    text: str
    is_current: bool
    subject: str
    headline: str


class UsageRow(Spent):
    """Has the one of these fields that `by` names. A project and a run also have their names."""

    day: str = ""
    model: str = ""
    project: str = ""
    client: str = ""
    run: str = ""
    user: str = ""
    project_name: str = ""
    title: str | None = None
    branch: str | None = None
    worktree: str | None = None
    place: str = ""
    parent_id: str | None = None
    with_subagents: FamilyCost | None = None


class Usage(BaseModel):
    by: str
    rows: list[UsageRow]
    totals: Spent
    left_out: list[str]


class Side(BaseModel):
    run: Run
    startup_tokens: int | None
    peak_tokens: int
    tokens: int
    cost_usd: float
    unpriced_models: list[str]
    requests: int
    tool_calls: int
    reread_tokens: int | None
    compactions: int
    loops: int
    growth: list[int]


class ToolChange(BaseModel):
    name: str
    tokens_a: int
    tokens_b: int
    calls_a: int
    calls_b: int
    only_in: Literal["a", "b"] | None


class Range(BaseModel):
    low: float
    median: float
    high: float


class Spread(BaseModel):
    a: Range
    b: Range
    is_clear: bool


class Diff(BaseModel):
    a: Side
    b: Side
    tools: list[ToolChange]
    new_loops: list[str]
    resolved_loops: list[str]
    token_change: int
    token_change_percent: float | None
    winner: Literal["a", "b", "tie"]
    summary: str
    cheaper: Literal["a", "b", "tie"] | None
    cost_change_usd: float | None
    cost_reasons: dict[str, float] | None
    cost_summary: str
    left_out: list[str]
    runs_a: int
    runs_b: int
    spread: dict[str, Spread]
    caution: str


class ToolCost(BaseModel):
    name: str
    definition_tokens: int | None
    loading: Literal["at_once", "on_demand", "mixed"]
    loading_is_assumed: bool
    startup_tokens: int
    calls: int
    failed_calls: int
    saved_tokens: int
    typical_result_tokens: int | None


class ServerCost(ToolCost):
    client: str
    client_title: str
    tools: list[ToolCost]


class PasteText(BaseModel):
    where: str
    text: str


class ToolAdvice(BaseModel):
    client: str
    server: str
    tools: list[str]
    is_whole_server: bool
    tokens: int
    finding: str
    action: str
    paste: PasteText | None


class ClientCost(BaseModel):
    client: str
    client_title: str
    days: int
    startup_tokens: int


class ToolCosts(BaseModel):
    days: int
    clients: list[ClientCost]
    servers: list[ServerCost]
    advice: list[ToolAdvice]
    saved_tokens: int
    problems: list[str]


class Setting(BaseModel):
    value: Any
    source: str
    help: str


class Settings(BaseModel):
    path: str
    settings: dict[str, Setting]


class Delivery(BaseModel):
    channel: str
    name: str
    error: str | None


class Choices(BaseModel):
    projects: list[str]
    project_names: dict[str, str]
    clients: list[str]
    users: list[str]
    hosts: list[str]


class Happening(BaseModel):
    id: str
    kind: Literal["run_started", "prompt", "tool_call", "compaction", "run_ended"]
    at: str
    run_id: str
    handle: str | None
    tool: str | None
    label: str | None
    tokens: int | None
    failed: bool


class Progress(BaseModel):
    stage: str
    percent: int


class Folder(BaseModel):
    client: str
    path: str
    exists: bool


class Account(BaseModel):
    name: str
    admin: bool


class Outlook(Internal):
    needs_attention: bool
    countdown: str
    countdown_notes: list[str]
    forecasts: list[str]
    no_answer: str | None


class Overview(BaseModel):
    runs: list[Entry]
    outlooks: dict[str, Outlook]  # by run id
    plan_limits: list[PlanLimit]
    trends: dict[str, list[int]]
    alerts: list[Alert]
    events: list[Happening]
    run_count: int
    change: int
    progress: Progress | None
    troubles: list[str]
    folders: list[Folder]
    client_titles: dict[str, str]
    warning_percent: float
    critical_percent: float
    team_user: str | None
    account: Account | None
    demo: bool


class RunEvidence(RunNames):
    run_id: str
    started_at: str
    cost_usd: float


class ReviewFinding(BaseModel):
    kind: str
    title: str
    client: str
    client_title: str
    project: str | None
    project_name: str | None
    tokens: int
    cost_usd: float
    is_estimate: bool
    finding: str
    details: list[str]
    action: str
    paste: PasteText | None
    runs: list[str]
    evidence: list[RunEvidence]


class ModelCost(BaseModel):
    model: str
    cost_usd: float


class DearRun(BaseModel):
    run_id: str
    title: str | None
    place: str
    cost_usd: float
    has_subagents: bool


class Review(BaseModel):
    cost_usd: float
    cost_parts: CostParts
    unpriced_models: list[str]
    unfinished_output_runs: int
    run_count: int
    models: list[ModelCost]
    dearest_runs: list[DearRun]
    unexplained_rebuilds_usd: float
    findings_cost_usd: float
    findings: list[ReviewFinding]


class Caption(RunNames):
    run_id: str
    prompt: str | None


class Hit(BaseModel):
    handle: str
    run_id: str
    kind: str
    at: str
    score: float
    text: str


class Failure(BaseModel):
    error: str
