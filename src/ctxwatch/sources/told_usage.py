"""A transcript without token counts, together with those that its client told a hook.

Each report notes how long the transcript was, which gives it its place among the records.
"""

import os

from ctxwatch.core.events import Compaction, Event, Facts, Json, Request
from ctxwatch.core.state import State, ToldUsage
from ctxwatch.formats.source import Batch
from ctxwatch.sources.transcript import Transcript


def with_reports(stamp: str, run_id: str) -> str:
    """A transcript's stamp, which then also changes with each report."""
    try:
        return f"{stamp}+{os.path.getsize(State().told_usage_file(run_id))}"
    except OSError:
        return stamp


class ToldTranscript(Transcript):
    """Its cursor also holds how many bytes of reports have been `told`."""

    def __init__(
        self, key: str, cursor: Json | None, run_id: str, *, keeps_text: bool, hook_of: str | None
    ) -> None:
        super().__init__(key, cursor, keeps_text=keeps_text, hook_of=hook_of)
        self._run_id = run_id

    def stamp(self) -> str:
        return with_reports(super().stamp(), self._run_id)

    def continues(self, stamp: str, fingerprint: str) -> bool:
        told_bytes = int(self.stamp().partition("+")[2] or 0)
        has_all = told_bytes >= self.cursor.get("told", 0)
        return has_all and super().continues(stamp.partition("+")[0], fingerprint)

    def is_backup(self, stamp: str) -> bool:
        return super().is_backup(stamp.partition("+")[0])

    def read(self, most_bytes: int) -> Batch:
        events: list[tuple[str, Event]] = []
        stop = self.offset + most_bytes
        for end, told in State().told_usage(self._run_id, self.cursor.get("told", 0)):
            # One from before the first record waits for that, which opens the run.
            place = max(1, told.transcript_bytes)
            if self.offset < place:
                events += super().read(min(place, stop) - self.offset).events
                if stop <= self.offset < place:
                    return Batch(events, most_bytes > 0)
            if not (self._reader and self._reader.run_id):
                break
            events += [(self._reader.run_id, event) for event in _events_of(told, f"told {end}")]
            self.cursor["told"] = end
        if self.offset >= stop:
            return Batch(events, most_bytes > 0)
        rest = super().read(stop - self.offset)
        return Batch(events + rest.events, rest.has_more)


def _events_of(told: ToldUsage, own_id: str) -> list[Event]:
    """A request without a model has no price: the client tells its size, and not its bill."""
    events: list[Event] = [Facts(model=told.model or None, window=told.window or None)]
    if told.used:
        events.append(Request(own_id, told.at, None, told.used, 0))
    if told.compaction:
        events.append(Compaction(own_id, told.at, told.compaction, told.used or None))
    return events
