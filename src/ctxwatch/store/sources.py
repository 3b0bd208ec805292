"""How far each transcript has been read."""

import json
import os
from typing import NamedTuple

from ctxwatch.events import Json
from ctxwatch.store.database import Database


class Progress(NamedTuple):
    stamp: str
    read_bytes: int
    text_bytes: int


class Source(NamedTuple):
    revision: int = 0  # 0 for one that was never read
    stamp: str = ""
    fingerprint: str = ""
    position: Json | None = None
    text_position: Json | None = None  # None while text keeps up; {} for the file's start


def progress(db: Database) -> dict[str, Progress]:
    rows = db.rows("SELECT path, stamp, read_bytes, text_bytes FROM sources")
    return {os.fsdecode(path): Progress(*rest) for path, *rest in rows}


def progress_of(db: Database, path: str) -> Progress | None:
    query = "SELECT stamp, read_bytes, text_bytes FROM sources WHERE path = ?"
    row = db.row(query, [os.fsencode(path)])
    return Progress(*row) if row else None


def load(db: Database, path: str) -> Source:
    row = db.row(
        "SELECT revision, stamp, fingerprint, position, text_position FROM sources WHERE path = ?",
        [os.fsencode(path)],
    )
    if row is None:
        return Source()
    return Source(row[0], row[1], row[2], *(db.decode(text) if text else None for text in row[3:]))


def revision(db: Database, path: str) -> int:
    return db.value("SELECT revision FROM sources WHERE path = ?", [os.fsencode(path)]) or 0


def save(db: Database, path: str, source: Source, problems: list[str]) -> None:
    read_bytes = source.position["offset"] if source.position else 0
    behind = source.text_position
    db.execute(
        """INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (path) DO UPDATE SET revision = excluded.revision, stamp = excluded.stamp,
            read_bytes = excluded.read_bytes, text_bytes = excluded.text_bytes,
            problems = excluded.problems, fingerprint = excluded.fingerprint,
            position = excluded.position, text_position = excluded.text_position""",
        [
            os.fsencode(path),
            source.revision + 1,
            source.stamp,
            read_bytes,
            read_bytes if behind is None else behind.get("offset", 0),
            json.dumps(problems),
            source.fingerprint,
            *(None if each is None else json.dumps(each) for each in (source.position, behind)),
        ],
    )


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
