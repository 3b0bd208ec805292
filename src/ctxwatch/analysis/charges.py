"""Divides a run's cost among the things that a user could change. No cent goes to two of them.

Of each request, a cache rebuild takes what was paid beyond a hit. A loop takes all the rest of
its requests. Otherwise the rest of the input goes to the tokens in the window, each of which
belongs to at most one account. It needs no text.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ctxwatch.analysis import subjects
from ctxwatch.analysis.cache import PromptCache, RatesFor, Rebuild, as_hit
from ctxwatch.analysis.item_costs import token_prices
from ctxwatch.analysis.ledger import Entry, Ledger
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.tracker import USUAL_STARTUP_TOKENS
from ctxwatch.core import events as ev
from ctxwatch.core.events import LONG_LIFETIME_MS, Compaction, Event, Item, Request, Round, Run
from ctxwatch.core.prices import Cost, cost_of, cost_of_round

VERSION = 1  # raise it when the same events give other charges, so that saved ones are made anew

# The kinds of charge, each with what its subject is. `subjects.py` has those of large results.
CACHE = "cache"  # the rebuild's cause, or SHORT_PAUSE
LOOP = "loop"  # the call that was repeated
DEFINITION = "definition"  # the tool
INSTRUCTION = "instruction"  # the item's label
STARTUP = "startup"  # none: the start-up load without the two kinds above
HISTORY = "history"  # none: what compacting between prompts would have saved
SHORT_PAUSE = "short_pause"  # idle, but a cache of an hour would have lasted

LARGE_TOKENS = 2_000
# The compaction that HISTORY is measured against: when it is worth it, and what it writes.
_DROPPED_TOKENS, _KEPT_TOKENS, _SUMMARY_TOKENS = 60_000, 20_000, 4_000

Key = tuple[str, str]  # a kind and a subject


class Charge(NamedTuple):
    kind: str
    subject: str
    times: int  # rebuilds, requests in a loop, items, or compactions
    tokens: int  # of them all together, each counted once
    cost: float


class Breakdown(NamedTuple):
    charges: list[Charge]
    span: list[int]  # the times of the first and the last request; empty with none
    requests: int
    startup_load: int | None
    called: list[str]  # tools
    short_writes_cost: float  # of the five-minute cache writes that an hour's cache would make too


class _Account:
    __slots__ = ("cost", "held", "since", "times", "tokens")

    def __init__(self) -> None:
        self.times = self.tokens = 0
        self.held = 0  # its tokens in the window now
        self.since = self.cost = 0.0  # the meter's reading up to which `cost` is settled


def breakdown_of(
    run: Run,
    events: Iterable[Event],
    billed: Iterable[Request],
    evidence: Evidence,
    rates_for: RatesFor,
    may_loop: bool = True,
) -> Breakdown:
    """Only the requests in `billed` are charged, with the counts that they have there."""
    books = _Books(Monitor(run, evidence), may_loop, rates_for, {each.id: each for each in billed})
    for event in events:
        books.feed(event)
    return books.close()


class _Books:
    def __init__(
        self, monitor: Monitor, may_loop: bool, rates_for: RatesFor, unpaid: dict[str, Request]
    ) -> None:
        self._monitor = monitor
        self._track = monitor.feed if may_loop else monitor.tracker.feed  # which is much faster
        self._ledger = Ledger(monitor.tracker, monitor.run.client)
        self._cache = PromptCache()
        self._rates_for, self._unpaid = rates_for, unpaid
        self._times = [request.at for request in unpaid.values()]
        self._accounts: defaultdict[Key, _Account] = defaultdict(_Account)
        self._meter = 0.0  # what one token would have cost, had every request so far carried it
        self._held = 0  # by all accounts
        self._keys: dict[Entry, Key] = {}
        self._calls: dict[str, Item] = {}
        self._called: set[str] = set()
        self._context = 0  # of the latest request
        self._is_new_turn = False
        self._loop_seen: tuple[str, int] | None = None
        self._short_writes_cost = 0.0

    def feed(self, event: Event) -> None:
        rebuild = self._cache.feed(event)
        if type(event) is Item:
            self._add(event)
            self._track(event)
            return
        is_new = type(event) is Request and event.id != self._monitor.tracker.request_id
        loop = self._new_repeat() if is_new else None
        self._ledger.feed(event)
        self._track(event)
        if type(event) is Request and is_new:
            self._step(event, rebuild, loop)
        elif type(event) is Compaction:
            self._hold((HISTORY, ""), 0)

    def close(self) -> Breakdown:
        charges = []
        for key, account in self._accounts.items():
            self._hold(key, 0)
            if account.cost > 0:
                charges.append(Charge(*key, account.times, account.tokens, account.cost))
        times, load = self._times, self._monitor.tracker.startup_load
        span = [min(times), max(times)] if times else []
        called = sorted(self._called)
        return Breakdown(charges, span, len(times), load, called, self._short_writes_cost)

    def _add(self, item: Item) -> None:
        entry, key = self._ledger.add(item), None
        if item.kind == ev.TOOL_INPUTS:
            self._calls[item.call_id] = item
            self._called.add(item.tool)
        elif item.kind == ev.TOOL_RESULTS:
            call = self._calls.pop(item.call_id, None)
            self._called.update(inner.tool for inner in item.inner_calls)
            if call and self._ledger.tokens_of(entry) >= LARGE_TOKENS:
                key = subjects.subject_of(call, item)
        elif item.kind == ev.TOOL_DEFINITIONS and item.tool and not item.unsized:
            key = DEFINITION, item.tool
        elif item.kind == ev.INSTRUCTIONS and self._ledger.tokens_of(entry) >= LARGE_TOKENS:
            key = INSTRUCTION, item.label
        elif item.kind == ev.USER and not item.action and not item.inherited:
            self._is_new_turn = True
        if key:
            self._keys[entry] = key

    def _new_repeat(self) -> str | None:
        """The loop's call, if a loop has begun or grown since the request before."""
        if not (episode := self._monitor.loops.current):
            return None
        before, self._loop_seen = self._loop_seen, (episode["id"], episode["count"])
        call = f"{episode['tool']} {episode['label']}".strip() or episode["rule"].replace("-", " ")
        return call if before != self._loop_seen else None

    def _step(self, request: Request, rebuild: Rebuild | None, loop: str | None) -> None:
        new, entering = self._take_changes()
        if (fall := self._context - request.context_tokens) > 0:
            self._hold((HISTORY, ""), max(0, self._accounts[HISTORY, ""].held - fall))
        if (STARTUP, "") not in self._accounts:
            rest = (self._monitor.tracker.startup_load or 0) - sum(n for _, n in entering)
            entering.append(((STARTUP, ""), max(0, min(rest, new - sum(n for _, n in entering)))))
        self._context, price = request.context_tokens, 0.0
        old = max(self._context - new, self._held)
        if paid := self._unpaid.pop(request.id, None):
            price = self._pay(paid, rebuild, loop, new, old)
        for key, tokens in entering:
            self._hold(key, self._accounts[key].held + tokens)
            self._accounts[key].cost += tokens * price
            if paid or key[0] not in subjects.KINDS:  # a result counts where it was returned
                self._book(key, tokens, 0)
        if self._is_new_turn and paid:
            self._compact_in_theory(paid, old)
        self._is_new_turn = False

    def _take_changes(self) -> tuple[int, list[tuple[Key, int]]]:
        """Release what left the window. Returns the tokens that entered, and the accounts' part."""
        changes: dict[Entry, int] = {}
        for entry, tokens in self._ledger.changes:
            changes[entry] = changes.get(entry, 0) + tokens
        self._ledger.changes.clear()
        new, entering = 0, []
        for entry, tokens in changes.items():
            new += max(0, tokens)
            if (key := self._keys.get(entry)) and tokens > 0:
                entering.append((key, tokens))
            elif key:
                self._hold(key, self._accounts[key].held + tokens)
        return new, entering

    def _pay(
        self, paid: Request, rebuild: Rebuild | None, loop: str | None, new: int, old: int
    ) -> float:
        """Advances the meter. Returns the price of a token that entered with this request."""
        is_short = bool(rebuild and rebuild.cause == "idle" and rebuild.pause_ms < LONG_LIFETIME_MS)
        rest = paid
        if rebuild and (extra := rebuild._replace(request=paid).cost(self._rates_for)):
            self._book((CACHE, SHORT_PAUSE if is_short else rebuild.cause), rebuild.tokens, extra)
            rest = paid._replace(**as_hit(paid.rounds()[0], rebuild.tokens)._asdict())
        if paid.cache_creation_tokens and not paid.cache_creation_1h_tokens:
            cost = self._cost(paid, (rest if is_short else paid).rounds()[0])
            self._short_writes_cost += cost.cache_write if cost else 0
        if loop is not None and (cost := cost_of(rest, self._rates_for)):
            self._book((LOOP, loop), paid.context_tokens + paid.output_tokens, cost.total)
            return 0.0
        new_price, old_price = token_prices(rest, new, old, self._rates_for) or (0.0, 0.0)
        self._meter += old_price
        return new_price

    def _compact_in_theory(self, paid: Request, carried: int) -> None:
        """Hold what a compaction before this prompt would have dropped, and book its price."""
        unknown_startup = 0 if self._monitor.tracker.startup_load else USUAL_STARTUP_TOKENS
        dropped = carried - self._held - unknown_startup - _KEPT_TOKENS
        if dropped < _DROPPED_TOKENS:
            return
        billed = Round(paid.model, carried, _SUMMARY_TOKENS, 0, _KEPT_TOKENS, carried, 0, paid.tier)
        if cost := self._cost(paid, billed):
            self._hold((HISTORY, ""), self._accounts[HISTORY, ""].held + dropped)
            self._book((HISTORY, ""), dropped, -cost.total)

    def _hold(self, key: Key, tokens: int) -> None:
        account = self._accounts[key]
        account.cost += account.held * (self._meter - account.since)
        self._held += tokens - account.held
        account.held, account.since = tokens, self._meter

    def _book(self, key: Key, tokens: int, cost: float) -> None:
        account = self._accounts[key]
        account.times += 1
        account.tokens += tokens
        account.cost += cost

    def _cost(self, request: Request, billed: Round) -> Cost | None:
        rates = self._rates_for(request.model) if request.model else []
        return cost_of_round(billed, request.at, rates)
