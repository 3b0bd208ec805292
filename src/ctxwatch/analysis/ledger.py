"""What fills the window: the provider's exact growth, shared among the items that caused it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from ctxwatch.analysis.tracker import (
    MAX_REPORTED_STARTUP_TOKENS,
    MAX_STARTUP_TOKENS,
    USUAL_STARTUP_TOKENS,
    Tracker,
)
from ctxwatch.clients import client_named
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, Item, Removal, Request, Rewind
from ctxwatch.formats.reader import cut_label

# Items are given at most this multiple of their estimates. Further growth is unattributed.
_MAX_OVER_ESTIMATE = 1.5
_SLACK_TOKENS = 100
# After a compaction, clients send recently read files again, and older ones do not log it.
_MAX_RESTORED_TOKENS = 50_000
_SHORT_WINDOW = 500
UNITEMISED_STARTUP = "not itemised by the client"
_EARLIER_CONVERSATION = "earlier conversation"  # of a transcript that starts midway
_STARTUP_KINDS = ev.PREAMBLE | {ev.STARTUP}
# Why an entry is out of the window. The last is inferred from a drop that has no logged cause.
COMPACTED, REMOVED, REWOUND, DROPPED = "compacted", "removed", "rewound", "dropped"


class Entry:
    """An item, or a share of the window that no item explains."""

    __slots__ = ("entered", "item", "kind", "label", "left", "request", "tokens", "tool")

    def __init__(self, kind: str, label: str, tokens: int = 0, item: Item | None = None) -> None:
        self.kind = kind
        self.label = label
        self.item = item
        self.tool = item.tool if item else ""
        self.tokens = tokens  # now
        self.entered: int | None = None  # its tokens when a request first carried it
        self.request: str | None = None  # the id of the request before it
        self.left = ""  # why it left the window, where the transcript tells

    @property
    def absence(self) -> str:
        """Why it is out of the window, or "" while it is in."""
        return self.left or (DROPPED if self.entered and not self.tokens else "")


class Ledger:
    """Attributes the window's tokens to entries. It must get each event before the tracker."""

    def __init__(self, tracker: Tracker, client: str) -> None:
        self._cleared_kinds = (ev.UNATTRIBUTED, *client_named(client).silently_clears)
        self._tracker = tracker
        self._window: list[Entry] = []  # what the latest request carried
        self._added: list[Entry] = []
        self._removed: set[Entry] = set()  # removed, but still counted in the latest request
        self._deferred_drop = 0  # a small decrease, not yet subtracted from the entries
        self._fresh = True  # no request since the start or the last compaction
        self._startup: Entry | None = None
        self.totals = dict.fromkeys(ev.COMPONENTS, 0)
        self.changes: list[tuple[Entry, int]] = []  # every gain and loss of tokens, in order

    def add(self, item: Item) -> Entry:
        is_known_by_text = not item.label and not item.call_id
        label = cut_label(item.text or "") if is_known_by_text else item.label
        entry = Entry(item.kind, label, item=item._replace(text=None) if item.text else item)
        entry.request = self._tracker.request_id
        self._added.append(entry)
        return entry

    def feed(self, event: Event) -> None:
        if type(event) is Request:
            self._measure(event)
        elif type(event) is Compaction:
            self._compact(event)
        elif type(event) is Removal:
            records, calls = set(event.records), set(event.results_of)
            self._retain(lambda entry: not _is_among(entry.item, records, calls), REMOVED)
        elif type(event) is Rewind:
            entries = self._window + self._added
            earlier = set(takewhile(lambda e: not e.item or e.item.record != event.record, entries))
            self._retain(lambda entry: entry in earlier or entry.kind in _STARTUP_KINDS, REWOUND)

    def tokens_of(self, entry: Entry) -> int:
        """What an item added, or will add once it is sent."""
        return self._estimate(entry) if entry.entered is None else entry.entered

    def contents(self) -> list[tuple[Entry, int]]:
        """The window now, in order. The tokens add up to the gauge's `used`."""
        left = self._after_drop(
            self._window, [entry.tokens for entry in self._window], self._deferred_drop
        )
        shares = list(zip(self._window, left, strict=True))
        if not self._tracker.measured:
            shares = [(entry, tokens) for entry, tokens in shares if entry not in self._removed]
            shares += [(entry, self._estimate(entry)) for entry in self._added]
            spare = self._tracker.used - sum(tokens for _, tokens in shares)
            if 0 < spare <= len(self._added) // 2:  # a mere rounding error
                largest = max(range(len(shares)), key=lambda place: shares[place][1])
                shares[largest] = (shares[largest][0], shares[largest][1] + spare)
            elif spare > 0:
                kind = ev.STARTUP if self._fresh and not self._startup else ev.UNATTRIBUTED
                shares.append((Entry(kind, "not yet measured"), spare))
            elif spare < 0:
                entries, tokens = [e for e, _ in shares], [t for _, t in shares]
                shares = list(zip(entries, self._after_drop(entries, tokens, -spare), strict=True))
        return [(entry, tokens) for entry, tokens in shares if tokens]

    def by_component(self) -> list[int]:
        """The latest request's tokens, in the order of COMPONENTS, from running totals."""
        totals = list(self.totals.values())
        return share(sum(totals) - self._deferred_drop, totals) if self._deferred_drop else totals

    def unsent(self) -> list[tuple[Entry, int]]:
        """The items that the next request will add, with their estimates."""
        return [(e, self._estimate(e)) for e in self._added] if self._tracker.measured else []

    def _estimate(self, entry: Entry) -> int:
        return self._tracker.scale.of(entry.item) if entry.item else entry.tokens

    def _measure(self, request: Request) -> None:
        sent: list[Entry] = []
        follows_removal = bool(self._removed)
        if request.id != self._tracker.request_id:
            self._evict_removed()
            cut = max(0, len(self._added) - request.late_items)
            sent, self._added = self._added[:cut], self._added[cut:]
            # The provider ran these within this request, so their results are in its count.
            sent += [entry for entry in self._added if _is_providers_result(entry.item)]
            self._added = [entry for entry in self._added if not _is_providers_result(entry.item)]
            for entry in self._added:
                entry.request = request.id
        estimates = [self._estimate(entry) for entry in sent]
        growth = request.context_tokens - sum(self.totals.values()) + self._deferred_drop
        if self._fresh:
            self._begin_stretch(sent, estimates, growth)
        elif growth >= 0:
            self._grow(sent, estimates, growth, is_doubtful=follows_removal)
        else:
            self._enter(sent, estimates)
        self._deferred_drop = sum(self.totals.values()) - request.context_tokens
        # Walking a long window for every small drop would take quadratic time.
        if len(self._window) < _SHORT_WINDOW or 100 * self._deferred_drop > request.context_tokens:
            self._apply_drop(spared=len(sent))

    def _begin_stretch(self, sent: list[Entry], estimates: list[int], growth: int) -> None:
        self._fresh = False
        spare = growth - sum(estimates)
        if self._startup is None:
            self._startup = Entry(ev.STARTUP, UNITEMISED_STARTUP)
            self._window.insert(0, self._startup)
            earlier = spare - USUAL_STARTUP_TOKENS if spare > MAX_REPORTED_STARTUP_TOKENS else 0
            self._add_tokens(self._startup, max(0, spare - earlier))
            self._add_unitemised(ev.UNATTRIBUTED, _EARLIER_CONVERSATION, earlier)
            self._enter(sent, estimates if spare >= 0 else share(max(0, growth), estimates))
        else:
            self._enter(sent, estimates)
            restored = min(spare, _MAX_RESTORED_TOKENS)
            self._add_unitemised(
                ev.STARTUP, "sent anew after the compaction, not itemised", restored
            )
            self._add_unitemised(ev.UNATTRIBUTED, "", spare - restored)
            # Of all these parts, the start-up load is the least certain to be the same as before.
            self._add_tokens(self._startup, -min(self._startup.tokens, max(0, -spare)))

    def _grow(
        self, sent: list[Entry], estimates: list[int], growth: int, *, is_doubtful: bool
    ) -> None:
        """Growth is doubtful after a removal, whose size is an estimate too."""
        visible = sum(e for x, e in zip(sent, estimates, strict=True) if x.kind in ev.MODEL_OUTPUT)
        thinking = next((entry for entry in sent if entry.kind == ev.THINKING), None)
        # Clients log thinking in short or not at all, but the output count includes it.
        unseen = self._tracker.output - (
            visible if thinking else round(visible * _MAX_OVER_ESTIMATE)
        )
        unseen = max(0, min(unseen, growth - sum(estimates)))
        if thinking is None and unseen < _SLACK_TOKENS:
            unseen = 0
        over = 1 if is_doubtful else _MAX_OVER_ESTIMATE
        most = round(sum(estimates) * over) + _SLACK_TOKENS if any(estimates) else 0
        shared = min(growth - unseen, most)
        shares = share(shared, estimates)
        if unsized := [i for i, entry in enumerate(sent) if entry.item and entry.item.unsized]:
            # Items of unknown size share the growth that the others do not explain.
            shared = growth - unseen
            known = [0 if index in unsized else e for index, e in enumerate(estimates)]
            shares = share(min(shared, sum(known)), known)
            rest = share(shared - sum(shares), [1] * len(unsized))
            for index, tokens in zip(unsized, rest, strict=True):
                shares[index] = tokens
        if thinking:
            shares[sent.index(thinking)] += unseen
        else:
            self._add_unitemised(ev.THINKING, "not logged", unseen)
        self._enter(sent, shares)
        self._add_unitemised(ev.UNATTRIBUTED, "", growth - unseen - shared)

    def _apply_drop(self, spared: int = 0) -> None:
        """Subtract the deferred drop from the entries, from the last `spared` only if needed."""
        if not self._deferred_drop:
            return
        entries = self._window
        left = self._after_drop(
            entries, [entry.tokens for entry in entries], self._deferred_drop, spared
        )
        spare = 0
        for entry, remaining in zip(entries, left, strict=True):
            # A client clears a result whole, so one that has lost most of its tokens is gone.
            is_cleared = entry.kind == ev.TOOL_RESULTS and entry.kind in self._cleared_kinds
            gone = remaining if is_cleared and 2 * remaining < entry.tokens else 0
            self._add_tokens(entry, remaining - gone - entry.tokens)
            spare += gone
        self._deferred_drop = 0
        self._add_unitemised(ev.UNATTRIBUTED, "", spare)

    def _after_drop(
        self, entries: list[Entry], tokens: list[int], drop: int, spared: int = 0
    ) -> list[int]:
        """Take an unexplained drop from what the client is known to clear, so the rest stays put.

        Those kinds are used up one entry at a time, the oldest first. What is left of the drop
        is spread over the other entries, then the last `spared`, and last the start-up load.
        """
        left, first_spared = list(tokens), len(entries) - spared
        older = range(first_spared)
        for index in (i for kind in self._cleared_kinds for i in older if entries[i].kind == kind):
            if not drop:
                return left
            taken = min(drop, left[index])
            left[index] -= taken
            drop -= taken
        groups: list[list[int]] = [[], [], []]
        for index, entry in enumerate(entries):
            groups[2 if entry.kind in _STARTUP_KINDS else index >= first_spared].append(index)
        for group in groups:
            weights = [left[index] for index in group]
            if taken := min(drop, sum(weights)):
                for index, remaining in zip(
                    group, share(sum(weights) - taken, weights), strict=True
                ):
                    left[index] = remaining
                drop -= taken
        return left

    def _compact(self, compaction: Compaction) -> None:
        kept = set(compaction.kept_records)

        def stays(entry: Entry) -> bool:
            if entry.item is None:
                return entry is self._startup
            return entry.kind in ev.PREAMBLE or entry.item.record in kept

        self._retain(stays, COMPACTED)
        self._fresh = True
        # It held earlier conversation.
        if self._startup and self._startup.tokens > MAX_STARTUP_TOKENS:
            self._add_tokens(self._startup, USUAL_STARTUP_TOKENS - self._startup.tokens)

    def _retain(self, stays: Callable[[Entry], bool], cause: str) -> None:
        self._apply_drop()
        for entry in self._window + self._added:
            if not stays(entry):
                entry.left = entry.absence or cause
        self._added = [entry for entry in self._added if not entry.left]
        self._removed.update(entry for entry in self._window if entry.left)

    def _evict_removed(self) -> None:
        if self._removed:
            self.changes += [(e, -e.tokens) for e in self._window if e in self._removed]
            self._window = [entry for entry in self._window if entry not in self._removed]
            self._removed = set()
            self.totals = totals_of((entry, entry.tokens) for entry in self._window)

    def _enter(self, entries: list[Entry], shares: list[int]) -> None:
        for entry, tokens in zip(entries, shares, strict=True):
            entry.entered = tokens
            self._add_tokens(entry, tokens)
        self._window += entries

    def _add_unitemised(self, kind: str, label: str, tokens: int) -> None:
        if tokens > 0:
            self._enter([Entry(kind, label)], [tokens])

    def _add_tokens(self, entry: Entry, tokens: int) -> None:
        if tokens:
            self.changes.append((entry, tokens))
        entry.tokens += tokens
        self.totals[entry.kind] += tokens


def _is_providers_result(item: Item | None) -> bool:
    return bool(item and item.unsized and item.kind == ev.TOOL_RESULTS and not item.call_id)


def _is_among(item: Item | None, records: set[str], results_of: set[str]) -> bool:
    if item is None:
        return False
    return item.record in records or (item.kind == ev.TOOL_RESULTS and item.call_id in results_of)


def totals_of(contents: Iterable[tuple[Entry, int]]) -> dict[str, int]:
    totals = dict.fromkeys(ev.COMPONENTS, 0)
    for entry, tokens in contents:
        totals[entry.kind] += tokens
    return totals


def share(total: int, weights: Sequence[int]) -> list[int]:
    """Whole numbers in proportion to the weights, that add up to the total exactly."""
    whole = sum(weights)
    shares, given, weighed = [], 0, 0
    for weight in weights:
        weighed += weight
        due = total * weighed // whole if whole else 0
        shares.append(due - given)
        given = due
    return shares
