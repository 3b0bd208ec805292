"""Divides a run's cost among the things that a user could change. No cent goes to two of them.

For each request, in this order:
1. If it rebuilt the cache, the extra cost of that is charged to the rebuild's cause.
2. If it belongs to a loop, all its remaining cost is charged to the loop.
3. Otherwise its remaining input cost is shared among the tokens in the window.

It needs no text.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ctxwatch.analysis import subjects, what_if
from ctxwatch.analysis.cache import PAUSES, PromptCache, RatesFor, Rebuild, as_hit, cost_of_miss
from ctxwatch.analysis.cost_meter import FREE, CostMeter, token_prices
from ctxwatch.analysis.ledger import Entry, Ledger
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.tracker import USUAL_STARTUP_TOKENS
from ctxwatch.core import events as ev
from ctxwatch.core.events import LONG_LIFETIME_MS, Compaction, Event, Item, Request, Run
from ctxwatch.core.prices import cost_of

VERSION = 2  # raise it when the same events give other charges, so that saved ones are made anew

# The kinds of charge. `subjects.py` has those of large results.
CACHE = "cache"  # its subject is the rebuild's cause
LOOP = "loop"  # its subject is the call that was repeated
DEFINITION = "definition"  # its subject is the tool
INSTRUCTION = "instruction"  # its subject is the item's label
STARTUP = "startup"  # the start-up load, without the two kinds above
HISTORY = "history"  # what compacting before a prompt would have saved; its subject is that request

LARGE_TOKENS = 2_000
_LONG_HISTORY_TOKENS = 60_000  # a compaction that would drop less is not considered
_ROUNDING_ERROR = 1e-9

Key = tuple[str, str]  # a kind and a subject
_STARTUP: Key = (STARTUP, "")


class Charge(NamedTuple):
    kind: str
    subject: str
    times: int  # rebuilds, requests in a loop, items, or compactions
    tokens: int  # of them all together, each counted once
    cost: float


class Breakdown(NamedTuple):
    """One run's charges, and the facts that a review needs beside them."""

    charges: list[Charge]
    span: list[int]  # the times of the first and the last request; empty with none
    requests: int
    startup_load: int | None
    called: list[str]  # tools
    cache_lifetime_ms: int | None  # of its latest write to the cache
    hour_cache_saving: float  # had its cache lasted an hour; negative if that would have cost more


def breakdown_of(
    run: Run,
    events: Iterable[Event],
    billed: Iterable[Request],
    evidence: Evidence,
    rates_for: RatesFor,
    may_loop: bool = True,
) -> Breakdown:
    """Only the requests in `billed` are charged, with the counts that they have there."""
    by_id = {request.id: request for request in billed}
    times = [request.at for request in by_id.values()]
    monitor, cache = Monitor(run, evidence), PromptCache()
    track = monitor.feed if may_loop else monitor.tracker.feed  # which is much faster
    window, loops, accounts = _Window(monitor), _Loops(monitor), _Accounts(rates_for)
    for event in events:
        rebuild = cache.feed(event)
        if type(event) is Request and event.id != monitor.tracker.request_id:
            loop = loops.new_repeat()
            window.feed(event)
            track(event)
            accounts.charge(window.step(event), by_id.pop(event.id, None), rebuild, loop)
            continue
        window.feed(event)
        track(event)
        if type(event) is Compaction:
            accounts.drop_history()
    return Breakdown(
        charges=accounts.charges(),
        span=[min(times), max(times)] if times else [],
        requests=len(times),
        startup_load=monitor.tracker.startup_load,
        called=sorted(window.called),
        cache_lifetime_ms=cache.lifetime_ms,
        hour_cache_saving=accounts.hour_cache_saving,
    )


class _Step(NamedTuple):
    """How the window changed from one request to the next."""

    context: int
    growth: int
    new: int  # all tokens that entered
    entering: list[tuple[Key, int]]  # those of them that have an account, item by item
    leaving: list[tuple[Key, int]]
    starts_turn: bool
    startup_load: int | None


class _Window:
    """Follows the ledger, and says which account each item belongs to."""

    def __init__(self, monitor: Monitor) -> None:
        self.called: set[str] = set()
        self._tracker = monitor.tracker
        self._ledger = Ledger(monitor.tracker, monitor.run.client)
        self._keys: dict[Entry, Key] = {}
        self._calls: dict[str, Item] = {}
        self._context: int | None = None  # of the latest request
        self._has_prompt = False  # since that request

    def feed(self, event: Event) -> None:
        if type(event) is not Item:
            self._ledger.feed(event)
            return
        entry = self._ledger.add(event)
        if key := self._key_of(event, entry):
            self._keys[entry] = key
        self._has_prompt |= event.kind == ev.USER and not event.action and not event.inherited

    def step(self, request: Request) -> _Step:
        changes: dict[Entry, int] = {}
        for entry, tokens in self._ledger.changes:
            changes[entry] = changes.get(entry, 0) + tokens
        self._ledger.changes.clear()
        new = sum(tokens for tokens in changes.values() if tokens > 0)
        keyed = [(self._keys[entry], n) for entry, n in changes.items() if entry in self._keys]
        entering = [(key, tokens) for key, tokens in keyed if tokens > 0]
        load = self._tracker.startup_load
        if self._context is None:
            itemised = sum(tokens for _, tokens in entering)
            entering.append((_STARTUP, max(0, min(load or 0, new) - itemised)))
        step = _Step(
            context=request.context_tokens,
            growth=request.context_tokens - (self._context or 0),
            new=new,
            entering=entering,
            leaving=[(key, -tokens) for key, tokens in keyed if tokens < 0],
            starts_turn=self._has_prompt,
            startup_load=load,
        )
        self._context, self._has_prompt = request.context_tokens, False
        return step

    def _key_of(self, item: Item, entry: Entry) -> Key | None:
        if item.kind == ev.TOOL_INPUTS:
            self._calls[item.call_id] = item
            self.called.add(item.tool)
        elif item.kind == ev.TOOL_RESULTS:
            call = self._calls.pop(item.call_id, None)
            self.called.update(inner.tool for inner in item.inner_calls)
            if call and self._ledger.tokens_of(entry) >= LARGE_TOKENS:
                return subjects.subject_of(call, item)
        elif item.kind == ev.TOOL_DEFINITIONS and item.tool and not item.unsized:
            return DEFINITION, item.tool
        elif item.kind == ev.INSTRUCTIONS and self._ledger.tokens_of(entry) >= LARGE_TOKENS:
            return INSTRUCTION, item.label
        return None


