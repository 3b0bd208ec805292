"""A server's cache of run details and usage, invalidated when the store changes."""

import threading
from collections.abc import Callable
from typing import TypeVar

from ctxwatch.core.events import Json, now
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live.cached_run import CachedRun
from ctxwatch.reports.usage import Priced, priced, summed
from ctxwatch.sources.discovery import LIVE_MS
from ctxwatch.store import browse
from ctxwatch.store.runs import StoredRun

T = TypeVar("T")
_HOUR_MS = 3_600_000
_MOST_FILTERS = 4
# In events, three for a tool call. Cached answers take about 500 bytes for each, replays 1,000.
_MOST_KEPT = 50_000
_LEAST_PER_RUN = 500  # what a shorter run counts as, which bounds the number of runs
_MOST_IN_REPLAYS = 20_000


class ReportCache:
    """For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs: dict[int, CachedRun] = {}  # by key, least recently used first
        self._earlier: dict[object, list[Priced]] = {}

    def of_history(
        self, workspace: Workspace, stored: StoredRun, report: Callable[[Workspace, CachedRun], T]
    ) -> T:
        with self._lock:
            kept = self._runs[stored.key] = self._runs.pop(stored.key, CachedRun(stored))
        with kept.lock:
            kept.update(workspace)
            self._trim()
            return report(workspace, kept)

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

    def _trim(self) -> None:
        with self._lock:
            in_all = in_replays = 0
            for key, kept in reversed(list(self._runs.items())):
                if in_all > _MOST_KEPT:
                    del self._runs[key]
                elif in_replays > _MOST_IN_REPLAYS or kept.stored.updated_at < now() - LIVE_MS:
                    kept.replay = None
                in_all += max(_LEAST_PER_RUN, kept.stored.events)
                in_replays += kept.stored.events if kept.replay else 0
