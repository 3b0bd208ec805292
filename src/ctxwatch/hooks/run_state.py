"""A run as a hook or the status line sees it: from the new end of its transcript, with no store.

Hooks import this module, so it stays light.
"""

import os
import zlib
from collections.abc import Callable
from typing import BinaryIO

from ctxwatch.analysis.limits import gather_evidence, is_same_model
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients.claude_code.status import StatusCall
from ctxwatch.clients.dialects import Call
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Compaction, Facts, Json, Request, Run, now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.settings import Mistake, settings_despite_mistakes
from ctxwatch.core.state import State
from ctxwatch.core.wording import snippet
from ctxwatch.sources.decoding import open_transcript
from ctxwatch.sources.tail import Reading, read_ends

OnError = Callable[[BaseException], None]

_TAIL_BYTES = 1 << 18  # read of a transcript that has no checkpoint
_MOST_NEW_BYTES = 8 << 20  # further behind than this, a checkpoint is of no use
_FINGERPRINT_BYTES = 512


class LiveRun:
    def __init__(self, call: Call, on_error: OnError) -> None:
        self.call = call
        self.settings, self.mistakes = settings_despite_mistakes()
        if self.mistakes:  # for `doctor`, which may be run without the client's variables
            on_error(CtxwatchError(self.mistakes[0].message))
        self.state = state = State()
        self.is_forgotten = state.is_any_forgotten(call.run_id, call.session_id)
        self.compacted_at = 0  # names the present stretch
        self._on_error = on_error
        self._report = state.reported(call.run_id)
        # This call's report counts even if it cannot be written to `state/`.
        evidence = gather_evidence(self.settings, state)
        self._evidence = evidence._replace(reported=lambda _: self._report)

    def leave_note(self, topic: str, note: Json) -> None:
        """A full disk costs the next call some time, and this one nothing."""
        try:
            if self.call.run_id and not self.is_forgotten:
                self.state.leave_note(self.call.run_id, topic, note)
        except CtxwatchError as error:
            self._on_error(error)

    def report_window(self, works_to: list[int] | None = None) -> None:
        """Keep what the client said of its window, for this call and for every other view."""
        call, known = self.call, self._report
        if not call.window:
            return
        report: Json = {"window": call.window, "model": call.model.removesuffix("[1m]")}
        match known.get("works_to") if report.items() <= known.items() else None:
            case [int(low), int(high)]:
                new_low, new_high = works_to or (low, high)
                if max(low, new_low) <= min(high, new_high):  # else the window has been changed
                    works_to = [max(low, new_low), min(high, new_high)]
        self._report = {**report, "works_to": works_to}
        if self._report != known:
            self.leave_note("reported", self._report)

    def read(self) -> Monitor | None:
        """None while the transcript holds no conversation, as at the start of a session."""
        path = self.call.transcript
        if not os.path.isfile(path):
            return None
        with open_transcript(path) as file:
            reading = self._catch_up(file)
        monitors = reading.monitors
        monitor = monitors.get(self.call.run_id) or next(iter(monitors.values()), None)
        if monitor is None:
            if problems := reading.transcript.problems:
                raise CtxwatchError(f"{path}: {problems[0]}")
            return None
        self.compacted_at = reading.compacted_at.get(monitor.run.id, 0)
        return monitor

    def unlogged_run(self) -> Monitor:
        call = self.call
        run = Run(call.run_id, call.session_id, call.client, now(), cwd=call.cwd)
        return Monitor(run, self._evidence)

    def is_outdated(self, monitor: Monitor) -> bool:
        """Whether a compaction that is not in the transcript yet has followed its last request."""
        last = self.state.note(self.call.run_id, "compacted").get("after_request")
        return monitor.tracker.measured and last == monitor.tracker.request_id

    def show(self, text: str, most_chars: int = 200) -> str:
        from ctxwatch.redact import Redactor  # only a loop's name needs it

        return snippet(text, Redactor(self.settings.redact_patterns), most_chars) if text else ""

    def _catch_up(self, file: BinaryIO) -> Reading:
        saved = self.state.note(self.call.run_id, "checkpoint")
        reading = self._carry_on(file, saved)
        if reading is None:
            reading = read_ends(self.call.transcript, file, self._evidence, _TAIL_BYTES)
            if saved.get("path") == self.call.transcript:
                # A compaction in the part that was skipped is still the latest one.
                known = saved.get("compacted_at")
                known = known if isinstance(known, dict) else {}
                reading.compacted_at = known | reading.compacted_at
            saved = {}
        position = reading.transcript.position
        mark = _fingerprint(file, reading.transcript.offset)
        if mark != saved.get("mark") and "document" not in position:
            self.leave_note(
                "checkpoint", {**reading.save(), "path": self.call.transcript, "mark": mark}
            )
        return reading

    def _carry_on(self, file: BinaryIO, saved: Json) -> Reading | None:
        if saved.get("path") != self.call.transcript:
            return None
        try:
            offset = saved["position"]["offset"]
            new_bytes = os.fstat(file.fileno()).st_size - offset
            if not 0 <= new_bytes <= _MOST_NEW_BYTES or saved["mark"] != _fingerprint(file, offset):
                return None
            reading = Reading(self.call.transcript, self._evidence, saved=saved)
            reading.feed(reading.transcript.read(file))
        except (LookupError, TypeError, ValueError, AttributeError):
            return None  # damaged, or left by another version of ctxwatch
        return reading


def status_gauge(
    call: StatusCall, on_error: OnError, *, names_loop: bool
) -> tuple[Gauge, list[Mistake]]:
    """The transcript's figure, unless the client shows that it is out of date.

    It comes with the settings that it had to do without.
    """
    live = LiveRun(call, on_error)
    monitor = live.read()
    if monitor and call.is_before_first_request:
        has_begun = monitor.tracker.request_id or monitor.tracker.compactions
        monitor = monitor if has_begun and monitor.run.id == call.run_id else None
    monitor = monitor or live.unlogged_run()
    tracker = monitor.tracker
    if call.used and tracker.request_id is None and not tracker.compactions:
        monitor.feed(Request("told", now(), None, call.used, 0))
    elif (call.used == 0 and tracker.measured) or live.is_outdated(monitor):
        monitor.feed(Compaction("told", now()))
    live.report_window(call.works_to() if tracker.measured and call.used == tracker.used else None)
    if call.model and not (tracker.facts.model and is_same_model(call.model, tracker.facts)):
        # Chosen, and not yet used.
        monitor.feed(Facts(call.version, call.model.removesuffix("[1m]"), call.model))
    return monitor.gauge(live.show) if names_loop else monitor.gauge(), live.mistakes


def _fingerprint(file: BinaryIO, offset: int) -> list[int]:
    """Of both ends of what has been read, to notice a file that was replaced."""
    length, checksum = min(offset, _FINGERPRINT_BYTES), 0
    for start in (0, offset - length):
        file.seek(start)
        checksum = zlib.crc32(file.read(length), checksum)
    return [offset, checksum]
