"""What replaying a run gave, cached until the run changes. A live run's replay carries on."""

import json
import threading

from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.detail import past_of, present_of
from ctxwatch.reports.lookup import with_text
from ctxwatch.reports.startup import earlier_startups
from ctxwatch.reports.window import window_of
from ctxwatch.store import history, runs, sources
from ctxwatch.store.runs import StoredRun


class CachedRun:
    """Callers hold `lock`, and call `update` first."""

    def __init__(self, stored: StoredRun) -> None:
        self.lock = threading.Lock()
        self.stored = stored
        self.replay: Replay | None = None  # anyone may drop it
        self._terms: object = None  # the replay's other inputs: a change invalidates it
        self._version: object = None
        self._checksum = 0
        self._checkpoint: Json = {}
        self._past: Json = {}
        self._window: Json = {}

    def update(self, workspace: Workspace) -> None:
        db = workspace.db
        with db.reading():
            stored = runs.by_key(db, self.stored.key)
            if stored is None:
                raise NotFoundError(f"no run {self.stored.run.id!r}")
            read = sources.progress_of(db, stored.source) if stored.source else None
            text_ends = read.text_bytes if read and read.text_bytes < read.read_bytes else None
            terms = (stored.run, workspace.settings, stored.text_pruned_before, text_ends)
            startups = earlier_startups(db, stored)
            if (version := (terms, stored.generation, stored.changed, startups)) == self._version:
                self.stored = stored
                return
            replay, self.replay, seen = self.replay, None, self.stored.events
            events = None
            if replay and terms == self._terms:
                is_same_so_far = history.checksum(db, stored, seen) == self._checksum
                events = history.events_after(db, stored, seen) if is_same_so_far else None
            if replay is None or events is None:
                replay = Replay(stored.run, workspace.evidence_for(stored))
                events = history.events_of(db, stored)
            for event in with_text(db, stored, replay, events):
                replay.feed(event)
            self._checksum = history.checksum(db, stored, stored.events)
        can_carry_on = not replay.is_compacting
        replay.finish()
        self._past = past_of(workspace, replay, startups)
        self._window = window_of(workspace, replay)
        self._checkpoint = json.loads(json.dumps(replay.monitor.save()))
        self.stored, self._terms, self._version = stored, terms, version
        self.replay = replay if can_carry_on else None

    def detail(self, workspace: Workspace) -> Json:
        """As `run_detail`."""
        stored = self.stored
        monitor = Monitor(stored.run, workspace.evidence_for(stored), self._checkpoint)
        problems = sources.problems_of(workspace.db, stored.source) if stored.source else []
        present = present_of(workspace, monitor, stored.project, problems, stored)
        return {**present, **self._past}

    def window(self) -> Json:
        return self._window
