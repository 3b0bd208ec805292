"""Alerts, and the outbox that holds each one until its destinations have taken it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ctxwatch.events import Json
from ctxwatch.store.database import Database

_SELECT = """SELECT alerts.key, runs.id, runs.session_id, runs.project, runs.client,
    kind, episode, at, details FROM alerts JOIN runs ON runs.key = alerts.run"""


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


class Destination(NamedTuple):
    channel: str
    target: str = ""  # which one, where a channel has several; never the secret address itself


class Delivery(NamedTuple):
    alert: Alert
    destination: Destination
    attempts: int  # with this one


class Backlog(NamedTuple):
    channel: str
    alerts: int
    error: str | None


def add(db: Database, run: int, kind: str, episode: str, at: int, details: Json) -> int | None:
    """Returns the alert's key, or None if it has fired before."""
    place = [run, kind, episode]
    query = "SELECT key FROM alerts WHERE run = ? AND kind = ? AND episode = ?"
    if db.value(query, place) is not None:
        return None
    db.execute(
        "INSERT INTO alerts (run, kind, episode, at, details) VALUES (?, ?, ?, ?, ?)",
        [*place, at, json.dumps(details)],
    )
    return int(db.value(query, place))


def _select(db: Database, condition: str, values: Sequence[Any]) -> list[Alert]:
    rows = db.rows(f"{_SELECT} WHERE {condition}", values)
    return [Alert._make([*row[:-1], json.loads(row[-1])]) for row in rows]


def of_run(db: Database, run: int) -> list[Alert]:
    return _select(db, "alerts.run = ? ORDER BY at, alerts.key", [run])


def newest(db: Database, limit: int, offset: int = 0, kind: str | None = None) -> list[Alert]:
    order = "ORDER BY at DESC, alerts.key DESC LIMIT ? OFFSET ?"
    return _select(db, f"kind = COALESCE(?, kind) {order}", [kind, limit, offset])


def after(db: Database, key: int, limit: int) -> list[Alert]:
    return _select(db, "alerts.key > ? ORDER BY alerts.key LIMIT ?", [key, limit])


def last_key(db: Database) -> int:
    return db.value("SELECT MAX(key) FROM alerts") or 0


def enqueue(db: Database, alert: int, destinations: Iterable[Destination]) -> None:
    rows = [(alert, *destination) for destination in destinations]
    db.execute_many("INSERT INTO outbox VALUES (?, ?, ?, 0, 0, NULL)", rows)


def claim(db: Database, destination: Destination, now: int, until: int) -> Delivery | None:
    """Take a destination's oldest due alert. No other process gets it before `until`."""
    # One that is due unreasonably far ahead was scheduled before the clock was set back.
    query = """SELECT alert, attempts FROM outbox
        WHERE channel = ? AND target = ? AND (due_at <= ? OR due_at > ?) ORDER BY alert LIMIT 1"""
    values = [*destination, now, now + 3_600_000]
    if db.row(query, values) is None:  # without the write lock, which an idle watcher never takes
        return None
    with db.writing():
        row = db.row(query, values)
        if row is None:
            return None
        delivery = Delivery(_select(db, "alerts.key = ?", [row[0]])[0], destination, row[1] + 1)
        _update(db, delivery, "attempts = attempts + 1, due_at = ?", [until])
    return delivery


def postpone(db: Database, delivery: Delivery, due_at: int, error: str) -> None:
    _update(db, delivery, "due_at = ?, error = ?", [due_at, error])


def remove(db: Database, delivery: Delivery) -> None:
    db.execute(
        "DELETE FROM outbox WHERE alert = ? AND channel = ? AND target = ?",
        [delivery.alert.key, *delivery.destination],
    )


def _update(db: Database, delivery: Delivery, changes: str, values: list[Any]) -> None:
    db.execute(
        f"UPDATE outbox SET {changes} WHERE alert = ? AND channel = ? AND target = ?",
        [*values, delivery.alert.key, *delivery.destination],
    )


def backlog(db: Database, destinations: Iterable[Destination]) -> list[Backlog]:
    query = "SELECT COUNT(*), MAX(error) FROM outbox WHERE channel = ? AND target = ?"
    found = ((each.channel, *db.rows(query, each)[0]) for each in destinations)
    return [Backlog._make(row) for row in found if row[1]]
