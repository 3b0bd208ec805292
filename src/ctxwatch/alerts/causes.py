"""Which events raise an alert."""

from typing import NamedTuple

from ctxwatch import events as ev
from ctxwatch.analysis.gauge import STATUSES, status_of
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.events import Event, Item, Json, Request

# An older cause is history: it is stored, and nobody is told.
FRESH_MS = 10 * 60 * 1000


class Cause(NamedTuple):
    kind: str
    episode: str
    at: int
    details: Json


class AlertWatch:
    """Feeds a monitor, and reports each level once a stretch and each loop once."""

    def __init__(self, monitor: Monitor, saved: list[int] | None = None) -> None:
        self._monitor = monitor
        self._stretch, self._level = saved or (0, 0)

    def feed(self, event: Event) -> list[Cause]:
        causes = []
        if loop := self._monitor.feed(event):
            details = {key: loop[key] for key in ("rule", "tool", "label", "count", "tokens")}
            details["calls"] = list(loop["calls"])
            causes.append(Cause("loop", loop["id"], loop["ended_at"], details | self._fullness()))
        # A reply's own items are covered by the output count of its request.
        if type(event) is Request or (type(event) is Item and event.kind not in ev.MODEL_OUTPUT):
            causes += [] if event.inherited else self._check_level(event.at)
        return causes

    def save(self) -> list[int]:
        return [self._stretch, self._level]

    def _check_level(self, at: int) -> list[Cause]:
        monitor, tracker = self._monitor, self._monitor.tracker
        if self._stretch != tracker.compactions:
            self._stretch, self._level = tracker.compactions, 0
        tokens = tracker.used + tracker.pending
        status = status_of(tokens, monitor.limits, monitor.evidence.settings)
        if STATUSES.index(status) <= self._level:
            return []
        self._level = STATUSES.index(status)
        return [Cause(status, str(self._stretch), at, self._fullness())]

    def _fullness(self) -> Json:
        gauge = self._monitor.gauge()
        return {
            "used": gauge["used"] + gauge["pending"],
            "limit": self._monitor.limits.limit,
            **{key: gauge[key] for key in ("compacts_at", "limit_is_guess", "requests_left")},
        }
