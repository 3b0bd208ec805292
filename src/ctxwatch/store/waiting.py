"""Waiting for a lock that another process holds: for how long, and who is told."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from ctxwatch.store.database import DeniedError, LockedError

ATTEMPT_S = 1.0  # the longest that the engine itself waits
_REPORT_WAITS_S = 3.0
_PAUSE_S = 0.01

_Result = TypeVar("_Result")


class GaveUpError(DeniedError):
    """Raised when a report stops waiting. It skips its writes, and answers from what is stored."""


@dataclass
class _Waiter:
    tell: Callable[[str], None]
    is_report: bool
    has_told: bool = False
    has_given_up: bool = False


_waiter: ContextVar[_Waiter | None] = ContextVar("waiter", default=None)


@contextmanager
def person_waiting(tell: Callable[[str], None], *, is_report: bool) -> Iterator[None]:
    """Within this, a wait is announced through `tell`, and a report gives up early.

    Commands use it. Elsewhere, as in a server's threads, a wait is silent until its timeout.
    """
    token = _waiter.set(_Waiter(tell, is_report))
    try:
        yield
    finally:
        _waiter.reset(token)


def is_person_waiting() -> bool:
    return _waiter.get() is not None


def keep_trying(attempt: Callable[[], _Result], wait_s: float, store: str) -> _Result:
    """`attempt` raises LockedError after at most ATTEMPT_S. `store` is its path or address."""
    started, waiter = time.monotonic(), _waiter.get()
    while True:
        try:
            return attempt()
        except LockedError as error:
            waited = time.monotonic() - started
            if waiter and waiter.is_report and (waiter.has_given_up or waited >= _REPORT_WAITS_S):
                if not waiter.has_given_up:
                    waiter.tell("The store is still locked, so this leaves out the latest lines.")
                waiter.has_given_up = True
                raise GaveUpError(str(error)) from error
            if waited >= wait_s:
                if waiter and (holder := holder_of(store)):
                    raise LockedError(f"{error}; it is open in {holder}") from error
                raise
            if waiter and not waiter.has_told and waited >= ATTEMPT_S * 0.9:
                waiter.has_told = True
                waiter.tell("Waiting for another process, which has locked the store.")
        time.sleep(_PAUSE_S)


def has_given_up() -> bool:
    return bool((waiter := _waiter.get()) and waiter.has_given_up)


def holder_of(path: str) -> str:
    """The other processes that have a file open; only the suspended ones, if there are any."""
    import psutil

    found: dict[str, bool] = {}
    real = os.path.realpath(path)
    for process in psutil.process_iter() if os.path.exists(path) else ():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and any(f.path == real for f in process.open_files()):
                is_suspended = process.status() == psutil.STATUS_STOPPED
                state = ", suspended" if is_suspended else ""
                found[f"{process.name()} (process {process.pid}{state})"] = is_suspended
    return ", ".join([name for name in found if found[name]] or found)
