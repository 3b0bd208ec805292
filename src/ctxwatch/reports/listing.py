"""A list in a report that can be too long to hold as dicts: a row is made when it is read."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, Protocol, TypeVar

from ctxwatch.events import Json

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class _Source(Protocol[T_co]):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[T_co]: ...


class Listing(Generic[T]):
    def __init__(self, describe: Callable[[T], Json], source: _Source[T]) -> None:
        self._describe = describe
        self._source = source

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> Iterator[Json]:
        return map(self._describe, self._source)

    def latest(self, count: int) -> list[Json]:
        return list(map(self._describe, deque(self._source, count)))


def rows_of(value: object) -> list[Json]:
    """For a JSON encoder, which asks about whatever it does not know."""
    if not isinstance(value, Listing):
        raise TypeError(f"a {type(value).__name__} is not JSON")
    return list(value)
