"""Holds each alert until its destinations have taken it. A queue only points at its rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ctxwatch.store import accounts, alerts
from ctxwatch.store.alerts import Alert
from ctxwatch.store.database import Database

SENDER, WORKER = "courier", "worker"
# A row with this holder pauses all deliveries to its destination, until its `held_until`.
_RETRY_AFTER = "retry-after"
LONGEST_PAUSE_S = 3_600
# A time further ahead than this means that the clock went back. Claims allow for clock skew.
_FAR_RETRY_MS, _FAR_MS = 360_000, 3_600_000
_SUBSCRIPTION_MS = 7 * 24 * 3_600_000
_OF_DESTINATION = "channel = ? AND target = ?"


class Destination(NamedTuple):
    channel: str
    target: str = ""  # which one, where a channel has several; never the secret address itself


class Delivery(NamedTuple):
    alert: Alert
    destination: Destination
    attempts: int  # so far
    error: str | None


class Backlog(NamedTuple):
    channel: str
    alerts: int
    error: str | None


def enqueue(db: Database, alert: int, destinations: Iterable[Destination]) -> None:
    rows = [(alert, *destination) for destination in destinations]
    db.execute_many("INSERT INTO outbox VALUES (?, ?, ?, 0, 0, NULL, NULL, 0)", rows)


def _is_not_paused(now: int) -> str:
    """A condition whose parameters are a destination."""
    furthest = now + LONGEST_PAUSE_S * 1000 + _FAR_RETRY_MS
    return f"""NOT EXISTS (SELECT 1 FROM outbox AS refused
        WHERE refused.channel = ? AND refused.target = ? AND refused.holder = '{_RETRY_AFTER}'
        AND refused.held_until BETWEEN {now + 1} AND {furthest})"""


def _select(db: Database, condition: str, values: list[Any], limit: int) -> list[Delivery]:
    rows = db.rows(
        f"""SELECT alert, channel, target, attempts, error FROM outbox
        WHERE {condition} ORDER BY alert LIMIT {limit}""",
        values,
    )
    found = ((_as_sent(db, row[0], row[1]), row) for row in rows)
    return [Delivery(alert, Destination(*row[1:3]), *row[3:]) for alert, row in found if alert]


def _as_sent(db: Database, key: int, channel: str) -> Alert | None:
    """With accounts, a channel gets the words of open projects only. A desktop is the owner's."""
    roster = accounts.roster(db) if db.is_shared and channel != "desktop" else None
    with db.viewed_by(roster.anyone if roster and roster.has_begun else db.viewer):
        return alerts.by_key(db, key)


def due(db: Database, destination: Destination, now: int, limit: int) -> list[Delivery]:
    """The oldest first. It takes no lock, so an idle watcher never does."""
    has_passed = " AND ".join(f"{at} NOT BETWEEN ? AND ?" for at in ("due_at", "held_until"))
    ahead = [now + 1, now + _FAR_RETRY_MS, now + 1, now + _FAR_MS]
    condition = f"{_OF_DESTINATION} AND {has_passed} AND {_is_not_paused(now)}"
    return _select(db, condition, [*destination, *ahead, *destination], limit)


def find(db: Database, alert: int, destination: Destination) -> Delivery | None:
    return next(
        iter(_select(db, f"{_OF_DESTINATION} AND alert = ?", [*destination, alert], 1)), None
    )


def failing(db: Database, limit: int) -> list[Delivery]:
    return _select(db, "error IS NOT NULL", [], limit)


def claim(db: Database, delivery: Delivery, holder: str, now: int, until: int) -> bool:
    """Lease it for one attempt. Workers are coordinated by the queue instead."""
    is_free = (
        f"(held_until NOT BETWEEN {now + 1} AND {now + _FAR_MS} OR (holder = ? AND holder = ?))"
    )
    return _update(
        db,
        delivery,
        "attempts = attempts + 1, holder = ?, held_until = ?",
        [holder, until, delivery.attempts, holder, WORKER, *delivery.destination],
        f"attempts = ? AND {is_free} AND {_is_not_paused(now)}",
    )


def postpone(db: Database, delivery: Delivery, due_at: int) -> None:
    _update(db, delivery, "due_at = ?", [due_at])


def release(db: Database, delivery: Delivery, due_at: int, error: str) -> None:
    """After an attempt that failed."""
    _update(db, delivery, "due_at = ?, error = ?, holder = NULL, held_until = 0", [due_at, error])


def pause(db: Database, delivery: Delivery, due_at: int, error: str, until: int) -> None:
    """As `release`, but no sender or worker tries any alert on that destination before `until`."""
    changes = "due_at = ?, error = ?, holder = ?, held_until = ?"
    _update(db, delivery, changes, [due_at, error, _RETRY_AFTER, until])


def remove(db: Database, delivery: Delivery) -> None:
    db.execute(
        f"DELETE FROM outbox WHERE {_OF_DESTINATION} AND alert = ?",
        [*delivery.destination, delivery.alert.key],
    )


def _update(
    db: Database, delivery: Delivery, changes: str, values: list[Any], condition: str = "1 = 1"
) -> bool:
    return (
        db.execute(
            f"UPDATE outbox SET {changes} WHERE {condition} AND {_OF_DESTINATION} AND alert = ?",
            [*values, *delivery.destination, delivery.alert.key],
        )
        > 0
    )


def backlog(db: Database, destinations: Iterable[Destination]) -> list[Backlog]:
    query = f"SELECT COUNT(*), MAX(error) FROM outbox WHERE {_OF_DESTINATION}"
    found = ((each.channel, *db.rows(query, each)[0]) for each in destinations)
    return [Backlog._make(row) for row in found if row[1]]


def subscribe(db: Database, destination: Destination, now: int) -> None:
    """Have all alerts of a team's store go there, until nobody has renewed this for a week."""
    db.execute(
        """INSERT INTO subscriptions VALUES (?, ?, ?)
        ON CONFLICT (channel, target) DO UPDATE SET renewed_at = excluded.renewed_at""",
        [*destination, now],
    )


def subscribers(db: Database, now: int) -> list[Destination]:
    query = "SELECT channel, target FROM subscriptions WHERE renewed_at > ?"
    return list(map(Destination._make, db.rows(query, [now - _SUBSCRIPTION_MS])))
