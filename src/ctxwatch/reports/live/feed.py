"""What happens in live runs, as it reaches the store from this process or any other."""

from collections import deque
from collections.abc import Iterator
from heapq import merge
from itertools import islice
from typing import NamedTuple

from ctxwatch.alerts.causes import FRESH_MS
from ctxwatch.analysis.calls import ToolCall, calls_made
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, End, Event, Item, Json, Request, Run, now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import LIVE_MS
from ctxwatch.store import alerts, history, runs
from ctxwatch.store.alerts import Alert
from ctxwatch.store.runs import StoredRun

LOG_LINES = 60
_TREND_REQUESTS = 80
_PAGE = 200


class Happening(NamedTuple):
    kind: str  # run_started, prompt, tool_call, compaction or run_ended
    key: str  # with the kind, unique in its run
    at: int
    run: Run
    gauge: Gauge | None = None  # just after a tool call
    call: ToolCall | None = None
    tokens: int | None = None


News = Happening | Alert


class _Shown(NamedTuple):
    """What the overview shows of a run."""

    latest: deque[Happening]
    trend: deque[int]


class _RunFeed:
    """One run's happenings. Tokens are as first estimated, before a request has measured them."""

    def __init__(self, key: int, monitor: Monitor) -> None:
        self.key = key  # a deleted run's id may come back as another's
        self.monitor = monitor
        self.seen = self.fed_at = 0
        started = Happening("run_started", "", monitor.run.at, monitor.run)
        self.shown = _Shown(deque([started], LOG_LINES), deque(maxlen=_TREND_REQUESTS))
        self._open: dict[str, Item] = {}

    def feed(self, event: Event, with_gauges: bool) -> list[Happening]:
        monitor, run = self.monitor, self.monitor.run
        tracker = monitor.tracker
        before, request_id = tracker.expected, tracker.request_id
        monitor.feed(event)
        self.seen += 1
        found: list[Happening] = []
        if type(event) is Request and event.id != request_id:
            self.shown.trend.append(event.context_tokens)
        elif type(event) is End:
            found = [Happening("run_ended", str(event.at), event.at, run)]
        elif type(event) is Compaction and not event.inherited:
            tokens = event.tokens_before or before
            found = [Happening("compaction", event.id, event.at, run, tokens=tokens)]
        elif type(event) is Item and not event.inherited:
            found = list(self._of_item(event, with_gauges))
        self.shown.latest.extend(found)
        return found

    def _of_item(self, item: Item, with_gauges: bool) -> Iterator[Happening]:
        run, scale = self.monitor.run, self.monitor.tracker.scale
        if item.kind == ev.USER:
            yield Happening("prompt", item.handle, item.at, run, tokens=scale.of(item))
        elif item.kind == ev.TOOL_INPUTS and item.call_id:
            self._open[item.call_id] = item
        elif item.kind == ev.TOOL_RESULTS and (begun := self._open.pop(item.call_id, None)):
            gauge = self.monitor.gauge() if with_gauges and item.at > now() - FRESH_MS else None
            for call in calls_made(begun, item, scale.of(begun), scale.of(item)):
                yield Happening("tool_call", call.id, item.at, run, gauge, call, call.tokens)


