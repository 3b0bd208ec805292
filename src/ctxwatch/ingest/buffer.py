"""Holds the events of a source that has no transcript and must not wait: the SDK, or a proxy.

They wait in memory, and in the spool once the store fails or stalls. The spool's are the older, so
a flush delivers those first. Only when both are full are events dropped, and those are counted.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from ctxwatch.core.drops import DropCounter
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import End, Event, Facts, Run
from ctxwatch.core.settings import Settings
from ctxwatch.core.spool_files import SpoolFolder, amount_in, store_key
from ctxwatch.core.state import State
from ctxwatch.ingest.proxied import Server
from ctxwatch.ingest.recorder import RunBatch
from ctxwatch.ingest.spool import deliver, units_in, write_to_spool, write_what_is_accepted
from ctxwatch.store.database import Database, LockedError

MAX_BUFFERED_BYTES = 32 << 20
STALLED_AFTER_S = 1.0  # events that a flush has not stored by then go to the spool too
EXIT_WAIT_S = 3.0
EXIT_RETRY_S = 1.0  # of that, for a locked store
_FILE_BYTES = 8 << 20
_SPOOL_RETRY_S = 1.0  # a try costs as much as a write


class Buffer:
    """Any thread may `add` and `spool`, also while another is stuck in the one `flush`."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[Database]],
        write: Callable[[Database, Sequence[RunBatch]], None],
        settings: Callable[[], Settings],
        drops: DropCounter,
        server: Callable[[], Server | None] = lambda: None,
    ) -> None:
        """`server` is for a proxy, whose run is chosen only when its events are stored."""
        self._connect, self._write, self._settings = connect, write, settings
        self._drops, self._server = drops, server
        self._folder, self._state = SpoolFolder(), State()
        self._lock = threading.Lock()
        self._batches: deque[tuple[RunBatch, float]] = deque()  # with when each was added
        self._spooled_files = 0
        self._spool_error, self._spool_retry_at = "", 0.0
        # By run: what dropped batches had that the run's later ones cannot be stored without.
        self._carried: dict[str, dict[type, Event]] = {}
        self.bytes = 0

    @property
    def waited_s(self) -> float:
        """How long the oldest batch in memory has been there."""
        with self._lock:
            return time.monotonic() - self._batches[0][1] if self._batches else 0

    @property
    def has_work(self) -> bool:
        return bool(self.bytes or self._folder.files(store_key(self._settings().database_url)))

    def add(self, run_id: str, events: Sequence[Event]) -> None:
        """It never touches the store."""
        if not events:
            return
        # With an id, since a flush that fails with a lost connection may have committed.
        carried = self._carried.pop(run_id, {})
        batch = RunBatch(run_id, [*carried.values(), *events], os.urandom(8).hex())
        if self.bytes >= MAX_BUFFERED_BYTES:
            self.spool()
        if self.bytes >= MAX_BUFFERED_BYTES:
            if type(events[-1]) is not End:
                self._carried[run_id] = {
                    type(e): e for e in batch.events if type(e) in (Run, Facts)
                }
            self._drop([RunBatch(run_id, events)], self._spool_error)
            return
        with self._lock:
            self._batches.append((batch, time.monotonic()))
            self.bytes += batch.size

    def flush(self, retry_s: float = 0) -> None:
        """Store all that waits, or raise and keep it. A lock is tried again for `retry_s`."""
        deadline = time.monotonic() + retry_s
        while True:
            try:
                with self._connect() as db:
                    return self._flush_to(db)
            except LockedError:
                if time.monotonic() >= deadline:
                    raise

    def spool(self, even_if_empty: bool = False) -> bool:
        """Move what is in memory to the spool. False if some of it has to stay.

        A file without batches still tells a proxy's list of tools.
        """
        with self._lock:
            while self._batches or even_if_empty:
                if time.monotonic() < self._spool_retry_at:
                    return False
                batches, size, even_if_empty = [], 0, False
                for batch, _ in self._batches:
                    if size < _FILE_BYTES:
                        batches.append(batch)
                        size += batch.size
                try:
                    write_to_spool(self._folder, self._settings(), batches, self._server())
                except (CtxwatchError, OSError) as error:
                    self._spool_error = str(error)
                    self._spool_retry_at = time.monotonic() + _SPOOL_RETRY_S
                    return False
                self._spooled_files += 1
                self._release(batches)
        return True

    def finish(self, error: Exception | None, even_if_empty: bool = False) -> str:
        """At exit, with the last flush's error. Returns what to tell the user, if anything."""
        self._spool_retry_at = 0
        if not self.spool(even_if_empty):
            with self._lock:
                batches = [batch for batch, _ in self._batches]
                self._release(batches)
            causes = dict.fromkeys(filter(None, (str(error or ""), self._spool_error)))
            self._drop(batches, "; ".join(causes), int(even_if_empty))
        self._drops.tell()
        if not error or not self._spooled_files:
            return ""
        amount = amount_in(self._folder.files(store_key(self._settings().database_url)))
        return amount and (
            f"{amount} not stored yet: {error}. Kept in {self._folder.path},"
            " for the next ctxwatch command or watched program to store"
        )

    def _flush_to(self, db: Database) -> None:
        batches = None
        while batches is None:
            spooled_files = self._spooled_files
            deliver(self._folder, db, self._settings(), self._state)
            with self._lock:
                if spooled_files == self._spooled_files:  # else older batches wait there
                    batches = [batch for batch, _ in self._batches]
        refused, reason = write_what_is_accepted(partial(self._write, db), batches)
        with self._lock:
            released = self._release(batches)
        # One that was spooled meanwhile is counted when it is refused again.
        self._drop([batch for batch in refused if batch.id in released], reason)

    def _release(self, batches: list[RunBatch]) -> set[str | None]:
        """Take them out of memory. Returns the ids of those that were still there."""
        ids, released = {batch.id for batch in batches}, set()
        while self._batches and self._batches[0][0].id in ids:
            batch, _ = self._batches.popleft()
            self.bytes -= batch.size
            released.add(batch.id)
        return released

    def _drop(self, batches: list[RunBatch], reason: str, more: int = 0) -> None:
        server = self._server() if batches or more else None
        if units := units_in(batches, server) + more:
            self._drops.add(units, reason, server.name if server else "")
