"""How far each source has been read."""

import os
from collections.abc import Collection, Iterable
from itertools import starmap
from typing import NamedTuple

from ctxwatch.formats.source import READER_VERSION, Bookmark
from ctxwatch.store.database import Database, Row, encode

# What an earlier reader has read to its end still has to be read.
_STAMP = f"CASE WHEN reader_version < {READER_VERSION} THEN '' ELSE stamp END"


class Progress(NamedTuple):
    stamp: str
    read_bytes: int
    text_bytes: int


def progress(db: Database, paths: Iterable[str] | None = None) -> dict[str, Progress]:
    """Of these transcripts, or else of all."""
    columns = f"{_STAMP}, read_bytes, text_bytes"
    return {path: Progress(*rest) for path, rest in _select(db, columns, paths).items()}


def progress_of(db: Database, path: str) -> Progress | None:
    return progress(db, [path]).get(path)


def load(db: Database, paths: Collection[str]) -> dict[str, Bookmark]:
    columns = f"revision, {_STAMP}, fingerprint, position, text_position, reader_version"
    bookmarks = dict.fromkeys(paths, Bookmark())
    for path, row in _select(db, columns, paths).items():
        cursors = (db.decode(text) if text else None for text in row[3:5])
        bookmarks[path] = Bookmark._make([*row[:3], *cursors, row[5]])
    return bookmarks


def revisions(db: Database, paths: Collection[str]) -> dict[str, int]:
    rows = _select(db, "revision", paths)
    return {path: rows[path][0] if path in rows else 0 for path in paths}


def save(db: Database, sources: Iterable[tuple[str, Bookmark, list[str]]]) -> None:
    """Each comes between its path and its problems."""
    db.execute_many(
        """INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (path) DO UPDATE SET revision = excluded.revision, stamp = excluded.stamp,
            read_bytes = excluded.read_bytes, text_bytes = excluded.text_bytes,
            problems = excluded.problems, fingerprint = excluded.fingerprint,
            position = excluded.position, text_position = excluded.text_position,
            reader_version = excluded.reader_version""",
        starmap(_as_row, sources),
    )


def delete_unused(db: Database, paths: Iterable[str]) -> None:
    """Of these sources, the bookmarks of those that no run comes from."""
    query = (
        "DELETE FROM sources WHERE path = ? AND NOT EXISTS (SELECT 1 FROM runs WHERE source = ?)"
    )
    db.execute_many(query, [(os.fsencode(path),) * 2 for path in paths])


def problems_of(db: Database, path: str) -> list[str]:
    text = db.value("SELECT problems FROM sources WHERE path = ?", [os.fsencode(path)])
    return list(db.decode(text or "[]"))


def with_problems(db: Database) -> list[tuple[str, list[str], bool]]:
    """Each transcript that has problems: its path, those, and whether it gave a run."""
    rows = db.rows(
        """SELECT path, problems, path IN (SELECT source FROM runs WHERE source IS NOT NULL)
        FROM sources WHERE problems <> '[]' ORDER BY path"""
    )
    return [(os.fsdecode(path), db.decode(text), bool(has_run)) for path, text, has_run in rows]


def _select(db: Database, columns: str, paths: Iterable[str] | None) -> dict[str, Row]:
    query = f"SELECT path, {columns} FROM sources"
    if paths is None:
        rows = db.rows(query)
    else:
        rows = db.rows_among(f"{query} WHERE path IN", [*map(os.fsencode, paths)])
    return {os.fsdecode(row[0]): row[1:] for row in rows}


def _as_row(path: str, bookmark: Bookmark, problems: list[str]) -> Row:
    read_bytes = bookmark.cursor["offset"] if bookmark.cursor else 0
    behind = bookmark.text_cursor
    return (
        os.fsencode(path),
        bookmark.revision + 1,
        bookmark.stamp,
        read_bytes,
        read_bytes if behind is None else behind.get("offset", 0),
        encode(problems),
        bookmark.fingerprint,
        *(None if each is None else encode(each) for each in (bookmark.cursor, behind)),
        bookmark.reader_version,
    )
