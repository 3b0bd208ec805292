"""Counts and reports the messages that a proxy relayed but could not record."""

from contextlib import suppress

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.proxy_state import Drop, ProxyState
from ctxwatch.proxy.pipes import warn


class DropCounter:
    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self._state = ProxyState()
        self._drop: Drop | None = None
        self._reported = 0

    def add(self, server: str, messages: int, reason: str) -> None:
        earlier = self._drop or Drop(now(), now(), self._session_id, server, 0, reason)
        total = earlier.messages + messages
        self._drop = earlier._replace(until=now(), messages=total, reason=reason)
        with suppress(CtxwatchError):  # the disk may be what is wrong
            self._state.save_drop(self._drop)
        if not self._reported:
            self.tell()

    def tell(self) -> None:
        """Warn on stderr, which clients log. Called at the first drop and at exit."""
        if self._drop and self._drop.messages > self._reported:
            self._reported = self._drop.messages
            warn(self._drop.describe())
