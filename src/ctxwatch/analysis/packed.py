"""A list for the figures of a long run, at a twentieth of the memory that its rows would take."""

import marshal
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, Generic, TypeVar

Row = TypeVar("Row", bound=tuple[Any, ...])
BLOCK_ROWS = 500


class Packed(Generic[Row]):
    """Rows of numbers and strings. The latest are at hand; older ones are compressed in blocks."""

    def __init__(self, make: Callable[[Any], Row], rows: Iterable[Row] = ()) -> None:
        """`make` builds a row again from the tuple of its values."""
        self._make = make
        self._blocks: list[bytes] = []
        self._packed_rows = 0
        self.latest: list[Row] = []  # at least a block's worth stays here, free to be changed
        self.extend(rows)

    def __len__(self) -> int:
        return self._packed_rows + len(self.latest)

    def __iter__(self) -> Iterator[Row]:
        return chain(chain.from_iterable(map(self._unpacked, self._blocks)), self.latest)

    def append(self, row: Row) -> None:
        self.latest.append(row)
        if len(self.latest) >= 2 * BLOCK_ROWS:
            self._pack(BLOCK_ROWS)

    def extend(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.append(row)

    def truncate(self, length: int) -> None:
        while length < self._packed_rows:
            self.latest = self._unpacked(self._blocks.pop())
            self._packed_rows -= len(self.latest)
        del self.latest[length - self._packed_rows :]

    def pack_all(self) -> None:
        self._pack(len(self.latest))

    def _pack(self, count: int) -> None:
        self._blocks.append(zlib.compress(marshal.dumps(list(map(tuple, self.latest[:count]))), 1))
        self._packed_rows += count
        del self.latest[:count]

    def _unpacked(self, block: bytes) -> list[Row]:
        return list(map(self._make, marshal.loads(zlib.decompress(block))))
