"""The gauge of a long transcript from its two ends, for as long as the store lacks the middle."""

import os
from typing import BinaryIO

from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients.transcript import Transcript
from ctxwatch.events import Compaction, Event, Request, Run
from ctxwatch.ingest.decoding import fast_decoder

END_BYTES = 1 << 20


def glance(path: str, evidence: Evidence) -> list[Monitor]:
    try:
        with open(path, "rb") as file:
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

    def feed(events: list[tuple[str, Event]]) -> bool:
        for run_id, event in events:
            if type(event) is Run:
                monitors[run_id] = Monitor(event, evidence)
            else:
                monitors[run_id].feed(event)
        main = next(iter(monitors), None)
        return any(run == main and type(e) in (Request, Compaction) for run, e in events)

    transcript = Transcript(path)
    for events in transcript.read_by_line(file, fast_decoder()):
        if feed(events) or transcript.offset > END_BYTES:
            break
    is_whole = tail_start <= transcript.offset
    if not is_whole:
        transcript.skip_to(file, tail_start)
        for monitor in monitors.values():
            monitor.tracker.skip_ahead()
    measurements = sum(map(feed, transcript.read_by_line(file, fast_decoder())))
    return list(monitors.values()), is_whole or measurements > 0
