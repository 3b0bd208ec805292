"""The gauges of a session without the store: from its two ends, or from a saved checkpoint."""

from collections.abc import Iterable

from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.triggers import LEARN_FROM_LAST
from ctxwatch.core.events import Compaction, Event, Json, Request, Run
from ctxwatch.core.state import SeenCompaction
from ctxwatch.formats.source import Source
from ctxwatch.sources.opening import open_source

END_BYTES = 1 << 20
_STEP_BYTES = 1 << 15
_MOST_STALLED_BYTES = 4 << 20  # more text than any window holds
_MOST_NEW_BYTES = 8 << 20  # further behind than this, a checkpoint is slower than the two ends


class Tail:
    """The monitors of a source's runs, as far as it has been read."""

    def __init__(self, source: Source, evidence: Evidence) -> None:
        self._source = source
        self._evidence = evidence
        self.monitors: dict[str, Monitor] = {}
        # By run, the time of the latest compaction of its own. Unlike a count, that does not
        # depend on how much of the source was skipped.
        self.compacted_at: dict[str, int] = {}

    def read_ends(self, tail_bytes: int) -> None:
        """The start says whose run it is and what it loaded; the end says how full it is."""
        source = self._source
        while True:
            source.restart()
            self.monitors = {}
            has_more = True
            while has_more and source.offset < END_BYTES:
                events, has_more = source.read(_STEP_BYTES)
                has_more = not self._feed(events) and has_more
            if has_skipped := source.skip_to_last(tail_bytes):
                for monitor in self.monitors.values():
                    monitor.skip_ahead()
            before = dict(self.compacted_at)
            tells_size = self._feed(source.events())
            if not has_skipped or (tells_size and self._is_enough(tail_bytes, before)):
                return
            tail_bytes *= 4

    def _is_enough(self, tail_bytes: int, compacted_before: dict[str, int]) -> bool:
        """Usage that stands still hides all that was added since it last moved, so that is read."""
        main = next(iter(self.monitors.values()))
        has_compacted = self.compacted_at != compacted_before
        return main.tracker.has_usage_moved or has_compacted or tail_bytes >= _MOST_STALLED_BYTES

    def resume(self, saved: Json) -> bool:
        """Read on from a checkpoint. False if that no longer fits the source, or is damaged."""
        source = self._source
        try:
            # Even if the rest is of no use: a compaction in a skipped part is still the latest.
            self.compacted_at = dict(saved["compacted_at"])
            source.restart(saved["position"])
            is_same = source.continues(saved["stamp"], saved["fingerprint"])
            if not is_same or source.skip_to_last(_MOST_NEW_BYTES):
                return False
            for run, checkpoint, lessons in saved["runs"]:
                opened = Run(*run[: len(Run._fields)])  # a newer ctxwatch may save more
                monitor = self.monitors[opened.id] = Monitor(opened, self._evidence, checkpoint)
                monitor.lessons = [SeenCompaction(*lesson) for lesson in lessons]
            self._feed(source.events())
        except (LookupError, TypeError, ValueError, AttributeError, OSError):
            return False
        return True

    def checkpoint(self, stamp: str) -> Json:
        """`stamp` is the source's from before it was read."""
        return {
            "position": self._source.cursor,
            "stamp": stamp,
            "fingerprint": self._source.fingerprint(),
            "compacted_at": self.compacted_at,
            "runs": [
                (m.run, m.save(), m.lessons[-LEARN_FROM_LAST:]) for m in self.monitors.values()
            ],
        }

    def _feed(self, events: Iterable[tuple[str, Event]]) -> bool:
        """Returns whether they tell the main run's size."""
        monitors, is_measured = self.monitors, False
        for run_id, event in events:
            if type(event) is Run:
                monitors[run_id] = Monitor(event, self._evidence)
                continue
            monitors[run_id].feed(event)
            if type(event) is Compaction and not event.inherited:
                self.compacted_at[run_id] = event.at
            is_measured |= type(event) in (Request, Compaction) and run_id == next(iter(monitors))
        return is_measured


def monitors_from_ends(key: str, evidence: Evidence) -> list[Monitor]:
    try:
        with open_source(key, keeps_text=False) as source:
            tail = Tail(source, evidence)
            tail.read_ends(END_BYTES)
    except OSError:
        return []  # the importer reports it
    return list(tail.monitors.values())
