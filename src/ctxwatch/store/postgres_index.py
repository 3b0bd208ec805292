"""The text index in PostgreSQL's full-text search, set up to find what SQLite's finds."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from typing import cast

from ctxwatch.store.database import Database
from ctxwatch.store.index import TABLES, Index, listed, within
from ctxwatch.store.postgres import Postgres

_WORDS = """
-- English stems, with no stop words: a phrase needs them all.
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
CREATE TEXT SEARCH CONFIGURATION stemmed (COPY = simple);
ALTER TEXT SEARCH CONFIGURATION stemmed ALTER MAPPING FOR asciiword, word WITH stems;
CREATE TABLE words (number BIGINT NOT NULL, body TSVECTOR NOT NULL);
CREATE INDEX words_by_stem ON words USING gin (body);
CREATE INDEX words_by_number ON words (number);
"""
_WORD = re.compile(r"[^\W_]+")
_ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff\u0300-\u036f]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST_WORD = 200
# A tsvector keeps 256 places of a word and 1 MB in all, so a long text is stored in overlapping
# pieces. With the longest words, in letters of four bytes, a piece takes 813 KB.
_PIECE_WORDS = 1_000
_OVERLAP_WORDS = 16  # the longest phrase


class PostgresIndex(Index):
    def __init__(self, store: Database) -> None:
        super().__init__(store)
        cast(Postgres, store).migrate("index", [(_WORDS, TABLES)])

    def close(self) -> None:
        """The connection is the store's."""

    def holders(
        self, phrases: Iterable[str], runs: Collection[int], limit: int = 1 << 62
    ) -> list[int]:
        condition, asked = _holding(phrases, runs)
        query = f"SELECT DISTINCT number FROM words WHERE {condition} ORDER BY number LIMIT {limit}"
        return [number for (number,) in self._db.rows(query, asked)]

    def count_holders(
        self, phrases: Iterable[str], runs: Collection[int], besides: Iterable[int]
    ) -> int:
        condition, asked = _holding(phrases, runs)
        query = f"""SELECT COUNT(DISTINCT number) FROM words
            WHERE {condition} AND number NOT IN ({listed(besides)})"""
        return int(self._db.value(query, asked))

    def erase(self) -> None:
        with self.writing():
            for table, column, parent in (
                ("items", "text", "texts WHERE key"),
                ("words", "number", "items WHERE number"),
                ("vectors", "number", "items WHERE number"),
                ("progress", "run", "runs WHERE key"),
            ):
                is_held = f"EXISTS (SELECT FROM {parent} = {table}.{column})"
                self._db.execute(f"DELETE FROM {table} WHERE NOT {is_held}")
            self._next_generation()

    def _add_words(self, bodies: Iterable[tuple[int, str]]) -> None:
        self._db.execute_many(
            "INSERT INTO words VALUES (?, to_tsvector('stemmed', ?))",
            ((number, piece) for number, body in bodies for piece in _pieces_of(body)),
        )


def _holding(phrases: Iterable[str], runs: Collection[int]) -> tuple[str, list[str]]:
    """A condition on `words`, and its values."""
    asked = [" ".join(_words_of(phrase)) for phrase in phrases]
    either = " || ".join(["phraseto_tsquery('stemmed', ?)"] * len(asked))
    return f"body @@ ({either}) AND {within(runs, 'number')}", asked


def _words_of(text: str) -> list[str]:
    """PostgreSQL's own parser would keep a path, a host or a version in one piece."""
    text = text.lower()
    if not text.isascii():
        text = _ACCENTED.sub(lambda m: _ACCENT.sub("", unicodedata.normalize("NFD", m[0])), text)
    return [word[:_LONGEST_WORD] for word in _WORD.findall(text)]


def _pieces_of(text: str) -> Iterator[str]:
    words = _words_of(text)
    for start in range(0, len(words), _PIECE_WORDS):
        yield " ".join(words[start : start + _PIECE_WORDS + _OVERLAP_WORDS])
