"""Counts and reports what a proxy or the SDK saw and could not record."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.proxy_state import Drop, ProxyState


class DropCounter:
    """`session_id` is a proxy's, or `SDK`. `warn` shows a line to the user."""

    def __init__(self, session_id: str, warn: Callable[[str], object]) -> None:
        self._session_id, self._warn = session_id, warn
        self._state, self._id = ProxyState(), os.urandom(4).hex()
        self._lock = threading.RLock()
        self._drop: Drop | None = None
        self._reported = 0

    def add(self, count: int, reason: str, server: str = "") -> None:
        with self._lock:
            earlier = self._drop or Drop(now(), now(), self._session_id, server, 0, reason)
            total = earlier.messages + count
            self._drop = earlier._replace(until=now(), messages=total, reason=reason)
            self._save()
        if not self._reported:
            self.tell()

    def tell(self) -> None:
        """Called at the first drop and at exit."""
        if self._drop and self._drop.messages > self._reported:
            self._reported = self._drop.messages
            self._warn(self._drop.describe())
        self._save()  # again, as the disk may have been what was wrong

    def _save(self) -> None:
        with suppress(CtxwatchError):
            if self._drop:
                self._state.save_drop(self._drop, self._id)
