"""The sessions of the `cp_*` tools."""

from typing import NamedTuple

from ctxwatch.store.database import Database, Row

_SELECT = "SELECT id, label, token_limit, started_at, ended_at, user_name FROM budget_sessions"


class BudgetSession(NamedTuple):
    id: str
    label: str | None
    limit: int
    started_at: int
    ended_at: int | None = None  # set while all of its runs have ended


def get(db: Database, session_id: str) -> BudgetSession | None:
    row = db.row(f"{_SELECT} WHERE id = ?", [session_id])
    return _from_row(db, row) if row else None


def newest(db: Database, limit: int) -> list[BudgetSession]:
    rows = db.rows(f"{_SELECT} ORDER BY started_at DESC, id LIMIT ?", [limit])
    return [_from_row(db, row) for row in rows]


def _from_row(db: Database, row: Row) -> BudgetSession:
    session = BudgetSession._make(row[:-1])
    return session if db.viewer.may_read(row[-1], None) else session._replace(label=None)


def check_change(db: Database, session_id: str) -> None:
    """Raises if the session exists, and is not the viewer's to change."""
    if not db.viewer.is_admin and (row := db.row(f"{_SELECT} WHERE id = ?", [session_id])):
        db.viewer.check_change(row[-1], session_id)


def add(db: Database, session: BudgetSession, owner: str | None = None) -> None:
    """One that exists stays as it is."""
    check_change(db, session.id)
    db.execute(
        "INSERT INTO budget_sessions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [*session, owner],
    )


def set_end(db: Database, session_id: str, at: int | None) -> None:
    check_change(db, session_id)
    db.execute("UPDATE budget_sessions SET ended_at = ? WHERE id = ?", [at, session_id])


def delete(db: Database, session_id: str) -> None:
    check_change(db, session_id)
    db.execute("DELETE FROM budget_sessions WHERE id = ?", [session_id])
