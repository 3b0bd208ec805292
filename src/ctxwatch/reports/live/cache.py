"""A server's cache of run details and usage, invalidated when the store changes."""

import json
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from ctxwatch.analysis.item_costs import item_costs
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json, now
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.conversation import conversation_of
from ctxwatch.reports.detail import past_of, present_of
from ctxwatch.reports.lookup import stored_history, with_text
from ctxwatch.reports.startup import earlier_startups
from ctxwatch.reports.usage import Priced, priced, summed
from ctxwatch.reports.window import window_of
from ctxwatch.sources.discovery import LIVE_MS
from ctxwatch.store import browse, history, runs, sources
from ctxwatch.store.runs import StoredRun

T = TypeVar("T")
_HOUR_MS = 3_600_000
_MOST_FILTERS = 4
# In events, three for a tool call. Cached answers take about 500 bytes for each, replays 1,000.
_MOST_KEPT = 50_000
_LEAST_PER_RUN = 500  # what a shorter run counts as, which bounds the number of runs
_MOST_IN_REPLAYS = 20_000
_KEPT_UNASKED_S = 180


class CachedRun:
    """What replaying a run gave, until the run changes. A live run's replay carries on.

    Callers hold `lock`, and call `update` first.
    """

    def __init__(self, stored: StoredRun) -> None:
        self.lock = threading.Lock()
        self.stored = stored
        self.asked_at = 0.0
        self.replay: Replay | None = None  # anyone may drop it
        self._terms: object = None  # the replay's other inputs: a change invalidates it
        self._version: object = None
        self._checksum = 0
        self._checkpoint: Json = {}
        self._past: Json = {}
        self._window: Json = {}
        self._conversation: Json | None = None  # made when it is first asked for

    def update(self, workspace: Workspace) -> None:
        db = workspace.db
        with db.reading():
            stored = runs.by_key(db, self.stored.key)
            if stored is None:
                raise NotFoundError(f"no run {self.stored.run.id!r}")
            read = sources.progress_of(db, stored.source) if stored.source else None
            text_ends = read.text_bytes if read and read.text_bytes < read.read_bytes else None
            words = (stored.is_withheld, stored.text_pruned_before, text_ends)
            terms = (stored.run, workspace.settings._replace(transcripts=()), words)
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
        costs = item_costs(replay, cache(workspace.rates_of))
        self._past = past_of(workspace, replay, startups, costs)
        self._window = window_of(workspace, replay, costs)
        self._conversation = None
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

    def conversation(self, workspace: Workspace) -> Json:
        if self._conversation is None:
            replay = self.replay or stored_history(workspace, self.stored.run.id).replay
            self._conversation = conversation_of(workspace, replay, self.stored.is_withheld)
        return self._conversation


class ReportCache:
    """For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs: dict[tuple[int, bool], CachedRun] = {}  # least recently used first
        self._earlier: dict[object, list[Priced]] = {}

    def of_history(
        self, workspace: Workspace, stored: StoredRun, report: Callable[[Workspace, CachedRun], T]
    ) -> T:
        name = (stored.key, stored.is_withheld)  # a run with its words, or without
        with self._lock:
            kept = self._runs[name] = self._runs.pop(name, CachedRun(stored))
            kept.asked_at = time.monotonic()
        with kept.lock:
            kept.update(workspace)
            try:
                return report(workspace, kept)
            finally:
                self.trim()

    def usage(self, workspace: Workspace, by: str, where: Filter) -> Json:
        """As `usage.usage`. Agents at work change only the latest hours, so the rest is kept."""
        db, cut = workspace.db, (now() // _HOUR_MS - 1) * _HOUR_MS
        before = where._replace(until=cut if where.until is None else min(cut, where.until))
        question = (before, browse.version_before(db, cut))
        earlier = self._earlier.get(question)
        if earlier is None:
            if len(self._earlier) >= _MOST_FILTERS:
                self._earlier = {}
            earlier = self._earlier[question] = priced(db, before)
        latest = priced(db, where._replace(since=max(cut, where.since or 0)))
        return summed(workspace, by, earlier + latest)

    def trim(self) -> bool:
        """Drops what is over the limits, or has not been asked for lately. True if a run went."""
        with self._lock:
            in_all = in_replays = 0
            count, stale = len(self._runs), time.monotonic() - _KEPT_UNASKED_S
            for key, kept in reversed(list(self._runs.items())):
                if in_all > _MOST_KEPT or kept.asked_at < stale:
                    del self._runs[key]
                elif in_replays > _MOST_IN_REPLAYS or kept.stored.updated_at < now() - LIVE_MS:
                    kept.replay = None
                in_all += max(_LEAST_PER_RUN, kept.stored.events)
                in_replays += kept.stored.events if kept.replay else 0
            return len(self._runs) < count
