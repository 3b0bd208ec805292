"""The gauge of a long transcript from its two ends, for as long as the store lacks the middle."""

import os
from collections.abc import Iterable
from typing import BinaryIO

from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients.transcript import Transcript
from ctxwatch.events import Compaction, Event, Request, Run
from ctxwatch.ingest.decoding import fast_decoder, open_transcript

END_BYTES = 1 << 20
_STEP_BYTES = 1 << 15


def glance(path: str, evidence: Evidence) -> list[Monitor]:
    try:
        with open_transcript(path) as file:
            size, tail = os.fstat(file.fileno()).st_size, END_BYTES
            while True:
                monitors, is_measured = _read_ends(path, file, size - tail, evidence)
                if is_measured or tail >= size:
                    return monitors
                tail *= 4
    except OSError:
        return []  # the importer reports it


def _read_ends(
    path: str, file: BinaryIO, tail_start: int, evidence: Evidence
) -> tuple[list[Monitor], bool]:
    """The start says whose run it is and what it loaded; the end says how full it is."""
    monitors: dict[str, Monitor] = {}

    def feed(events: Iterable[tuple[str, Event]]) -> bool:
        """Returns whether they tell the main run's size."""
        is_measured = False
        for run_id, event in events:
            if type(event) is Run:
                monitors[run_id] = Monitor(event, evidence)
                continue
            monitors[run_id].feed(event)
            is_measured |= type(event) in (Request, Compaction) and run_id == next(iter(monitors))
        return is_measured

    transcript = Transcript(path, None, fast_decoder, keeps_text=False)
    while transcript.offset < END_BYTES:
        stop = transcript.offset + _STEP_BYTES
        if feed(transcript.read_until(file, stop)) or transcript.offset < stop:
            break
    is_whole = tail_start <= transcript.offset
    if not is_whole:
        transcript.skip_to(file, tail_start)
        for monitor in monitors.values():
            monitor.tracker.skip_ahead()
    is_measured = feed(transcript.read(file))
    return list(monitors.values()), is_whole or is_measured
