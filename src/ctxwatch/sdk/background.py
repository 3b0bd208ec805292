"""Three threads that keep ctxwatch's work, and its failures, out of the caller's way.

One reads the calls. One writes the store, so that a locked store delays no gauge. The third moves
events to the spool while that one is stuck.
"""

import atexit
import heapq
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from queue import Empty, SimpleQueue

from ctxwatch.core.errors import CtxwatchError

# No caller and no exit waits longer than this for one of the threads.
WAIT_S = 10.0
_MAX_WAITING_JOBS = 10_000
_MAX_WAITING_BYTES = 128 << 20
_MAX_COMPLAINTS = 50

_log = logging.getLogger("ctxwatch")
_complaints: set[str] = set()
_exit_actions: list[Callable[[], object]] = []


def complain(error: Exception) -> None:
    """Logs each distinct error once, since most recur with every call."""
    text = str(error) if isinstance(error, CtxwatchError) else f"{type(error).__name__}: {error}"
    if text not in _complaints and len(_complaints) < _MAX_COMPLAINTS:
        _complaints.add(text)
        _log.warning("ctxwatch: %s", text, exc_info=_log.isEnabledFor(logging.DEBUG) and error)


@contextmanager
def harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        complain(error)


class OverloadedError(CtxwatchError):
    """A worker has too much waiting to take more."""


class Worker:
    def __init__(self, name: str) -> None:
        self._name = name
        self._reset()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._reset)  # the child has no such thread

    def _reset(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], object], int, float]] = SimpleQueue()
        self._waiting_bytes = 0
        self._starting = threading.RLock()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
                self._thread.start()
                _finish_with_child_process()

    def submit(self, job: Callable[[], object], *, size: int = 0, after_s: float = 0) -> None:
        """`size` is the bytes that the job holds."""
        self.start()
        is_full = size and self._waiting_bytes > _MAX_WAITING_BYTES
        if is_full or self._jobs.qsize() > _MAX_WAITING_JOBS:
            raise OverloadedError("calls come faster than they can be recorded")
        self._waiting_bytes += size
        self._jobs.put((job, size, after_s and time.monotonic() + after_s))

    def wait(self, timeout: float = WAIT_S) -> bool:
        """Until all that was submitted without a delay is done. False if that took too long."""
        if self._thread in (None, threading.current_thread()):
            return True
        done = threading.Event()
        self._jobs.put((done.set, 0, 0))
        return done.wait(timeout)

    def _run(self) -> None:
        for job in self._due_jobs():
            # Not even a callback's sys.exit() may end the thread.
            try:
                job()
            except BaseException as error:
                complain(error if isinstance(error, Exception) else RuntimeError(repr(error)))
            del job  # it may be all that keeps a watcher's runs from ending

    def _due_jobs(self) -> Iterator[Callable[[], object]]:
        delayed: list[tuple[float, int, Callable[[], object]]] = []
        for number in count():
            wait_s = delayed[0][0] - time.monotonic() if delayed else None
            if wait_s is not None and wait_s <= 0:
                yield heapq.heappop(delayed)[2]
                continue
            try:
                job, size, due_at = self._jobs.get(timeout=wait_s)
            except Empty:
                continue
            if due_at:
                heapq.heappush(delayed, (due_at, number, job))
            else:
                yield job
            self._waiting_bytes -= size
            del job


reader, writer = Worker("ctxwatch-reader"), Worker("ctxwatch-writer")
spooler = Worker("ctxwatch-spooler")


def at_exit(action: Callable[[], object]) -> Callable[[], object]:
    """Actions run last in, first out, so a module's runs before those of the modules it imports."""
    _exit_actions.append(action)
    return action


def _finish() -> None:
    for action in reversed(_exit_actions):
        with harmless():
            action()


def _finish_with_child_process() -> None:
    """multiprocessing ends a forked child without running `atexit`."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        from multiprocessing.util import Finalize

        Finalize(None, _finish, exitpriority=0)


atexit.register(_finish)
