"""The sessions of the `cp_*` tools."""

from typing import NamedTuple

from ctxwatch.store.database import Database

_SELECT = "SELECT id, label, token_limit, started_at, ended_at FROM budget_sessions"


class BudgetSession(NamedTuple):
    id: str
    label: str | None
    limit: int
    started_at: int
    ended_at: int | None = None  # set while all of its runs have ended


def get(db: Database, session_id: str) -> BudgetSession | None:
    row = db.row(f"{_SELECT} WHERE id = ?", [session_id])
    return BudgetSession._make(row) if row else None


def newest(db: Database, limit: int) -> list[BudgetSession]:
    rows = db.rows(f"{_SELECT} ORDER BY started_at DESC, id LIMIT ?", [limit])
    return list(map(BudgetSession._make, rows))


def add(db: Database, session: BudgetSession) -> None:
    """One that exists stays as it is."""
    db.execute("INSERT INTO budget_sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", session)


def set_end(db: Database, session_id: str, at: int | None) -> None:
    db.execute("UPDATE budget_sessions SET ended_at = ? WHERE id = ?", [at, session_id])


def delete(db: Database, session_id: str) -> None:
    db.execute("DELETE FROM budget_sessions WHERE id = ?", [session_id])
