"""A run's own requests, each with the ledger that it carried."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ctxwatch.analysis.packed import BLOCK_ROWS, Packed
from ctxwatch.events import Request

_LEDGER = len(Request._fields)  # where it begins in a row


class Step(NamedTuple):
    request: Request
    ledger: Sequence[int]  # in the order of COMPONENTS


class Steps:
    def __init__(self) -> None:
        self._rows: Packed[tuple[Any, ...]] = Packed(tuple)
        self._latest_ids: dict[str, None] = {}  # only these can come again
        self._summarising: dict[str, Request] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Step]:
        return (Step(Request._make(row[:_LEDGER]), row[_LEDGER:]) for row in self._rows)

    def paid(self) -> Iterator[Request]:
        """The steps, and the requests that wrote summaries."""
        return chain((step.request for step in self), self._summarising.values())

    def add(self, request: Request, ledger: Callable[[], Sequence[int]]) -> None:
        """A known request keeps its place and its ledger: only its counts have grown."""
        if request.id in self._summarising:
            self._summarising[request.id] = request
        elif request.id in self._latest_ids:
            rows = self._rows.latest
            for index in reversed(range(len(rows))):
                if rows[index][0] == request.id:
                    rows[index] = (*request, *rows[index][_LEDGER:])
                    break
        else:
            self._rows.append((*request, *ledger()))
            self._latest_ids[request.id] = None
            if len(self._latest_ids) > BLOCK_ROWS:
                del self._latest_ids[next(iter(self._latest_ids))]

    def withdraw(self, request_id: str | None) -> Request | None:
        """If that is the last request, it wrote a summary, and was no step."""
        rows = self._rows.latest
        if not rows or rows[-1][0] != request_id:
            return None
        request = Request._make(rows.pop()[:_LEDGER])
        self._summarising[request.id] = request
        return request
