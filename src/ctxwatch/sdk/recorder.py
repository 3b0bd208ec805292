"""Flushes a `Buffer` on the writer's thread, so that no call waits for the store."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from ctxwatch.alerts.sender import AlertSender
from ctxwatch.core.drops import DropCounter
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Event
from ctxwatch.core.proxy_state import SDK
from ctxwatch.core.settings import Settings
from ctxwatch.core.spool_files import SpoolFolder
from ctxwatch.core.state import State
from ctxwatch.ingest.buffer import EXIT_RETRY_S, EXIT_WAIT_S, STALLED_AFTER_S, Buffer
from ctxwatch.ingest.recorder import Recorder
from ctxwatch.ingest.spool import LOCK_WAIT_S, write_report_to_spool
from ctxwatch.sdk.background import at_exit, complain, spooler, writer
from ctxwatch.store.database import LockedError
from ctxwatch.store.opening import Place, place_of

if TYPE_CHECKING:
    from ctxwatch.formats.otlp.content import Sighting

# Calls within this time share a transaction, and none of them competes with the writing.
_GATHER_S = 0.25
_LONGEST_RETRY_S = 4.0
_LAST_DELIVERY_S = 2.0


class BackgroundRecorder:
    """For one process. The store is open only during a flush, so no fork inherits a connection."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._place, self._state, self._folder = place_of(settings), State(), SpoolFolder()
        self._reset()
        self._schedule_write()  # for what an earlier process has left in the spool

    def _reset(self) -> None:
        self._process = os.getpid()
        self._drops = DropCounter(SDK, _warn)
        self._buffer = Buffer(
            lambda: closing(self._place.open(LOCK_WAIT_S)),
            lambda db, batches: Recorder.on(db, self.settings, self._state).write_all(batches),
            lambda: self.settings,
            self._drops,
        )
        self._sender = AlertSender(self._place, lambda: self.settings)
        self._sender.stand_by()
        self._error: Exception | None = None
        self._delay_s = _GATHER_S
        self._is_write_due = self._is_check_due = False

    def _leave_parents_events(self) -> None:
        if self._process != os.getpid():  # the inherited buffer is the parent's to store
            self._reset()

    def add(self, run_id: str, events: Sequence[Event]) -> None:
        self._leave_parents_events()
        self._buffer.add(run_id, events)
        if self._error:
            self._buffer.spool()
        self._schedule_write()
        self._schedule_check()

    def spool_report(self, report: "Sighting", error: Exception) -> None:
        """Keep a request that `record` could not store, and go on trying."""
        self._leave_parents_events()
        try:
            write_report_to_spool(self._folder, self.settings, report)
        except (CtxwatchError, OSError) as spool_error:
            self._drops.add(1, f"{error}; {spool_error}")
        else:
            _warn(f"a request is not stored yet: {error}. Kept in {self._folder.path}")
            self._schedule_write()

    def count_dropped_call(self, reason: str) -> None:
        self._leave_parents_events()
        self._drops.add(1, reason)

    def flush(self, timeout: float, retry_s: float) -> bool:
        if self._process != os.getpid():
            return True
        outcome: list[bool] = []
        writer.submit(lambda: outcome.append(self._write(retry_s)))
        return writer.wait(timeout) and outcome == [True]

    def close(self) -> None:
        if self._process != os.getpid():
            return
        if self._error:
            self._buffer.spool()  # first, in case the program is killed while it waits
        is_stored = self.flush(EXIT_RETRY_S if self._error else EXIT_WAIT_S, EXIT_RETRY_S)
        if remark := self._buffer.finish(self._error):
            _warn(remark)
        if is_stored and self._sender.has_woken:
            self._sender.stop()
            writer.submit(self._sender.send_rest)
            writer.wait(_LAST_DELIVERY_S)

    def _schedule_write(self) -> None:
        if not self._is_write_due:
            self._is_write_due = True
            writer.submit(self._write_when_due, after_s=self._delay_s)

    def _write_when_due(self) -> None:
        self._is_write_due = False  # before the flush, so that a later `add` schedules the next one
        self._write()

    def _write(self, retry_s: float = 0) -> bool:
        try:
            if self._buffer.has_work:
                self._buffer.flush(retry_s)
        except (CtxwatchError, OSError) as error:
            # A lock is no news while it may still pass.
            if not isinstance(error, LockedError) and str(error) != str(self._error):
                complain(error)
            self._error, self._delay_s = error, min(2 * self._delay_s, _LONGEST_RETRY_S)
            self._buffer.spool()
            self._schedule_write()
            return False
        self._error, self._delay_s = None, _GATHER_S
        return True

    def _schedule_check(self) -> None:
        if not self._is_check_due:
            self._is_check_due = True
            spooler.submit(self._spool_if_stalled, after_s=_GATHER_S)

    def _spool_if_stalled(self) -> None:
        self._is_check_due = False
        can_spool = self._buffer.waited_s < STALLED_AFTER_S or self._buffer.spool()
        if can_spool and self._buffer.bytes:
            self._schedule_check()


def _warn(text: str) -> None:
    complain(CtxwatchError(text))


_recorders: dict[Place, BackgroundRecorder] = {}


def recorder_for(settings: Settings) -> BackgroundRecorder:
    """One for each store. It goes by the settings of the latest watcher."""
    place = place_of(settings)
    recorder = _recorders.get(place) or _recorders.setdefault(place, BackgroundRecorder(settings))
    recorder.settings = settings
    return recorder


@at_exit
def _close_all() -> None:
    for recorder in list(_recorders.values()):
        recorder.close()
