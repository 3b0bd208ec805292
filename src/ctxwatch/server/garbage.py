"""Frees cyclic garbage on a clock.

The command line lets the collector run only rarely, which speeds up reading. In a server, the
cycles that reports leave behind would then pile up for hours.
"""

import gc
import time

_EVERY_S = 20
_LEAST_NEW_OBJECTS = 5_000  # so that an idle server never collects


class Sweeper:
    def __init__(self) -> None:
        self._due_at = time.monotonic() + _EVERY_S

    def sweep_if_due(self) -> None:
        new_objects, *collections = gc.get_count()
        has_work = new_objects >= _LEAST_NEW_OBJECTS or any(collections)
        if has_work and time.monotonic() >= self._due_at:
            gc.collect()
            self._due_at = time.monotonic() + _EVERY_S
