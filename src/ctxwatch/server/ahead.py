"""Replays the long runs before anyone opens them, but only while the dashboard or API is in use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.requests import HTTPConnection

from ctxwatch.errors import CtxwatchError
from ctxwatch.reports.watching.recent import worth_replaying_ahead
from ctxwatch.server.desk import Desk
from ctxwatch.server.heap import return_free_memory

_PAUSE_S = 1  # for the page that was asked for to load, or for history to be read
_REST_S = 30


class Ahead:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.wanted = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._run())
        try:
            yield
        finally:
            task.cancel()

    async def _run(self) -> None:
        while await self.wanted.wait():
            await asyncio.sleep(_PAUSE_S)
            status = self._desk.follower.status
            if status.has_looked and not status.stage:
                self.wanted.clear()
                with suppress(CtxwatchError):  # it shows when someone asks
                    await self._replay()
                await asyncio.sleep(_REST_S)

    async def _replay(self) -> None:
        desk = self._desk
        for run in await desk.ask(worth_replaying_ahead):
            with suppress(CtxwatchError):
                await desk.ask(desk.recent.of_history, run, lambda *_: None)
        return_free_memory()


async def note_use(connection: HTTPConnection) -> None:
    ahead: Ahead = connection.app.state.ahead
    ahead.wanted.set()
