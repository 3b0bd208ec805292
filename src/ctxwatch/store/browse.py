"""Queries for views that page through the store, or follow it as it grows."""

from typing import NamedTuple

from ctxwatch.events import USER
from ctxwatch.store import runs
from ctxwatch.store.database import Database, Row
from ctxwatch.store.runs import StoredRun

_SMALL_CACHE_KIB = 2_000
_ALL_CACHES_BYTES = 24 << 20


class Session(NamedTuple):
    id: str
    started_at: int


def cache_few_pages(db: Database) -> None:
    """For one of a server's connections. It also bounds the caches of all the others together."""
    db.rows(f"PRAGMA soft_heap_limit = {_ALL_CACHES_BYTES}")
    db.execute(f"PRAGMA cache_size = -{_SMALL_CACHE_KIB}")


def clients(db: Database) -> list[str]:
    return [client for (client,) in db.rows("SELECT DISTINCT client FROM runs ORDER BY client")]


def latest_begun(db: Database, session_id: str | None, limit: int) -> list[StoredRun]:
    rows = db.rows(
        """SELECT id FROM runs WHERE session_id = COALESCE(?, session_id)
        ORDER BY started_at DESC, key DESC LIMIT ?""",
        [session_id, limit],
    )
    return [stored for (run_id,) in rows if (stored := runs.get(db, run_id))]


def long_runs(db: Database, least_events: int, limit: int) -> list[tuple[str, int]]:
    """Their ids and numbers of events, the latest active first."""
    query = "SELECT id, events FROM runs WHERE events >= ? ORDER BY updated_at DESC LIMIT ?"
    return [(run_id, events) for run_id, events in db.rows(query, [least_events, limit])]


def early_prompts(db: Database, stored: StoredRun) -> list[str]:
    """The first few, if they are among the run's first items."""
    rows = db.rows(
        """SELECT body FROM texts WHERE kind = ? AND part = 0
            AND key IN (SELECT key FROM texts WHERE run = ? ORDER BY key LIMIT 200)
        ORDER BY key LIMIT 3""",
        [USER, stored.key],
    )
    return [body for (body,) in rows]


def latest_sessions(db: Database, limit: int) -> list[Session]:
    rows = db.rows(
        """SELECT session_id, MIN(started_at) FROM runs GROUP BY session_id
        ORDER BY 2 DESC, 1 LIMIT ?""",
        [limit],
    )
    return [Session(*row) for row in rows]


def count_alerts(db: Database, kind: str | None) -> int:
    return int(db.value("SELECT COUNT(*) FROM alerts WHERE kind = COALESCE(?, kind)", [kind]))


def version_before(db: Database, at: int) -> Row | None:
    """Changes when earlier requests do: history is read, read anew, or forgotten."""
    return db.row(
        """SELECT (SELECT COUNT(*) FROM requests WHERE at < ?),
            (SELECT MAX(changed) FROM runs WHERE updated_at < ?)""",
        [at, at],
    )
