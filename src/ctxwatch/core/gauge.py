"""The gauge as every surface gives it. The HTTP API's schema is made from these types."""

from typing import Literal, TypedDict

Status = Literal["ok", "warning", "critical", "overflow"]


class LoopCall(TypedDict):
    id: str
    handle: str
    name: str
    label: str
    at: str


class Loop(TypedDict):
    id: str
    rule: str
    summary: str  # what it repeats and how often, in words that follow the call's name
    tool: str
    label: str
    failed: bool
    count: int
    tokens: int
    started_at: str
    ended_at: str
    calls: list[LoopCall]


class AwaitedCall(TypedDict):
    tool: str
    label: str
    since: str
    minutes: int


class CacheClock(TypedDict):
    expires_at: str
    lifetime_s: int
    tokens: int
    warm_cost_usd: float | None
    cold_cost_usd: float | None


class Gauge(TypedDict):
    used: int
    measured: bool
    pending: int
    model_window: int
    window: int
    window_source: str
    window_is_guess: bool
    percent: float
    compacts_at: int | None
    compacts_at_source: str
    limit_is_guess: bool
    tokens_left: int
    requests_left: list[int] | None
    next_turn_fits: float | None
    status: Status
    note: str | None
    loop: Loop | None
