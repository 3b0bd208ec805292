"""What a `Recorder` writes: events, the checkpoint that they lead to, and their alerts."""

import operator
import os
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from ctxwatch.alerts.causes import FRESH_MS, AlertWatch
from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.analysis.limits import Consult, Evidence, Limits, gather_evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import agent_named
from ctxwatch.clients.self_reported import SELF_REPORTED
from ctxwatch.core.events import Compaction, Event, Item, Naming, Request, Run, now
from ctxwatch.core.origin import Origin, own_origin
from ctxwatch.core.projects import Place
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.core.viewer import UNRESTRICTED, Viewer
from ctxwatch.ingest.masking import without_secrets
from ctxwatch.ingest.moves import Placer, follow_resumed
from ctxwatch.ingest.naming import add_late_title, first_names, update_names
from ctxwatch.ingest.takeover import take_over_from_spans
from ctxwatch.redact import Redactor
from ctxwatch.sources.discovery import last_record_at
from ctxwatch.store import alerts, history, outbox, runs, spending, texts, visits
from ctxwatch.store.database import Database
from ctxwatch.store.outbox import Destination
from ctxwatch.store.runs import RunUpdate, StoredRun
from ctxwatch.store.shared_state import is_any_forgotten
from ctxwatch.store.sources import progress_of


class OvertakenError(Exception):
    """A copy of a transcript has outgrown the one that its run was read from."""


class Copy(NamedTuple):
    """Where a run that comes from another store was recorded."""

    project: str | None
    origin: Origin
    worktree: str | None = None
    limits: Mapping[str, Limits] | None = None  # by run id, as they are known there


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
    has_alerts = False
    viewer = UNRESTRICTED if sources else db.viewer  # a transcript is this machine's user's
    with db.writing(*by_run), db.viewed_by(UNRESTRICTED):
        evidence = gather_evidence(settings, state)._replace(consult=consult).for_many_runs()
        learned, placer, own = evidence.compactions, Placer(db, state), own_origin(settings)
        # By the time of each compaction that is yet to be analysed, its run.
        to_learn = {e.at: i for i, new in by_run.items() for e in new if type(e) is Compaction}
        known, additions, updates = runs.by_id(db, by_run), [], []
        turns: dict[str, list[list[int]]] = {}
        for run_id, of_run in by_run.items():
            stored, source = known.get(run_id), sources[run_id] if sources else None
            if stored:
                viewer.check_change(stored.origin.user, run_id)
            if stored and stored.source != source and not _may_take(db, source, stored, of_run[0]):
                continue
            if type(run := of_run[0]) is Run:
                origin = _origin_of(db, viewer, run, stored, copy.origin if copy else own)
                if _is_forgotten(db, state, run):
                    continue
                if copy:
                    stored = runs.begin(db, run, Place(copy.project, copy.worktree), source, origin)
                else:
                    stored = placer.begin(run, stored, source, origin)
                if source or copy:
                    take_over_from_spans(db, stored, viewer)
                of_run[0] = first_names(stored, is_local=copy is None)
            if stored is None:  # it was forgotten
                continue
            update_names(db, settings, stored, of_run)
            namings = [event for event in of_run if type(event) is Naming]
            for cwd in (each.cwd for each in namings if each.cwd and source):
                follow_resumed(db, state, stored, cwd)
            if not db.is_shared:  # only a local store is shared from
                visits.add(db, stored.key, _visits_in(namings))
            of_run[:] = [event for event in of_run if type(event) is not Naming]
            limits = copy.limits.get(run_id) if copy and copy.limits else None
            # Compaction points are saved before the commit, so after a crash some come from these
            # very events. A retry ignores those, to raise the alerts that a first try would.
            lessons = [each for each in learned if each.at not in to_learn]
            known_of_it = evidence._replace(recorded=limits, compactions=lessons)
            update, fresh_alerts = _analyse(db, known_of_it, state, stored, of_run, turns)
            if run_id in to_learn.values():  # the next runs know what this one has taught
                learned = state.compactions()
                to_learn = {at: other for at, other in to_learn.items() if other != run_id}
            for key in fresh_alerts if sends_alerts else ():
                outbox.enqueue(db, key, _destinations(db, settings, is_copy=copy is not None))
                has_alerts = True
            additions.append((stored, of_run))
            updates.append(update)
        for client, finished in turns.items():  # once for all runs, as it rewrites a file
            state.learn_turns(client, finished)
        history.append(db, additions)
        requests = [(s.key, e) for s, new in additions for e in new if type(e) is Request]
        spending.remove_copies(db, requests)
        spending.add(db, requests)
        texts.add(db, ((s, e) for s, new in additions for e in new if type(e) is Item and e.text))
        runs.save(db, updates)
    return has_alerts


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
        for stored in found if source else ():
            add_late_title(db, settings, stored, by_run[stored.run.id])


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