class Feed:
    """Starts from the store as it is. `news` then gives each later happening and alert once."""

    def __init__(self, workspace: Workspace) -> None:
        self.wants_gauges = False  # with each tool call
        self._workspace = workspace
        self._shown: dict[str, _Shown] = {}
        self._run_feeds: dict[str, _RunFeed] = {}  # of the runs that have changed lately
        # By run, the happenings already announced and their times, so that a replay repeats none.
        self._told: dict[str, dict[tuple[str, str], int]] = {}
        db = workspace.db
        self._change, self._alert = runs.last_change(db), alerts.last_key(db)
        with db.reading():
            self._advance(runs.active_since(db, now() - LIVE_MS))

    def news(self) -> list[News]:
        """Happenings and alerts since the last call, without old ones that were just imported."""
        db = self._workspace.db
        # Alerts first: the calls that caused them are then sure to be among the happenings.
        fired: list[Alert] = []
        while page := alerts.after(db, self._alert, _PAGE):
            fired, self._alert = fired + page, page[-1].key
        happened: list[Happening] = []
        with db.reading():
            while changed := runs.changed_after(db, self._change, _PAGE):
                self._change = changed[-1].changed
                happened += self._advance([s for s in changed if s.updated_at >= now() - LIVE_MS])
        fresh: list[News] = [*happened, *fired]
        return [each for each in sorted(fresh, key=lambda e: e.at) if each.at > now() - FRESH_MS]

    def log(self) -> list[Json]:
        """The latest happenings of all recent runs, the newest first."""
        self._drop_the_past()
        logs = (reversed(each.latest) for each in self._shown.values())
        newest = islice(merge(*logs, key=lambda each: -each.at), LOG_LINES)
        return [self._describe(each) for each in sorted(newest, key=lambda each: -each.at)]

    def trends(self) -> dict[str, list[int]]:
        """For each recent run, the size of its latest requests."""
        return {run_id: list(each.trend) for run_id, each in self._shown.items()}

    def _advance(self, changed: list[StoredRun]) -> list[Happening]:
        """To be called in the transaction in which these runs were read."""
        workspace, evidence = self._workspace, self._workspace.evidence()
        known = [
            (stored, run_feed.seen)
            for stored in changed
            if (run_feed := self._run_feeds.get(stored.run.id))
            and run_feed.key == stored.key
            and run_feed.monitor.evidence.settings == evidence.settings
        ]
        added = history.events_after_each(workspace.db, known)
        new_events = {stored.key: events for (stored, _), events in zip(known, added, strict=True)}
        news: list[Happening] = []
        for stored in changed:
            run_id, found = stored.run.id, list[Happening]()
            if (events := new_events.get(stored.key)) is None:
                stored = runs.by_key(workspace.db, stored.key) or stored  # with its checkpoint
                monitor = Monitor(stored.run, workspace.evidence_for(stored, evidence))
                self._run_feeds[run_id] = begun = _RunFeed(stored.key, monitor)
                self._shown[run_id] = begun.shown
                events = history.events_of(workspace.db, stored)
                found += begun.shown.latest
            run_feed, stale = self._run_feeds[run_id], now() - FRESH_MS
            run_feed.fed_at = now()
            found += [
                each
                for event in events
                for each in run_feed.feed(event, self.wants_gauges)
                if each.at > stale
            ]
            told = self._told.setdefault(run_id, {})
            news += [each for each in found if each[:2] not in told]
            told.update((each[:2], each.at) for each in found)
            while told and next(iter(told.values())) <= stale:
                del told[next(iter(told))]
        return news

    def _drop_the_past(self) -> None:
        """And whatever has been forgotten."""
        recent = runs.ids_active_since(self._workspace.db, now() - LIVE_MS)
        for run_id in self._shown.keys() - recent:
            del self._shown[run_id]
        for run_id, run_feed in list(self._run_feeds.items()):
            # Another machine's clock may be ahead.
            active_at = max(run_feed.fed_at, run_feed.monitor.tracker.updated_at)
            if run_id not in recent or active_at < now() - FRESH_MS:
                del self._run_feeds[run_id], self._told[run_id]

    def _describe(self, happening: Happening) -> Json:
        call, show = happening.call, self._workspace.show
        prompt_handle = happening.key if happening.kind == "prompt" else None
        return {
            "id": f"{happening.run.id} {happening.kind} {happening.key}",
            "kind": happening.kind,
            "at": iso_time(happening.at),
            "run_id": happening.run.id,
            "handle": call.handle if call else prompt_handle,
            "tool": show(call.name) if call else None,
            "label": show(call.label) if call else None,
            "tokens": happening.tokens,
            "failed": bool(call and call.failed),
        }
