"""The text index: SQLite's FTS5, in a file of its own, so that building it holds up no writer.

It holds words and no text, and all of it can be made again from the store. An item's number is
its run's key followed by its place in the run: a run is a range, and neighbours differ by one.
"""

import json
import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ctxwatch.store.database import Database

_PLACE_BITS = 28
_FIRST_PLACE = 16  # a gap, so that no run's items are neighbours of another's
_SCHEMA = """
CREATE VIRTUAL TABLE words USING fts5(
    body, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2'
);
-- Fewer and larger merges halve the time that a first build takes.
INSERT INTO words (words, rank) VALUES ('hashsize', 67108864);
INSERT INTO words (words, rank) VALUES ('automerge', 16);
INSERT INTO words (words, rank) VALUES ('crisismerge', 32);
CREATE TABLE items (
    number INTEGER PRIMARY KEY,
    text INTEGER NOT NULL,        -- its key in the store
    kind TEXT NOT NULL,
    chars INTEGER NOT NULL,
    asks INTEGER NOT NULL
);
CREATE TABLE progress (
    run INTEGER PRIMARY KEY,
    last_text INTEGER NOT NULL,
    items INTEGER NOT NULL,
    own_calls TEXT NOT NULL
);
CREATE TABLE vectors (number INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE origin (store TEXT NOT NULL, generation INTEGER NOT NULL);
INSERT INTO origin VALUES ('', 0);
"""


class Progress(NamedTuple):
    last_text: int = 0
    items: int = 0
    own_calls: tuple[str, ...] = ()  # ctxwatch's own searches, whose results are yet to come


class Entry(NamedTuple):
    number: int
    text: int
    kind: str
    chars: int
    asks: bool


def number_of(run: int, place: int) -> int:
    return (run << _PLACE_BITS) + _FIRST_PLACE + place


def run_of(number: int) -> int:
    return number >> _PLACE_BITS


class Index(Database):
    migrations = (_SCHEMA,)
    is_checked = False

    def generation(self) -> int:
        """Grows with each erasure, so that text that was read before one is not added after it."""
        return int(self.value("SELECT generation FROM origin"))

    def erase(self) -> None:
        """Empty it. FTS5 keeps the words of deleted rows, so nothing less leaves no trace."""
        with self.erasing():
            self.clear()

    def clear(self) -> None:
        self.execute("INSERT INTO words (words) VALUES ('delete-all')")
        for table in ("items", "progress", "vectors"):
            self.execute(f"DELETE FROM {table}")
        self.execute("UPDATE origin SET generation = generation + 1")

    def drop_run(self, run: int) -> None:
        """Its words stay until the next erasure, but nothing leads to them."""
        with self.writing():
            for table in ("items", "vectors"):
                self.execute(f"DELETE FROM {table} WHERE {_in([run], 'number')}")

    def runs(self) -> set[int]:
        """All whose words it holds, dropped ones too. A run's key is never used again."""
        return {run for (run,) in self.rows("SELECT run FROM progress")}

    def progress(self, runs: Collection[int]) -> dict[int, Progress]:
        rows = self.rows(f"SELECT * FROM progress WHERE run IN ({_listed(runs)})")
        return {run: Progress(last, n, tuple(json.loads(calls))) for run, last, n, calls in rows}

    def add(self, run: int, progress: Progress, entries: Sequence[tuple[Entry, str]]) -> None:
        self.execute_many("INSERT INTO items VALUES (?, ?, ?, ?, ?)", (e for e, _ in entries))
        self.execute_many(
            "INSERT INTO words (rowid, body) VALUES (?, ?)", ((e.number, w) for e, w in entries)
        )
        self.execute(
            "INSERT OR REPLACE INTO progress VALUES (?, ?, ?, ?)",
            [run, progress.last_text, progress.items, json.dumps(progress.own_calls)],
        )

    def holders(self, phrases: Iterable[str], runs: Collection[int], limit: int = -1) -> list[int]:
        """The items of some runs that hold any of some words or phrases, in order."""
        import msgspec

        either = " OR ".join('"{}"'.format(each.replace('"', " ")) for each in phrases)
        numbers = self.value(  # as one text, since a row for each takes three times as long
            f"""SELECT group_concat(rowid) FROM
            (SELECT rowid FROM words WHERE words MATCH ? AND {_in(runs, "rowid")} LIMIT ?)""",
            [either, limit],
        )
        return msgspec.json.decode(f"[{numbers or ''}]", type=list[int])

    def count_items(self, runs: Collection[int]) -> int:
        return self.value(f"SELECT SUM(items) FROM progress WHERE run IN ({_listed(runs)})") or 0

    def entries(self, numbers: Iterable[int]) -> dict[int, Entry]:
        rows = self.rows(f"SELECT * FROM items WHERE number IN ({_listed(numbers)})")
        return {row[0]: Entry._make(row) for row in rows}

    def without_vector(self, run: int, kinds: Sequence[str], limit: int) -> list[Entry]:
        """Vectors are added in order, so these are the items after a run's last one."""
        within = _in([run], "number")
        last = self.value(f"SELECT MAX(number) FROM vectors WHERE {within}") or number_of(run, -1)
        rows = self.rows(
            f"""SELECT * FROM items WHERE number > ? AND number < ?
                AND kind IN ({", ".join("?" * len(kinds))}) ORDER BY number LIMIT ?""",
            [last, number_of(run + 1, -1), *kinds, limit],
        )
        return list(map(Entry._make, rows))

    def add_vectors(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        self.execute_many("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors)

    def drop_vectors(self) -> None:
        with self.writing():
            self.execute("DELETE FROM vectors")
            self.execute("UPDATE origin SET generation = generation + 1")

    def count_vectors(self) -> int:
        return int(self.value("SELECT COUNT(*) FROM vectors"))

    def vectors(self, runs: Collection[int]) -> dict[int, bytes]:
        return dict(self.rows(f"SELECT * FROM vectors WHERE {_in(runs, 'number')} ORDER BY number"))


def index_of(db: Database) -> Index:
    """The index of a store. One that was built from another store is emptied."""
    index = db.companion(Index, "index.db")
    if not index.is_checked:
        identity = _identity(db)
        if index.value("SELECT store FROM origin") != identity:
            with index.writing():
                if index.value("SELECT store FROM origin") != identity:
                    index.clear()
                    index.execute("UPDATE origin SET store = ?", [identity])
        index.is_checked = True
    return index


def _identity(db: Database) -> str:
    query = "SELECT id FROM identity"
    if db.value(query) is None:
        with db.writing():
            if db.value(query) is None:
                db.execute("INSERT INTO identity VALUES (?)", [os.urandom(16).hex()])
    return str(db.value(query))


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


def _in(runs: Collection[int], column: str) -> str:
    first, last = min(runs), max(runs)
    within = f"{column} BETWEEN {first << _PLACE_BITS} AND {((last + 1) << _PLACE_BITS) - 1}"
    is_unbroken = last - first + 1 == len(runs)
    return within if is_unbroken else f"{within} AND {column} >> {_PLACE_BITS} IN ({_listed(runs)})"
