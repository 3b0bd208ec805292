"""Which events raise an alert."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxwatch.analysis.gauge import STATUSES, thresholds_of
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients.proxy import PROXY, is_alerted_elsewhere
from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, Item, Json, Request

# An alert whose cause is older than this is stored, but not sent.
FRESH_MS = 10 * 60 * 1000


class Cause(NamedTuple):
    kind: str
    episode: str
    at: int
    details: Json


class AlertWatch:
    """Feeds a monitor. Reports each status once between compactions, and each loop once."""

    def __init__(self, monitor: Monitor, saved: list[int] | None = None) -> None:
        self._monitor = monitor
        self._stretch, self._level = saved or (0, 0)

    def feed(self, events: Iterable[Event]) -> Iterator[Cause]:
        monitor = self._monitor
        for cause in self._causes(events):
            if monitor.run.client != PROXY or not is_alerted_elsewhere(monitor.tracker.facts):
                yield cause

    def _causes(self, events: Iterable[Event]) -> Iterator[Cause]:
        monitor, tracker = self._monitor, self._monitor.tracker
        limits, thresholds = None, (0.0, 0.0, 0.0)
        for event in events:
            if loop := monitor.feed(event):
                details = {key: loop[key] for key in ("rule", "tool", "label", "count", "tokens")}
                details["calls"] = list(loop["calls"])
                yield Cause("loop", loop["id"], loop["ended_at"], details | self._fullness())
            if type(event) is Item:
                # A reply's own items are covered by the output count of its request.
                if event.kind in ev.MODEL_OUTPUT or event.inherited:
                    continue
            elif type(event) is not Request or event.inherited:
                continue
            if self._stretch != tracker.compactions:
                self._stretch, self._level = tracker.compactions, 0
            if limits is not monitor.limits:
                limits = monitor.limits
                thresholds = thresholds_of(limits, monitor.evidence.settings)
            level = bisect_right(thresholds, tracker.expected)
            if level > self._level:
                self._level = level
                yield Cause(STATUSES[level], str(self._stretch), event.at, self._fullness())

    def save(self) -> list[int]:
        return [self._stretch, self._level]

    def _fullness(self) -> Json:
        gauge = self._monitor.gauge()
        return {
            "used": gauge["used"] + gauge["pending"],
            "limit": self._monitor.limits.limit,
            "compacts_at": gauge["compacts_at"],
            "limit_is_guess": gauge["limit_is_guess"],
            "requests_left": gauge["requests_left"],
        }
