"""The provider's prompt cache as a run's usage shows it: what it holds, and when it was rebuilt."""

from collections.abc import Callable
from typing import NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, Item, Json, Removal, Request, Rewind, Round
from ctxwatch.core.prices import cost_of_round

# Where usage shows no lifetime, a miss after a longer pause is put down to the pause.
_USUAL_LIFETIME_MS = 600_000
# Caches work in blocks and lag a little, so a smaller miss is routine.
_MIN_TOKENS = 2_000
_MIN_SHARE = 0.05
_STATED_CAUSES = {
    "model_changed": "model",
    "tools_changed": "tools",
    "system_changed": "instructions",
}

RatesFor = Callable[[str], list[Json]]


class Rebuild(NamedTuple):
    """A request paid in full for tokens that the cache had held."""

    request: Request
    tokens: int
    cause: str  # "model", "idle", "tools", "instructions", "cleared", "rewind" or "unknown"
    pause_ms: int  # since the request before

    @property
    def at(self) -> int:
        return self.request.at

    def cost(self, rates_for: RatesFor) -> float | None:
        """The dollars paid beyond a hit. None if the model has no price."""
        paid = self.request.rounds()[0]
        rates = rates_for(paid.model) if paid.model else []
        missed, hit = (cost_of_round(r, self.at, rates) for r in (paid, as_hit(paid, self.tokens)))
        return missed.total - hit.total if missed and hit else None


class PromptCache:
    """Follows one run's cache, event by event. Its attributes are plain JSON, to checkpoint."""

    def __init__(self) -> None:
        self.tokens = 0  # what the next request could read from the cache
        self.used_at = 0  # the latest request, from which the lifetime runs
        self.lifetime_ms: int | None = None  # shown by the latest write, where writes are billed
        self.model: str | None = None
        self.request_id: str | None = None
        self.has_hit = False
        self.change = ""  # what altered the prompt's cached part since the latest request

    def feed(self, event: Event) -> Rebuild | None:
        """Returns each rebuild once, with the first event of the request that made it."""
        if type(event) is Request:
            return None if event.inherited else self._measure(event)
        if type(event) in (Compaction, ev.Unmetered):
            self.tokens = 0
        elif type(event) is Item and event.kind == ev.TOOL_DEFINITIONS:
            self.change = "tools"
        elif type(event) is Item and event.kind == ev.SYSTEM_PROMPT and self.change != "tools":
            self.change = "instructions"
        elif type(event) is Removal:
            self.change = self.change or "cleared"
        elif type(event) is Rewind:
            self.change = self.change or "rewind"
        return None

    def _measure(self, request: Request) -> Rebuild | None:
        if request.id == self.request_id:
            return None
        read, written = request.cache_read_tokens, request.cache_creation_tokens
        self.has_hit = self.has_hit or read > 0
        # Anthropic caches only what it bills as a write. Others cache the whole prompt unasked.
        bills_writes = written or self.lifetime_ms or "claude" in (request.model or "")
        cacheable = min(request.context_tokens, read + written + request.input_tokens)
        if bills_writes:
            cacheable = min(cacheable, read + written)
        missed = min(self.tokens, cacheable) - read
        rebuild = None
        # A provider that has shown neither a write nor a hit may have no cache at all.
        if (written or self.has_hit) and missed >= max(_MIN_TOKENS, _MIN_SHARE * self.tokens):
            pause_ms = max(0, request.at - self.used_at)
            rebuild = Rebuild(request, missed, self._cause(request, pause_ms), pause_ms)
        self.lifetime_ms = request.cache_lifetime_ms or self.lifetime_ms
        self.tokens = 0 if request.estimated else cacheable
        self.used_at, self.request_id, self.change = request.at, request.id, ""
        self.model = request.model or self.model
        return rebuild

    def _cause(self, request: Request, pause_ms: int) -> str:
        if request.model and self.model and request.model != self.model:
            return "model"
        if pause_ms > (self.lifetime_ms or _USUAL_LIFETIME_MS):
            return "idle"
        return _STATED_CAUSES.get(request.cache_miss) or self.change or "unknown"


def as_hit(paid: Round, tokens: int) -> Round:
    """The same round, had it read `tokens` more from the cache."""
    written = paid.cache_creation_tokens
    unwritten = min(tokens, written)
    long_lived = paid.cache_creation_1h_tokens
    return paid._replace(
        cache_read_tokens=paid.cache_read_tokens + tokens,
        cache_creation_tokens=written - unwritten,
        cache_creation_1h_tokens=max(0, long_lived - unwritten),  # those come first in a prompt
        input_tokens=paid.input_tokens - (tokens - unwritten),
    )
