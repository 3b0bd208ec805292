"""A run's own requests, each with the ledger that it carried."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ctxwatch.core.events import Request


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

    def paid(self) -> Iterator[Request]:
        """The steps, and the requests that wrote summaries."""
        return chain((step.request for step in self), self._summarising.values())

    def add(self, request: Request, ledger: Callable[[], Sequence[int]]) -> None:
        """A known request keeps its place and its ledger: only its counts have grown."""
        if request.id in self._summarising:
            self._summarising[request.id] = request
        else:
            known = self._steps.get(request.id)
            self._steps[request.id] = Step(request, known.ledger if known else ledger())

    def withdraw(self, request_id: str | None) -> Request | None:
        """If that is the last request, it wrote a summary, and was no step."""
        if request_id is None or request_id != next(reversed(self._steps), None):
            return None
        request = self._steps.pop(request_id).request
        self._summarising[request.id] = request
        return request
