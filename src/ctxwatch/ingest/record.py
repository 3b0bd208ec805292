"""The one write path: events, the checkpoint that they lead to, and the alerts that they cause."""

import os
from collections.abc import Iterable

from ctxwatch.alerts.causes import FRESH_MS, AlertWatch
from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import TRANSCRIPT_CLIENTS
from ctxwatch.clients.self_reported import SELF_REPORTED
from ctxwatch.events import Event, Item, Request, Run, now
from ctxwatch.files import project_of
from ctxwatch.ingest.discovery import is_superseded
from ctxwatch.settings import Settings
from ctxwatch.state import State
from ctxwatch.store import alerts, history, runs, spending, texts
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun


class OvertakenError(Exception):
    """A copy of a transcript has outgrown the one that its run was read from."""


def stored_evidence(db: Database, settings: Settings, state: State) -> Evidence:
    def listed_window(model: str) -> int | None:
        return spending.listings(db, [model])[model].window

    return Evidence(settings, state.compactions(), listed_window, state.reported)


def record(
    db: Database,
    settings: Settings,
    state: State,
    events: Iterable[tuple[str, Event]],
    *,
    source: str | None = None,
    is_news: bool = True,
) -> None:
    """Store events, each given with its run id, in one transaction (the caller's, if open).

    Events that are no news, such as imported ones, have their alerts stored and not sent.
    """
    with db.writing():
        evidence = stored_evidence(db, settings, state)
        for run_id, of_run in _by_run(events).items():
            if stored := _run_to_extend(db, state, run_id, of_run, source):
                _extend(db, evidence, state, stored, of_run, is_news)
                texts.add(db, stored, (event for event in of_run if type(event) is Item))


def record_text(db: Database, events: Iterable[tuple[str, Event]], source: str) -> None:
    """Store the text of events whose numbers are in the store already."""
    for run_id, of_run in _by_run(events).items():
        if (stored := runs.get(db, run_id)) and stored.source == source:
            texts.add(db, stored, (event for event in of_run if type(event) is Item))


def _by_run(events: Iterable[tuple[str, Event]]) -> dict[str, list[Event]]:
    by_run: dict[str, list[Event]] = {}
    for run_id, event in events:
        by_run.setdefault(run_id, []).append(event)
    return by_run


def _run_to_extend(
    db: Database, state: State, run_id: str, events: list[Event], source: str | None
) -> StoredRun | None:
    stored = runs.get(db, run_id)
    is_contested = stored is not None and stored.source != source
    if stored and is_contested and not _takes_over(source, stored):
        return None
    if type(run := events[0]) is not Run:
        if is_contested:
            raise OvertakenError
        return stored  # None if it was forgotten
    del events[0]
    if any(state.is_forgotten(each) for each in {run.id, run.parent_id, run.session_id} if each):
        return None
    return runs.begin(db, run, project_of(run.cwd) if run.cwd else None, source)


def _takes_over(source: str | None, stored: StoredRun) -> bool:
    """A transcript replaces the imported copy of its run, which cannot grow."""
    is_imported = stored.source is None and stored.run.client in TRANSCRIPT_CLIENTS
    return is_imported or _is_fuller(source, stored.source)


def _is_fuller(path: str | None, other: str | None) -> bool:
    """Two files can hold one run: a backup, or a move to an archive. The longer one counts."""
    if path is None or other is None:
        return False
    try:
        return is_superseded(other) or os.path.getsize(path) > os.path.getsize(other)
    except OSError:
        return os.path.exists(path)


def _extend(
    db: Database,
    evidence: Evidence,
    state: State,
    stored: StoredRun,
    events: list[Event],
    is_news: bool,
) -> None:
    monitor = Monitor(stored.run, evidence, stored.checkpoint)
    watch = AlertWatch(monitor, stored.checkpoint.get("alerted"))
    for cause in watch.feed(events):
        key = alerts.add(db, stored.key, *cause)
        if key is not None and is_news and cause.at > now() - FRESH_MS:
            alerts.enqueue(db, key, destinations_of(evidence.settings))
    history.append(db, stored, events)
    spending.add(db, stored.key, (event for event in events if type(event) is Request))
    if stored.run.client in SELF_REPORTED:  # what only a request or a rewind needs; they have none
        monitor.tracker.latest, monitor.tracker.rewind_points = [], {}
    tracker, checkpoint = monitor.tracker, {**monitor.save(), "alerted": watch.save()}
    total = stored.events + len(events)
    runs.save(db, stored.key, total, tracker.updated_at, tracker.startup_load, checkpoint)
    if monitor.lessons:  # before the commit: learning twice does no harm, and missing one would
        state.learn(monitor.lessons)
