"""Queries for views that page through the store, or follow it as it grows."""

from collections.abc import Collection

from ctxwatch.core.events import USER
from ctxwatch.store import runs
from ctxwatch.store.database import Database, Row
from ctxwatch.store.runs import StoredRun


def choices(db: Database) -> tuple[list[str], list[str], list[str]]:
    """The clients, the users and the hosts that have runs."""
    rows = db.rows("SELECT DISTINCT client, user_name, host FROM runs")
    clients, users, hosts = (sorted({row[column] for row in rows}) for column in range(3))
    return clients, users, hosts


def latest_begun(db: Database, session_id: str | None, limit: int) -> list[StoredRun]:
    rows = db.rows(
        """SELECT id FROM runs WHERE session_id = COALESCE(?, session_id)
        ORDER BY started_at DESC, key DESC LIMIT ?""",
        [session_id, limit],
    )
    return [stored for (run_id,) in rows if (stored := runs.get(db, run_id))]


def early_prompts(db: Database, stored: StoredRun) -> list[str]:
    """The first few, if they are among the run's first items."""
    rows = db.rows(
        """SELECT body FROM texts WHERE kind = ? AND part = 0
            AND key IN (SELECT key FROM texts WHERE run = ? ORDER BY key LIMIT 200)
        ORDER BY key LIMIT 3""",
        [USER, stored.key],
    )
    return [body for (body,) in rows]


def latest_sessions(db: Database, limit: int) -> dict[str, int]:
    """When each began, by its id."""
    rows = db.rows(
        """SELECT session_id, MIN(started_at) FROM runs GROUP BY session_id
        ORDER BY 2 DESC, 1 LIMIT ?""",
        [limit],
    )
    return dict(rows)


def count_alerts(db: Database) -> int:
    return int(db.value("SELECT COUNT(*) FROM alerts"))


def version_before(db: Database, at: int) -> Row | None:
    """A cache key for the requests before a time. Importing or forgetting them changes it."""
    return db.row(
        """SELECT COUNT(*), MAX(changed), (
            SELECT SUM((
                SELECT COUNT(CASE WHEN at < ? THEN 1 END) FROM requests WHERE run = later.key
            )) FROM runs AS later WHERE updated_at >= ?
        ) FROM runs WHERE updated_at < ?""",
        [at] * 3,
    )


def size(db: Database) -> tuple[int, int]:
    """How many runs and events there are."""
    return db.rows("SELECT COUNT(*), COALESCE(SUM(events), 0) FROM runs")[0]


def alerts_by_kind(db: Database) -> dict[str, int]:
    return dict(db.rows("SELECT kind, COUNT(*) FROM alerts GROUP BY kind"))


def undelivered_by_channel(db: Database) -> dict[str, int]:
    return dict(db.rows("SELECT channel, COUNT(*) FROM outbox GROUP BY channel"))


def mentioning_mcp(db: Database, since: int) -> set[int]:
    """The keys of recent runs whose events may name an MCP tool. Most runs need not be read."""
    rows = db.rows(
        """SELECT key FROM runs WHERE updated_at >= ? AND EXISTS (
            SELECT 1 FROM events WHERE run = runs.key AND batch LIKE '%"mcp!_%' ESCAPE '!')""",
        [since],
    )
    return {key for (key,) in rows}


def owners(db: Database, run_ids: Collection[str]) -> dict[str, tuple[str, str | None]]:
    """By id, each run's user and project."""
    rows = db.rows_among("SELECT id, user_name, project FROM runs WHERE id IN", [*run_ids])
    return {run_id: (user, project) for run_id, user, project in rows}
