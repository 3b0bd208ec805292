"""Alerts that have fired."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from ctxwatch.analysis.wordless import loop_without_words
from ctxwatch.core.events import Json
from ctxwatch.core.projects import Place, ProjectNames
from ctxwatch.store import filters
from ctxwatch.store.database import Database

# The lock for adding an alert, so that keys increase in commit order.
ORDER = "alerts"
_SELECT = """SELECT alerts.key, runs.id, runs.session_id, runs.project, runs.client,
    kind, episode, at, details, runs.user_name, runs.title, runs.worktree
    FROM alerts JOIN runs ON runs.key = alerts.run"""


class Alert(NamedTuple):
    key: int
    run_id: str
    session_id: str
    project: str | None
    client: str
    kind: str
    episode: str
    at: int
    details: Json
    user: str | None = None  # whose run it is, in a team's store
    run_title: str | None = None
    place: str = ""  # its project's name, with the worktree


def add(db: Database, run: int, kind: str, episode: str, at: int, details: Json) -> int | None:
    """Returns the alert's key, or None if it has fired before."""
    place = [run, kind, episode]
    query = "SELECT key FROM alerts WHERE run = ? AND kind = ? AND episode = ?"
    if db.value(query, place) is not None:
        return None
    with db.writing(ORDER):
        db.execute(
            "INSERT INTO alerts (run, kind, episode, at, details) VALUES (?, ?, ?, ?, ?)",
            [*place, at, json.dumps(details)],
        )
    return int(db.value(query, place))


def _select(db: Database, condition: str, values: Sequence[Any]) -> list[Alert]:
    rows = db.rows(f"{_SELECT} WHERE {condition}", values)
    names, found = ProjectNames(filters.projects(db) if rows else ()), []
    for *start, details, user, title, worktree in rows:
        about = (user if db.is_shared else None, title, names.place(Place(start[3], worktree)))
        found.append(Alert._make([*start, db.decode(details), *about]))
    return [
        each
        if db.viewer.may_read(each.user, each.project)
        else each._replace(details=loop_without_words(each.details), run_title=None)
        for each in found
    ]


def by_key(db: Database, key: int) -> Alert | None:
    return next(iter(_select(db, "alerts.key = ?", [key])), None)


def of_run(db: Database, run: int) -> list[Alert]:
    return _select(db, "alerts.run = ? ORDER BY at, alerts.key", [run])


def newest(db: Database, limit: int, offset: int = 0, kind: str | None = None) -> list[Alert]:
    order = "ORDER BY at DESC, alerts.key DESC LIMIT ? OFFSET ?"
    return _select(db, f"kind = COALESCE(?, kind) {order}", [kind, limit, offset])


def after(db: Database, key: int, limit: int) -> list[Alert]:
    return _select(db, "alerts.key > ? ORDER BY alerts.key LIMIT ?", [key, limit])


def last_key(db: Database) -> int:
    return db.value("SELECT MAX(key) FROM alerts") or 0
