"""OpenCode's database, which also holds its credentials: only the sessions' tables can be read."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from ctxwatch.formats.source import Found
from ctxwatch.formats.values import name

SESSION_TABLES = ("session", "message", "part", "event_sequence")
# Measuring a session would mean reading it, so sizes and offsets count each part as this much.
PART_BYTES = 1_024
MOST_DEPTH = 20  # of subagents

_WAIT_S = 1.0
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_TRANSACTION)
_URI_ESCAPES = {ord(sign): f"%{ord(sign):02x}" for sign in "%?#"}
_SEQUENCE = "(SELECT seq FROM event_sequence WHERE aggregate_id = session.id)"
_found: dict[str, Found] = {}  # by key, so that only a changed session's parts are counted


class Activity(NamedTuple):
    session: str
    parent: str | None
    at: int
    stamp: str


@contextmanager
def snapshot(path: str) -> Iterator[sqlite3.Connection]:
    """A read transaction. Keep it short: meanwhile, OpenCode cannot empty its write-ahead log."""
    os.stat(path)  # so that a deleted database is told from a broken one
    path = os.path.realpath(path)
    # With no log, nobody has it open. A plain read would leave a log and its index behind.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    uri = f"file:///{path.replace(os.sep, '/').translate(_URI_ESCAPES).removeprefix('/')}?{mode}"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=_WAIT_S, isolation_level=None)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            db.set_authorizer(_authorise)
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        raise OSError(0, f"OpenCode's database: {error}") from error


def activity(db: sqlite3.Connection, session: str | None = None) -> list[Activity]:
    """Of one session, or of all. Older versions do not number a session's changes."""
    is_numbered = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'event_sequence'").fetchone()
    rows = db.execute(
        f"""SELECT id, parent_id, CAST(time_updated AS INT), {_SEQUENCE if is_numbered else 0},
            (SELECT CAST(time_updated AS INT) FROM message WHERE session_id = session.id
                ORDER BY time_created DESC, id DESC LIMIT 1)
        FROM session {"" if session is None else "WHERE id = ?"}""",
        [] if session is None else [session],
    )
    return [
        Activity(own, parent, max(changed or 0, written or 0), f"{changed} {number} {written}")
        for own, parent, changed, number, written in rows
        if own and own == name(own)  # SQLite lets an id be anything
    ]


def sessions_in(file: Found) -> list[Found]:
    """A database that cannot be read stands as one session, whose reading gives the reason."""
    try:
        with snapshot(file.path) as db:
            return [_found_session(db, file.path, each) for each in activity(db)]
    except OSError:
        return [file._replace(path=f"{file.path}#", size=0)]


def descendants(path: str, session: str) -> list[str]:
    """The keys of a session's subagents, and of theirs."""
    found, parents = [], [session]
    with snapshot(path) as db:
        for _ in range(MOST_DEPTH):
            query = "SELECT id FROM session WHERE parent_id = ?"
            parents = [child for parent in parents for (child,) in db.execute(query, [parent])]
            found += [f"{path}#{child}" for child in parents]
    return found


def _found_session(db: sqlite3.Connection, path: str, active: Activity) -> Found:
    key = f"{path}#{active.session}"
    if key not in _found or _found[key].stamp != active.stamp:
        query = "SELECT COUNT(*) FROM part WHERE session_id = ?"
        (parts,) = db.execute(query, [active.session]).fetchone()
        _found[key] = Found(key, parts * PART_BYTES, active.at, active.stamp)
    return _found[key]


def _authorise(action: int, table: str | None, *_: object) -> int:
    is_allowed = action == sqlite3.SQLITE_READ and table in (*SESSION_TABLES, "sqlite_master")
    return sqlite3.SQLITE_OK if is_allowed or action in _HARMLESS else sqlite3.SQLITE_DENY
