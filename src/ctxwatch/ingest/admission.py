"""Finds or begins the stored run that a batch of events goes to, if it may be written at all."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctxwatch.analysis.limits import Limits
from ctxwatch.clients import agent_named
from ctxwatch.core.events import Event, Run
from ctxwatch.core.origin import Origin
from ctxwatch.core.projects import Place
from ctxwatch.core.state import State
from ctxwatch.core.viewer import Viewer
from ctxwatch.ingest.moves import Placer
from ctxwatch.ingest.takeover import take_over_from_spans
from ctxwatch.sources.discovery import last_record_at
from ctxwatch.store import runs, spans
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun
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


class Admission:
    """It serves one transaction, which holds the locks of the runs in `by_run`."""

    def __init__(
        self,
        db: Database,
        state: State,
        by_run: Mapping[str, Sequence[Event]],
        viewer: Viewer,
        own: Origin,
        copy: Copy | None,
    ) -> None:
        self._db, self._state, self._viewer, self._copy = db, state, viewer, copy
        self._origin = copy.origin if copy else own
        self._known = runs.by_id(db, by_run)
        beginning = [run for events in by_run.values() if type(run := events[0]) is Run]
        self._placer = Placer(db, state, beginning)
        self._has_span_runs = bool(beginning) and spans.has_runs(db)

    def admit(self, run_id: str, events: Sequence[Event], source: str | None) -> StoredRun | None:
        """Begins the run if the first is a `Run`. None if it is forgotten, or another source's."""
        stored = self._find_or_begin(run_id, events[0], source)
        if stored and source:
            self._placer.follow_resumed(stored, events)
        return stored

    def _find_or_begin(self, run_id: str, first: Event, source: str | None) -> StoredRun | None:
        db, viewer, copy = self._db, self._viewer, self._copy
        stored = self._known.get(run_id)
        if stored:
            viewer.check_change(stored.origin.user, run_id)
            if stored.source != source and not _may_take(db, source, stored, first):
                return None
        if type(first) is not Run:
            return stored
        origin = _origin_of(db, viewer, first, stored, self._origin)
        if _is_forgotten(db, self._state, first):
            return None
        if copy:
            stored = runs.begin(db, first, Place(copy.project, copy.worktree), source, origin)
        else:
            stored = self._placer.begin(first, stored, source, origin)
        if (source or copy) and self._has_span_runs:
            take_over_from_spans(db, stored, viewer)
        return stored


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
    return state.is_any_forgotten(*family) or (db.is_shared and is_any_forgotten(db, family))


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
