"""What a `Recorder` writes: events, the checkpoint that they lead to, and their alerts."""

import operator
from collections.abc import Iterable, Mapping
from itertools import groupby

from ctxwatch.alerts.causes import FRESH_MS
from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.analysis.limits import Consult, gather_evidence
from ctxwatch.core.events import Event, Item, Naming, Request, Run, now
from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.core.viewer import UNRESTRICTED
from ctxwatch.ingest.admission import Admission, Copy
from ctxwatch.ingest.analyser import Analyser
from ctxwatch.ingest.masking import without_secrets
from ctxwatch.ingest.naming import add_late_titles, first_names, update_names
from ctxwatch.redact import Redactor
from ctxwatch.store import alerts, history, outbox, runs, spending, texts, visits
from ctxwatch.store.database import Database
from ctxwatch.store.outbox import Destination
from ctxwatch.store.runs import StoredRun

_OfRun = tuple[StoredRun, list[Event]]


def record(
    db: Database,
    settings: Settings,
    state: State,
    events: Iterable[tuple[str, Event]],
    *,
    sources: Mapping[str, str] | None = None,
    copy: Copy | None = None,
    sends_alerts: bool = True,
    consult: Consult = operator.call,
) -> bool:
    """Store events, each given with its run id. Returns whether an alert went into the outbox."""
    if not (by_run := _by_run(db, settings, events)):
        return False
    viewer = UNRESTRICTED if sources else db.viewer  # a transcript is this machine's user's
    recorded = (copy and copy.limits) or {}
    with db.writing(*by_run), db.viewed_by(UNRESTRICTED):
        admission = Admission(db, state, by_run, viewer, own_origin(settings), copy)
        admitted: list[_OfRun] = []
        for run_id, new in by_run.items():
            if stored := admission.admit(run_id, new, sources[run_id] if sources else None):
                if type(new[0]) is Run:
                    new[0] = first_names(stored, is_local=copy is None)
                admitted.append((stored, new))
        update_names(db, settings, admitted)
        if not db.is_shared:  # only a local store is shared from
            visits.add(db, _visits_in(admitted))
        additions = [(s, [e for e in new if type(e) is not Naming]) for s, new in admitted]

        evidence = gather_evidence(settings, state)._replace(consult=consult).for_many_runs()
        analyser, updates, fresh_alerts = Analyser(db, state, evidence, by_run), [], []
        for stored, new in additions:
            update, causes = analyser.analyse(stored, new, recorded.get(stored.run.id))
            updates.append(update)
            for cause in causes:
                key = alerts.add(db, stored.key, *cause)
                if sends_alerts and key is not None and cause.at > now() - FRESH_MS:
                    fresh_alerts.append(key)
        analyser.finish()
        for key in fresh_alerts:
            outbox.enqueue(db, key, _destinations(db, settings, is_copy=copy is not None))
        _append(db, additions)
        runs.save(db, updates)
    return bool(fresh_alerts)


def record_text(
    db: Database, settings: Settings, events: Iterable[tuple[str, Event]], source: str | None
) -> None:
    """Store the text of events whose numbers are in the store already."""
    if not (by_run := _by_run(db, settings, events)):
        return
    viewer = UNRESTRICTED if source else db.viewer
    with db.writing(*by_run), db.viewed_by(UNRESTRICTED):
        found = [stored for stored in runs.by_id(db, by_run).values() if stored.source == source]
        for stored in found:
            viewer.check_change(stored.origin.user, stored.run.id)
        texts.add(db, ((s, e) for s in found for e in by_run[s.run.id] if type(e) is Item))
        if source:
            add_late_titles(db, settings, [(stored, by_run[stored.run.id]) for stored in found])


def _by_run(
    db: Database, settings: Settings, events: Iterable[tuple[str, Event]]
) -> dict[str, list[Event]]:
    """Group events by run id, redacted if the store is a team's."""
    if db.is_shared:
        redact = Redactor(settings.redact_patterns)
        events = ((run_id, without_secrets(event, redact)) for run_id, event in events)
    by_run: dict[str, list[Event]] = {}
    for run_id, pairs in groupby(events, operator.itemgetter(0)):
        by_run.setdefault(run_id, []).extend(map(operator.itemgetter(1), pairs))
    return by_run


def _visits_in(admitted: list[_OfRun]) -> list[tuple[int, int, str]]:
    return [
        (stored.key, event.at, folder)
        for stored, events in admitted
        for event in events
        if type(event) is Naming and (folder := event.works_in or event.cwd)
    ]


def _append(db: Database, additions: list[_OfRun]) -> None:
    history.append(db, additions)
    requests = [(s.key, e) for s, new in additions for e in new if type(e) is Request]
    spending.remove_copies(db, requests)
    spending.add(db, requests)
    texts.add(db, ((s, e) for s, new in additions for e in new if type(e) is Item and e.text))


def _destinations(db: Database, settings: Settings, is_copy: bool) -> set[Destination]:
    """For a copied run, this machine's own are left out: the local store has alerted them."""
    own = set(destinations_of(settings))
    team = set(outbox.subscribers(db, now())) if db.is_shared else set()
    return team - own if is_copy else team | own
