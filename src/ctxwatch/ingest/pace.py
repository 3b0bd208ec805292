"""Spaces a watcher's commits when many agents write at once, to spare the disk.

A commit writes whole pages of a dozen tables and indexes, however few lines it holds.
"""

import time
from collections.abc import Iterable

_BUSY_S = 3  # a run that has grown within this time is likely to grow again
_FEW_RUNS = 5  # up to here, each line is stored at once
_PAUSE_PER_RUN_S = 0.025
_LONGEST_PAUSE_S = 0.65  # a line must still show within a second


class Pace:
    def __init__(self) -> None:
        self._grown_at: dict[str, float] = {}
        self._stored_at = 0.0

    def wait_s(self) -> float:
        """How long new lines should still be left to gather."""
        pause = min(_LONGEST_PAUSE_S, (len(self._grown_at) - _FEW_RUNS) * _PAUSE_PER_RUN_S)
        return max(0, self._stored_at + pause - time.monotonic())

    def note_storing(self, paths: Iterable[str]) -> None:
        self._stored_at = now = time.monotonic()
        busy = {path: at for path, at in self._grown_at.items() if at > now - _BUSY_S}
        self._grown_at = busy | dict.fromkeys(paths, now)
