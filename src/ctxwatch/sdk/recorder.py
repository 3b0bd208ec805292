"""Flushes a `Recorder` on the writer's thread, so that no call waits for the store."""

import os
import threading
from collections.abc import Sequence
from contextlib import closing

from ctxwatch.alerts.sender import AlertSender
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Event
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.recorder import Recorder
from ctxwatch.sdk.background import WAIT_S, at_exit, writer
from ctxwatch.store.opening import Place, place_of

# Calls within this time share a transaction, and none of them competes with the writing.
_GATHER_S = 0.25
_MAX_UNSTORED_EVENTS = 100_000
_LAST_DELIVERY_S = 2.0


class BackgroundRecorder:
    """For one process. The store is open only during a flush, so no fork inherits a connection."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._place, self._state = place_of(settings), State()
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._recorder = Recorder(
            lambda: closing(self._place.open()), lambda: self.settings, self._state
        )
        self._sender = AlertSender(self._place, lambda: self.settings)
        self._sender.stand_by()
        self._is_due = False
        self._hurry = threading.Event()

    def add(self, run_id: str, events: Sequence[Event]) -> None:
        if self._process != os.getpid():  # the inherited buffer is the parent's to store
            self._reset()
        if self._recorder.buffered_events > _MAX_UNSTORED_EVENTS:
            raise CtxwatchError("the store takes nothing, so calls go unrecorded")
        # With an id, since a flush that fails with a lost connection may have committed.
        self._recorder.add(run_id, events, batch_id=os.urandom(8).hex())
        if not self._is_due:
            self._is_due = True
            writer.submit(self._gather_and_write)

    def flush(self, timeout: float = WAIT_S) -> bool:
        if self._process != os.getpid():
            return True
        self._hurry.set()
        writer.submit(self._write)
        return writer.wait(timeout) and not self._recorder.buffered_events

    def close(self) -> None:
        if self._process == os.getpid() and self.flush() and self._sender.has_woken:
            self._sender.stop()
            writer.submit(self._sender.send_rest)
            writer.wait(_LAST_DELIVERY_S)

    def _gather_and_write(self) -> None:
        self._hurry.wait(_GATHER_S)
        self._write()

    def _write(self) -> None:
        self._is_due = False  # before the flush, so that a later `add` schedules the next one
        self._hurry.clear()
        self._recorder.flush()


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