class _Loops:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._seen: tuple[str, int] | None = None

    def new_repeat(self) -> str | None:
        """The loop's call, if a loop has begun or grown since the request before."""
        if not (episode := self._monitor.loops.current):
            return None
        before, self._seen = self._seen, (episode["id"], episode["count"])
        call = f"{episode['tool']} {episode['label']}".strip() or episode["rule"].replace("-", " ")
        return call if before != self._seen else None


class _Accounts:
    """What has been charged to each key."""

    def __init__(self, rates_for: RatesFor) -> None:
        self.hour_cache_saving = 0.0
        self._rates_for = rates_for
        self._meter: CostMeter[Key] = CostMeter()
        self._direct: dict[Key, Charge] = {}  # without what the meter adds
        self._histories: list[Key] = []  # those that hold tokens, the oldest first

    def charge(
        self, step: _Step, billed: Request | None, rebuild: Rebuild | None, loop: str | None
    ) -> None:
        """Without `billed`, the request changes the window and costs nothing."""
        for key, tokens in step.leaving:
            self._meter.change(key, -tokens)
        if step.growth < 0:
            self.drop_history(-step.growth)
        old, prices = max(step.context - step.new, self._meter.total_held), FREE
        if billed:
            rest = self._charge_rebuild(billed, rebuild)
            if loop is None:
                prices = token_prices(rest, step.new, old, self._rates_for) or FREE
            else:
                self._charge_loop(rest, loop)
        self._meter.charge(prices, step.entering)
        for key, tokens in step.entering:
            # A result from outside the period still costs, but is not counted as one more.
            is_counted = bool(billed) or key[0] not in subjects.KINDS
            self._add(key, times=int(is_counted), tokens=tokens * is_counted)
        if billed and step.starts_turn:
            self._charge_history(billed, step, old)

    def drop_history(self, tokens: int | None = None) -> None:
        """So many tokens of old history have really left the window, or all of it."""
        left = self._meter.total_held if tokens is None else tokens
        for key in self._histories:
            dropped = min(left, self._meter.held[key])
            self._meter.change(key, -dropped)
            left -= dropped
        self._histories = [key for key in self._histories if self._meter.held[key]]

    def charges(self) -> list[Charge]:
        metered = (
            charge._replace(cost=charge.cost + self._meter.cost_of(key))
            for key, charge in self._direct.items()
        )
        return [charge for charge in metered if charge.cost > _ROUNDING_ERROR]

    def _charge_rebuild(self, billed: Request, rebuild: Rebuild | None) -> Request:
        """Returns the request as it would have been without the rebuild."""
        rest = with_hour_cache = billed
        if rebuild and (extra := cost_of_miss(billed, rebuild.tokens, self._rates_for)):
            self._add((CACHE, rebuild.cause), tokens=rebuild.tokens, cost=extra)
            rest = billed._replace(**as_hit(billed.rounds()[0], rebuild.tokens)._asdict())
            if rebuild.cause in PAUSES and rebuild.pause_ms < LONG_LIFETIME_MS:
                self.hour_cache_saving += extra
                with_hour_cache = rest
        self.hour_cache_saving -= what_if.hour_cache_surcharge(with_hour_cache, self._rates_for)
        return rest

    def _charge_loop(self, request: Request, loop: str) -> None:
        if cost := cost_of(request, self._rates_for):
            tokens = request.context_tokens + request.output_tokens
            self._add((LOOP, loop), tokens=tokens, cost=cost.total)

    def _charge_history(self, billed: Request, step: _Step, old: int) -> None:
        """Open an account for what a compaction before this prompt would have dropped.

        It starts in debt by the price of that compaction, and counts only if it earns that back.
        """
        unknown_startup = 0 if step.startup_load else USUAL_STARTUP_TOKENS
        dropped = old - self._meter.total_held - unknown_startup - what_if.KEPT_TOKENS
        if dropped >= _LONG_HISTORY_TOKENS:
            key = HISTORY, billed.id
            self._histories.append(key)
            self._meter.change(key, dropped)
            price = what_if.compaction_cost(billed, old, self._rates_for)
            self._add(key, tokens=dropped, cost=-price)

    def _add(self, key: Key, *, tokens: int, times: int = 1, cost: float = 0) -> None:
        was = self._direct.get(key) or Charge(*key, times=0, tokens=0, cost=0)
        self._direct[key] = Charge(*key, was.times + times, was.tokens + tokens, was.cost + cost)
