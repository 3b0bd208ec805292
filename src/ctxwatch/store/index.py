"""The text index. It holds words and no text, and all of it can be made again from the store.

An item's number is its run's key followed by its place in the run: a run is a range, and
neighbours differ by one.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from ctxwatch.store.database import Database

_PLACE_BITS = 28
_FIRST_PLACE = 16  # a gap, so that no run's items are neighbours of another's
# Beside `words`, which each engine has its own form of. `{number}` is the type of a 64-bit key.
TABLES = """
CREATE TABLE items (
    number {number} PRIMARY KEY,
    text BIGINT NOT NULL,         -- its key in the store
    kind TEXT NOT NULL,
    chars INTEGER NOT NULL,
    asks INTEGER NOT NULL
);
CREATE TABLE progress (
    run {number} PRIMARY KEY,
    last_text BIGINT NOT NULL,
    items INTEGER NOT NULL,
    own_calls TEXT NOT NULL
);
CREATE TABLE vectors (number {number} PRIMARY KEY, vector {bytes} NOT NULL);
CREATE TABLE origin (store TEXT NOT NULL, generation INTEGER NOT NULL);
INSERT INTO origin VALUES ('', 0);
"""


class IndexCursor(NamedTuple):
    last_text: int = 0
    items: int = 0
    own_calls: tuple[str, ...] = ()  # ctxwatch's own searches, whose results are yet to come


class IndexedItem(NamedTuple):
    number: int
    text: int
    kind: str
    chars: int
    asks: bool


def number_of(run: int, place: int) -> int:
    return (run << _PLACE_BITS) + _FIRST_PLACE + place


def run_of(number: int) -> int:
    return number >> _PLACE_BITS


class Index(ABC):
    def __init__(self, db: Database) -> None:
        self._db = db

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def holders(
        self, phrases: Iterable[str], runs: Collection[int], limit: int = 1 << 62
    ) -> list[int]:
        """The items of some runs that hold any of some words or phrases, in order."""

    @abstractmethod
    def count_holders(
        self, phrases: Iterable[str], runs: Collection[int], besides: Iterable[int]
    ) -> int:
        """The number of `holders` other than those in `besides`, which must not be empty."""

    @abstractmethod
    def erase(self) -> None:
        """Leave no word of text that the store has deleted."""

    @abstractmethod
    def _add_words(self, bodies: Iterable[tuple[int, str]]) -> None: ...

    def writing(self) -> AbstractContextManager[None]:
        """It holds up no writer of the store."""
        return self._db.writing("text index")

    def reading(self) -> AbstractContextManager[None]:
        return self._db.reading()

    def check(self) -> None:
        """As the store's."""
        if not self._db.is_shared:  # else it is a part of the store
            self._db.check()

    def generation(self) -> int:
        """A counter of erasures, by which a batch prepared before one is discarded."""
        return int(self._db.value("SELECT generation FROM origin"))

    def drop_run(self, run: int) -> None:
        """Remove its entries. Its words stay, unreachable, until the next erasure."""
        with self.writing():
            for table in ("items", "vectors"):
                self._db.execute(f"DELETE FROM {table} WHERE {within([run], 'number')}")

    def runs(self) -> set[int]:
        """All whose words it holds, dropped ones too. A run's key is never used again."""
        return {run for (run,) in self._db.rows("SELECT run FROM progress")}

    def progress(self, runs: Collection[int]) -> dict[int, IndexCursor]:
        rows = self._db.rows_among("SELECT * FROM progress WHERE run IN", [*runs])
        return {
            run: IndexCursor(last, n, tuple(self._db.decode(calls))) for run, last, n, calls in rows
        }

    def add(
        self, batches: Sequence[tuple[int, IndexCursor, Sequence[tuple[IndexedItem, str]]]]
    ) -> None:
        """For each run: how far it is indexed with these, and the new entries with their words."""
        entries = [each for _, _, of_run in batches for each in of_run]
        self._db.execute_many(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?)", ((*e[:-1], int(e.asks)) for e, _ in entries)
        )
        self._add_words((entry.number, words) for entry, words in entries)
        self._db.execute_many(
            """INSERT INTO progress VALUES (?, ?, ?, ?) ON CONFLICT (run) DO UPDATE SET
            last_text = excluded.last_text, items = excluded.items,
            own_calls = excluded.own_calls""",
            [(run, p.last_text, p.items, json.dumps(p.own_calls)) for run, p, _ in batches],
        )

    def count_items(self, runs: Collection[int]) -> int:
        sums = self._db.rows_among("SELECT SUM(items) FROM progress WHERE run IN", [*runs])
        return sum(items or 0 for (items,) in sums)

    def entries(self, numbers: Iterable[int]) -> dict[int, IndexedItem]:
        rows = self._db.rows_among("SELECT * FROM items WHERE number IN", [*numbers])
        return {row[0]: IndexedItem._make(row) for row in rows}

    def without_vector(self, run: int, kinds: Sequence[str], limit: int) -> list[IndexedItem]:
        """Vectors are added in order, so these are the items after a run's last one."""
        last = self._db.value(f"SELECT MAX(number) FROM vectors WHERE {within([run], 'number')}")
        rows = self._db.rows(
            f"""SELECT * FROM items WHERE number > ? AND number < ?
                AND kind IN ({", ".join("?" * len(kinds))}) ORDER BY number LIMIT ?""",
            [last or number_of(run, -1), number_of(run + 1, -1), *kinds, limit],
        )
        return list(map(IndexedItem._make, rows))

    def add_vectors(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        self._db.execute_many("INSERT INTO vectors VALUES (?, ?) ON CONFLICT DO NOTHING", vectors)

    def drop_vectors(self) -> None:
        with self.writing():
            self._db.execute("DELETE FROM vectors")
            self._next_generation()

    def count_vectors(self) -> int:
        return int(self._db.value("SELECT COUNT(*) FROM vectors"))

    def vectors(self, runs: Collection[int]) -> dict[int, bytes]:
        query = f"SELECT * FROM vectors WHERE {within(runs, 'number')} ORDER BY number"
        return dict(self._db.rows(query))

    def _next_generation(self) -> None:
        self._db.execute("UPDATE origin SET generation = generation + 1")


def index_of(db: Database) -> Index:
    if db.is_shared:
        from ctxwatch.store.postgres_index import PostgresIndex

        return db.companion(PostgresIndex)
    from ctxwatch.store.sqlite_index import SqliteIndex

    return db.companion(SqliteIndex)


def within(runs: Collection[int], column: str) -> str:
    """The condition that a column of item numbers lies in some runs."""
    first, last = min(runs), max(runs)
    span = f"{column} BETWEEN {first << _PLACE_BITS} AND {((last + 1) << _PLACE_BITS) - 1}"
    is_unbroken = last - first + 1 == len(runs)
    return span if is_unbroken else f"{span} AND {column} >> {_PLACE_BITS} IN ({listed(runs)})"


def listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, sorted(numbers))) or "NULL"
