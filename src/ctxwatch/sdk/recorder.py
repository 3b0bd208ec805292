"""Stores events in batches, on the writer's thread, and sends the alerts that they raise."""

import os
import threading
from contextlib import closing

from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.alerts.sender import AlertSender, deliver_all_due
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Event
from ctxwatch.core.files import data_folder
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.record import record
from ctxwatch.sdk.background import WAIT_S, at_exit, harmless, writer
from ctxwatch.store.opening import Place, place_of

# Calls within this time share a transaction, and none of them competes with the writing.
_GATHER_S = 0.25
_MAX_UNSTORED_EVENTS = 100_000
_LAST_DELIVERY_S = 2.0


class Recorder:
    """The store is open only while a batch is written, so a fork never inherits a connection."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._place, self._state = place_of(settings), State(data_folder())
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._unstored: list[tuple[str, Event]] = []
        self._is_due = False
        self._hurry = threading.Event()
        self._has_alerts = False
        self._courier: AlertSender | None = None

    def add(self, run_id: str, events: list[Event], has_alerts: bool = False) -> None:
        if self._process != os.getpid():  # what waits is the parent's to store
            self._reset()
        with self._lock:
            if len(self._unstored) > _MAX_UNSTORED_EVENTS:
                raise CtxwatchError("the store takes nothing, so calls go unrecorded")
            self._unstored += [(run_id, event) for event in events]
            self._has_alerts |= has_alerts
            was_due, self._is_due = self._is_due, True
        if not was_due:
            writer.submit(self._gather_and_write)

    def flush(self, timeout: float = WAIT_S) -> bool:
        if self._process != os.getpid():
            return True
        self._hurry.set()
        writer.submit(self._write)
        return writer.wait(timeout) and not self._unstored

    def close(self) -> None:
        """What a slow destination has not taken by then stays in the outbox."""
        if self.flush() and self._courier:
            self._courier.stop()
            self._courier, self._has_alerts = None, False
            writer.submit(self._deliver)
            writer.wait(_LAST_DELIVERY_S)

    def _gather_and_write(self) -> None:
        self._hurry.wait(_GATHER_S)
        self._write()

    def _write(self) -> None:
        with self._lock:
            batch, self._unstored, self._is_due = self._unstored, [], False
            self._hurry.clear()
        if not batch:
            return
        try:
            with closing(self._place.open()) as db:
                record(db, self._settings, self._state, batch)
        except (CtxwatchError, OSError):
            with self._lock:  # for the next try
                self._unstored[:0] = batch
            raise
        if self._has_alerts and not self._courier and destinations_of(self._settings):
            self._courier = AlertSender(self._place, lambda: self._settings)
            with harmless():
                if threading.main_thread().is_alive():  # no thread can start during the exit
                    self._courier.start()

    def _deliver(self) -> None:
        with closing(self._place.open()) as db:
            deliver_all_due(db, self._settings)


_recorders: dict[Place, Recorder] = {}


def recorder_for(settings: Settings) -> Recorder:
    """One for each store. It goes by the settings of the latest watcher."""
    recorder = _recorders.setdefault(place_of(settings), Recorder(settings))
    recorder._settings = settings
    return recorder


@at_exit
def _close_all() -> None:
    for recorder in list(_recorders.values()):
        recorder.close()
