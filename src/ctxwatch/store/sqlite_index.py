"""The text index in SQLite's FTS5, in a file of its own, so that building it holds up no writer."""

import os
from collections.abc import Collection, Iterable

from ctxwatch.store.database import Database, identity_of
from ctxwatch.store.index import TABLES, Index, listed, within
from ctxwatch.store.sqlite import Rebuild, Sqlite

_WORDS = """
CREATE VIRTUAL TABLE words USING fts5(
    body, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2'
);
-- Fewer and larger merges halve the time that a first build takes.
INSERT INTO words (words, rank) VALUES ('hashsize', 67108864);
INSERT INTO words (words, rank) VALUES ('automerge', 16);
INSERT INTO words (words, rank) VALUES ('crisismerge', 32);
"""


class SqliteIndex(Index):
    def __init__(self, store: Database) -> None:
        """One that was built from another store is emptied."""
        identity, query = identity_of(store), "SELECT store FROM origin"
        path = os.path.join(os.path.dirname(store.name), "index.db")

        def begin_anew(_: object, new: Database, __: int) -> str:
            # A generation that no batch in any process was prepared for.
            generation = int.from_bytes(os.urandom(6))
            new.execute("UPDATE origin SET store = ?, generation = ?", [identity, generation])
            return "Nothing is lost: it is made again from the store."

        rebuild = Rebuild("The text index", begin_anew)
        super().__init__(Sqlite(path, [(_WORDS, TABLES)], rebuild=rebuild))
        try:
            if self._db.value(query) != identity:
                with self.writing():
                    if self._db.value(query) != identity:
                        self._clear()
                        self._db.execute("UPDATE origin SET store = ?", [identity])
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def holders(
        self, phrases: Iterable[str], runs: Collection[int], limit: int = 1 << 62
    ) -> list[int]:
        import msgspec

        numbers = self._db.value(  # as one text, since a row for each takes three times as long
            f"""SELECT group_concat(rowid) FROM
            (SELECT rowid FROM words WHERE words MATCH ? AND {within(runs, "rowid")} LIMIT ?)""",
            [_any_of(phrases), limit],
        )
        return msgspec.json.decode(f"[{numbers or ''}]", type=list[int])

    def count_holders(
        self, phrases: Iterable[str], runs: Collection[int], besides: Iterable[int]
    ) -> int:
        query = f"""SELECT COUNT(*) FROM words WHERE words MATCH ? AND {within(runs, "rowid")}
            AND rowid NOT IN ({listed(besides)})"""
        return int(self._db.value(query, [_any_of(phrases)]))

    def erase(self) -> None:
        """FTS5 keeps the words of deleted rows, so it is emptied, to be built again."""
        with self.writing():
            self._clear()
        self._db.wipe_deleted()

    def _add_words(self, bodies: Iterable[tuple[int, str]]) -> None:
        self._db.execute_many("INSERT INTO words (rowid, body) VALUES (?, ?)", bodies)

    def _clear(self) -> None:
        self._db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        for table in ("items", "progress", "vectors"):
            self._db.execute(f"DELETE FROM {table}")
        self._next_generation()


def _any_of(phrases: Iterable[str]) -> str:
    return " OR ".join('"{}"'.format(each.replace('"', " ")) for each in phrases)
