"""Two threads that keep ctxwatch's work, and its failures, out of the caller's way.

One reads the calls. The other writes the store, so that a locked store delays no gauge.
"""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from ctxwatch.core.errors import CtxwatchError

# No caller and no exit waits longer than this for one of the threads.
WAIT_S = 10.0
_MAX_WAITING_JOBS = 10_000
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


class Worker:
    def __init__(self, name: str) -> None:
        self._name = name
        self._reset()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._reset)  # the child has no such thread

    def _reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._starting = threading.RLock()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
                self._thread.start()
                _finish_with_child_process()

    def submit(self, job: Callable[[], object]) -> None:
        self.start()
        if self._jobs.qsize() > _MAX_WAITING_JOBS:
            raise CtxwatchError("calls come faster than they can be recorded, and some are not")
        self._jobs.put(job)

    def wait(self, timeout: float = WAIT_S) -> bool:
        """Until all that was submitted is done. False if that took too long."""
        if self._thread in (None, threading.current_thread()):
            return True
        done = threading.Event()
        self._jobs.put(done.set)
        return done.wait(timeout)

    def _run(self) -> None:
        while True:
            # Not even a callback's sys.exit() may end the thread.
            try:
                self._jobs.get()()
            except BaseException as error:
                complain(error if isinstance(error, Exception) else RuntimeError(repr(error)))


reader, writer = Worker("ctxwatch-reader"), Worker("ctxwatch-writer")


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
