"""A run's steps (its own requests, each with its ledger), and the latest large one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ctxwatch.analysis.ledger import Entry, Ledger
from ctxwatch.analysis.tracker import Tracker
from ctxwatch.core import events as ev
from ctxwatch.core.events import Item, Request

JUMP_TOKENS = 8_000
DROP_TOKENS = 1_000


class Step(NamedTuple):
    request: Request
    ledger: Sequence[int]  # in the order of COMPONENTS


class Steps:
    def __init__(self) -> None:
        self._steps: dict[str, Step] = {}  # by request id
        self._summarising: dict[str, Request] = {}

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps.values())

    def billed(self) -> Iterator[Request]:
        """Every billed request: the steps, and the requests that wrote summaries."""
        return chain((step.request for step in self), self._summarising.values())

    def add(self, request: Request, ledger: Callable[[], Sequence[int]]) -> None:
        """Add a request. A known one only updates its counts, and keeps its place and ledger."""
        if request.id in self._summarising:
            self._summarising[request.id] = request
        else:
            known = self._steps.get(request.id)
            self._steps[request.id] = Step(request, known.ledger if known else ledger())

    def withdraw(self, request_id: str | None) -> Request | None:
        """Remove the last step if it has this id: it wrote a summary, and is only billed."""
        if request_id is None or request_id != next(reversed(self._steps), None):
            return None
        request = self._steps.pop(request_id).request
        self._summarising[request.id] = request
        return request


class Drop(NamedTuple):
    """The window shrank between two requests, with no compaction."""

    after_requests: int
    tokens: int
    cause: str  # "rewind", "cleared" where the client logged what it removed, or "unknown"


class Jump(NamedTuple):
    at: int
    tokens: int
    is_measured: bool
    entries: list[Entry]


class Jumps:
    """Finds the latest jump. It must get each request before the ledger and the tracker do."""

    def __init__(self, ledger: Ledger, tracker: Tracker) -> None:
        self._ledger = ledger
        self._tracker = tracker
        self._latest: Jump | None = None

    def latest(self) -> Jump | None:
        """The latest jump. Pending tokens count too, since the gauge already shows them."""
        tracker = self._tracker
        if tracker.pending >= JUMP_TOKENS and (unsent := self._unsent()):
            return Jump(tracker.updated_at, tracker.pending, False, unsent)
        return self._latest

    def measure(self, request: Request) -> None:
        tracker = self._tracker
        is_step = tracker.measured and request.id != tracker.request_id and not request.inherited
        if is_step and (growth := request.context_tokens - tracker.used) >= JUMP_TOKENS:
            logged = self._unsent()
            sent = logged[: max(0, len(logged) - request.late_items)]
            self._latest = Jump(request.at, growth, True, sent)

    def add(self, entry: Entry, item: Item) -> None:
        """Where no request is measured, as behind a proxy, each result is a step."""
        if self._tracker.measured or item.kind != ev.TOOL_RESULTS or item.inherited:
            return
        if (tokens := self._ledger.tokens_of(entry)) >= JUMP_TOKENS:
            self._latest = Jump(item.at, tokens, False, [entry])

    def _unsent(self) -> list[Entry]:
        return [entry for entry, _ in self._ledger.unsent()]
