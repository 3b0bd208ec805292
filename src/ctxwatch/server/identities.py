"""Whose token a request carries. It is looked up each time, so a removal holds at once."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from ctxwatch.store import accounts
from ctxwatch.store.accounts import Roster
from ctxwatch.store.database import Database, StoreError
from ctxwatch.store.opening import Place

_RECHECK_S = 0.25  # for connections that stay open
_NO_ACCOUNTS = Roster([])


class RevokedError(Exception):
    """The token with which a connection was opened is no longer valid."""


class Identities:
    """It has a thread and a connection of its own, so that no slow report holds up a request."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._thread = ThreadPoolExecutor(1)
        self._db: Database | None = None
        self._roster, self._read_at = _NO_ACCOUNTS, 0.0
        self._open: dict[asyncio.Timeout, Callable[[Roster], object]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._cut_off_revoked()) if self._place.url else None
        try:
            yield
        finally:
            if task:
                task.cancel()
            self._thread.shutdown()
            if self._db:
                self._db.close()

    async def roster(self) -> Roster:
        """As it is now or later. Requests that wait together share one query."""
        if not self._place.url:
            return _NO_ACCOUNTS
        return await asyncio.wrap_future(self._thread.submit(self._read, time.monotonic()))

    @asynccontextmanager
    async def as_long_as(self, is_valid: Callable[[Roster], object]) -> AsyncIterator[None]:
        """Interrupts its body with `RevokedError`, soon after `is_valid` turns false."""
        try:
            async with asyncio.timeout(None) as cutoff:
                self._open[cutoff] = is_valid
                try:
                    yield
                finally:
                    self._open.pop(cutoff, None)
        except TimeoutError:
            if cutoff.expired():
                raise RevokedError from None
            raise

    def _read(self, asked_at: float) -> Roster:
        if self._read_at <= asked_at:
            began, self._db = time.monotonic(), self._db or self._place.open()
            self._roster, self._read_at = accounts.roster(self._db, self._roster), began
        return self._roster

    async def _cut_off_revoked(self) -> None:
        while True:
            await asyncio.sleep(_RECHECK_S)
            if watched := dict(self._open):  # not one that opens meanwhile, with a newer token
                with suppress(StoreError):  # then they get no data either
                    roster = await self.roster()
                    for cutoff, is_valid in watched.items():
                        if cutoff in self._open and not is_valid(roster):
                            del self._open[cutoff]
                            cutoff.reschedule(0)
