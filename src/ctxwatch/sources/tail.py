"""The gauge of a long transcript from its two ends, without the store.

Hooks import this module, so it stays light.
"""

import os
from collections.abc import Iterable
from typing import BinaryIO

from ctxwatch.analysis.limits import LEARN_FROM_LAST, Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core.events import Compaction, Event, Json, Request, Run
from ctxwatch.core.state import SeenCompaction
from ctxwatch.formats.jsonl import MAX_HOOK_LINE_BYTES
from ctxwatch.sources.decoding import fast_decoder, open_transcript
from ctxwatch.sources.transcript import DecoderMaker, Transcript

END_BYTES = 1 << 20
_STEP_BYTES = 1 << 15


class Reading:
    """A place in a transcript, and the monitors of its runs up to there. It can be saved."""

    def __init__(
        self,
        path: str,
        evidence: Evidence,
        decoder_for: DecoderMaker | None = None,
        saved: Json | None = None,
    ) -> None:
        position = saved["position"] if saved else None
        self.transcript = Transcript(
            path, position, decoder_for, keeps_text=False, most_line_bytes=MAX_HOOK_LINE_BYTES
        )
        self.monitors: dict[str, Monitor] = {}
        # By run, the time of the latest compaction of its own. Unlike a count, that does not
        # depend on how much of the file was skipped.
        self.compacted_at: dict[str, int] = saved["compacted_at"] if saved else {}
        self._evidence = evidence
        for run, checkpoint, lessons in saved["runs"] if saved else ():
            opened = Run(*run[: len(Run._fields)])  # a newer ctxwatch may save more
            monitor = self.monitors[opened.id] = Monitor(opened, evidence, checkpoint)
            monitor.lessons = [SeenCompaction(*lesson) for lesson in lessons]

    def feed(self, events: Iterable[tuple[str, Event]]) -> bool:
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

    def save(self) -> Json:
        return {
            "position": self.transcript.position,
            "compacted_at": self.compacted_at,
            "runs": [
                (m.run, m.save(), m.lessons[-LEARN_FROM_LAST:]) for m in self.monitors.values()
            ],
        }


def glance(path: str, evidence: Evidence) -> list[Monitor]:
    try:
        with open_transcript(path) as file:
            return list(read_ends(path, file, evidence, END_BYTES, fast_decoder).monitors.values())
    except OSError:
        return []  # the importer reports it


def read_ends(
    path: str,
    file: BinaryIO,
    evidence: Evidence,
    end_bytes: int,
    decoder_for: DecoderMaker | None = None,
) -> Reading:
    """The start says whose run it is and what it loaded; the end says how full it is."""
    size, tail = os.fstat(file.fileno()).st_size, end_bytes
    while True:
        reading = Reading(path, evidence, decoder_for)
        transcript = reading.transcript
        while transcript.offset < END_BYTES:
            stop = transcript.offset + _STEP_BYTES
            if reading.feed(transcript.read_until(file, stop)) or transcript.offset < stop:
                break
        is_whole = size - tail <= transcript.offset
        if not is_whole:
            transcript.skip_to(file, size - tail)
            for monitor in reading.monitors.values():
                monitor.tracker.skip_ahead()
        if reading.feed(transcript.read(file)) or is_whole:
            return reading
        tail *= 4