def _visits_in(namings: list[Naming]) -> list[tuple[int, str]]:
    return [(each.at, folder) for each in namings if (folder := each.works_in or each.cwd)]


def _origin_of(
    db: Database, viewer: Viewer, run: Run, stored: StoredRun | None, claimed: Origin
) -> Origin:
    """With an account, the owner comes from that, and a run joins no other member's family."""
    if viewer.user is None:
        return claimed
    if run.parent_id and (owner := runs.owner_of(db, run.parent_id)):
        viewer.check_change(owner, run.parent_id)
    return claimed._replace(user=stored.origin.user if stored else viewer.user)


def _is_forgotten(db: Database, state: State, run: Run) -> bool:
    family = set(filter(None, (run.id, run.parent_id, run.session_id)))
    return any(map(state.is_forgotten, family)) or (db.is_shared and is_any_forgotten(db, family))


def _may_take(db: Database, source: str | None, stored: StoredRun, first: Event) -> bool:
    """Whether a transcript may replace a run's source: an import, or a shorter file."""
    is_imported = stored.source is None and agent_named(stored.run.client) is not None
    is_fuller = source and stored.source and _is_fuller(db, source, stored, stored.source)
    if not is_imported and not is_fuller:
        return False
    if type(first) is not Run:
        raise OvertakenError
    return True


def _is_fuller(db: Database, path: str, stored: StoredRun, other: str) -> bool:
    """Two files can hold one run: a backup, a move to an archive, or a rewind. The fuller wins."""
    agent = agent_named(stored.run.client)
    if agent and (agent.supersedes(path, other) or agent.supersedes(other, path)):
        return agent.supersedes(path, other)
    if not os.path.isfile(path):
        return False
    if os.path.isfile(other):
        return os.path.getsize(path) > os.path.getsize(other)
    # The other is gone, and the store may be all that is left of it.
    read = progress_of(db, other)
    is_as_long = os.path.getsize(path) >= (read.read_bytes if read else 0)
    return is_as_long or (last_record_at(path) or 0) >= stored.updated_at


def _analyse(
    db: Database,
    evidence: Evidence,
    state: State,
    stored: StoredRun,
    events: list[Event],
    turns: dict[str, list[list[int]]],
) -> tuple[RunUpdate, list[int]]:
    """Stores the alerts that the events cause. Also returns the keys of those that are recent.

    The user's own finished turns are added to `turns`, by client.
    """
    monitor = Monitor(stored.run, evidence, stored.checkpoint)
    watch = AlertWatch(monitor, stored.checkpoint.get("alerted"))
    causes = list(watch.feed(events))
    # Self-reported runs have no requests or rewinds, so that state stays out of the checkpoint.
    if stored.run.client in SELF_REPORTED:
        monitor.tracker.latest, monitor.tracker.rewind_points = [], {}
    tracker, checkpoint = monitor.tracker, {**monitor.save(), "alerted": watch.save()}
    if db.is_shared:  # other machines lack the client's settings, and what its hooks were told
        checkpoint["limits"] = monitor.limits
    total = stored.events + len(events)
    update = RunUpdate(
        stored.key,
        total,
        tracker.updated_at,
        tracker.startup_load,
        tracker.has_unfinished_output,
        checkpoint,
    )
    if monitor.lessons:  # before the commit: it is idempotent, and a crash must not lose it
        with db.writing(alerts.ORDER):
            state.learn(monitor.lessons)
    finished = monitor.turns.finished()
    if finished and not stored.run.parent_id and stored.origin == own_origin(evidence.settings):
        turns.setdefault(stored.run.client, []).extend(finished)
    added = [(alerts.add(db, stored.key, *cause), cause.at) for cause in causes]
    return update, [key for key, at in added if key is not None and at > now() - FRESH_MS]


def _destinations(db: Database, settings: Settings, is_copy: bool) -> set[Destination]:
    """For a copied run, this machine's own are left out: the local store has alerted them."""
    own = set(destinations_of(settings))
    team = set(outbox.subscribers(db, now())) if db.is_shared else set()
    return team - own if is_copy else team | own
