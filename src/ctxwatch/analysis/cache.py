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
# The tools with which an agent loads the definitions of further tools.
_TOOL_SEARCHES = ("ToolSearch", "tool_search")
# If such a call takes minutes, it was waiting for the user.
_INSTANT_ACTIONS = (ev.READ, ev.EDIT, ev.SEARCH, ev.PLAN)
PAUSES = ("idle", "slow_tool")  # the causes in which the cache expired

RatesFor = Callable[[str], list[Json]]


class Rebuild(NamedTuple):
    """A request paid in full for tokens that the cache had held."""

    request: Request
    tokens: int
    cause: str  # docs/cost.md lists them
    pause_ms: int  # since the request before

    @property
    def at(self) -> int:
        return self.request.at

    def cost(self, rates_for: RatesFor) -> float | None:
        return cost_of_miss(self.request, self.tokens, rates_for)


class PromptCache:
    """Follows one run's cache, event by event. Its attributes are plain JSON, to checkpoint."""

    def __init__(self) -> None:
        self.tokens = 0  # what the next request could read from the cache
        self.missed = 0  # what the latest request sent again, and did not read from the cache
        self.used_at = 0  # the latest request, from which the lifetime runs
        self.lifetime_ms: int | None = None  # shown by the latest write, where writes are billed
        self.model: str | None = None
        self.request_id: str | None = None
        self.sent = 0  # by the latest request, cached or not
        self.has_hit = False
        # Since the latest request:
        self.change = ""  # what altered the prompt's cached part
        self.has_searched_tools = False
        self.may_be_slow = False  # the agent made a call that can take long
        self.result_at = 0  # when that was answered; 0 if the user has spoken after it

    def feed(self, event: Event) -> Rebuild | None:
        """Returns each rebuild once, with the first event of the request that made it."""
        if type(event) is Item:
            self._note(event)
        elif type(event) is Request:
            return None if event.inherited else self._measure(event)
        elif type(event) in (Compaction, ev.Unmetered):
            self.tokens = self.sent = 0
        elif type(event) is Removal:
            self.change = self.change or "cleared"
        elif type(event) is Rewind:
            self.change = self.change or "rewind"
        return None

    def _note(self, item: Item) -> None:
        if item.kind == ev.TOOL_DEFINITIONS:
            self.change = "tools"
        elif item.kind == ev.SYSTEM_PROMPT and self.change != "tools":
            self.change = "instructions"
        elif item.kind == ev.TOOL_INPUTS:
            self.has_searched_tools |= item.tool in _TOOL_SEARCHES
            self.may_be_slow |= item.action not in _INSTANT_ACTIONS and item.trait != ev.ASKS
        elif item.kind == ev.TOOL_RESULTS and self.may_be_slow:
            self.result_at = item.at
        elif item.kind == ev.USER:
            self.result_at = 0

    def _measure(self, request: Request) -> Rebuild | None:
        if request.id == self.request_id:
            return None
        read, written = request.cache_read_tokens, request.cache_creation_tokens
        self.has_hit = self.has_hit or read > 0
        prompt = min(request.context_tokens, read + written + request.input_tokens)
        # Anthropic caches only what it bills as a write. Others cache the whole prompt unasked.
        bills_writes = written or self.lifetime_ms or "claude" in (request.model or "")
        cacheable = min(prompt, read + written) if bills_writes else prompt
        # With neither a write nor a hit, caching may be off: all is missed, and nothing rebuilt.
        has_cache = written or self.has_hit
        missed = min(self.tokens, cacheable) - read if has_cache else min(self.sent, prompt)
        self.missed = missed if missed >= max(_MIN_TOKENS, _MIN_SHARE * self.tokens) else 0
        rebuild = None
        if has_cache and self.missed:
            pause_ms = max(0, request.at - self.used_at)
            rebuild = Rebuild(request, missed, self._cause(request, pause_ms), pause_ms)
        self.lifetime_ms = request.cache_lifetime_ms or self.lifetime_ms
        self.tokens, self.sent = (0, 0) if request.estimated else (cacheable, prompt)
        self.used_at, self.request_id = request.at, request.id
        self.change, self.result_at = "", 0
        self.has_searched_tools = self.may_be_slow = False
        self.model = request.model or self.model
        return rebuild

    def _cause(self, request: Request, pause_ms: int) -> str:
        if request.model and self.model and request.model != self.model:
            return "model"
        if pause_ms > (self.lifetime_ms or _USUAL_LIFETIME_MS):
            waited_for_tool_ms = self.result_at - self.used_at
            return "slow_tool" if 2 * waited_for_tool_ms > pause_ms else "idle"
        cause = _STATED_CAUSES.get(request.cache_miss) or self.change or "unknown"
        return "tool_search" if cause == "tools" and self.has_searched_tools else cause


def cost_of_miss(request: Request, tokens: int, rates_for: RatesFor) -> float | None:
    """How much less it would have cost, had it read `tokens` more from the cache.

    None if the model has no price.
    """
    billed = request.rounds()[0]
    rates = rates_for(billed.model) if billed.model else []
    missed, hit = (cost_of_round(r, request.at, rates) for r in (billed, as_hit(billed, tokens)))
    return missed.total - hit.total if missed and hit else None


def as_hit(billed: Round, tokens: int) -> Round:
    """The same round, had it read `tokens` more from the cache."""
    written = billed.cache_creation_tokens
    unwritten = min(tokens, written)
    long_lived = billed.cache_creation_1h_tokens
    return billed._replace(
        cache_read_tokens=billed.cache_read_tokens + tokens,
        cache_creation_tokens=written - unwritten,
        cache_creation_1h_tokens=max(0, long_lived - unwritten),  # those come first in a prompt
        input_tokens=billed.input_tokens - (tokens - unwritten),
    )
