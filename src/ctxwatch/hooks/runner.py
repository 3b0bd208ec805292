"""Runs `hook` and `statusline` so that they cannot harm the agent.

Whatever happens they exit 0, in time, having printed their whole answer or nothing.
"""

import _thread
import gc
import os
import sys
import time

from ctxwatch.core import hook_log
from ctxwatch.core.errors import CtxwatchError

DEADLINE_S = 3.0
HANDOFF_DEADLINE_S = 12.0  # it alone reads a whole transcript


class Job:
    """One run of either command."""

    def __init__(self, arguments: list[str]) -> None:
        self.command, *self.arguments = arguments
        self.client = self.event = ""  # for the log, once they are known
        self.deadline_s = DEADLINE_S
        self._started = time.monotonic()
        self._ending = _thread.allocate_lock()

    def allow_for_handoff(self) -> None:
        self.deadline_s = HANDOFF_DEADLINE_S

    def log(self, book: str, value: object) -> None:
        hook_log.log(book, self.client, self.event or self.command, value)

    def log_error(self, error: BaseException) -> None:
        is_explained = isinstance(error, CtxwatchError | OSError)
        self.log(hook_log.ERRORS, error if is_explained else f"{type(error).__name__}: {error}")

    def give_up_at_deadline(self) -> None:
        while (left := self._started + self.deadline_s - time.monotonic()) > 0:
            time.sleep(left)
        # A client that has stopped reading blocks the answer, which then holds the lock.
        self._ending.acquire(timeout=1)
        self.log(hook_log.ERRORS, f"gave up after {self.deadline_s:.0f} s")
        os._exit(0)

    def finish(self, answer: str) -> None:
        self._ending.acquire()
        if answer:
            sys.stdout.buffer.write(answer.encode(errors="replace") + b"\n")
            sys.stdout.buffer.flush()
        self.log(hook_log.CALLS, round((time.monotonic() - self._started) * 1000))


def run_and_exit(arguments: list[str]) -> None:
    gc.disable()
    job = Job(arguments)
    try:
        _thread.start_new_thread(job.give_up_at_deadline, ())
        if job.command == "hook":
            from ctxwatch.hooks.hook import answer
        else:
            from ctxwatch.hooks.statusline import answer
        job.finish(answer(job))
    except BaseException as error:
        job.log_error(error)
    finally:
        os._exit(0)  # tidying the interpreter up would add a tenth to the agent's wait
