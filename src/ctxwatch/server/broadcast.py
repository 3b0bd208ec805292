"""Watches the store while anyone listens, and passes on what changes."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from ctxwatch.compat.contextpulse.shapes import socket_event
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.ingest.backlog import READING_LIVE
from ctxwatch.reports.live.feed import Feed
from ctxwatch.reports.live.overview import overview
from ctxwatch.server.workers import Desk

_LOOK_S = 0.2  # for other processes' writes; the follower tells of its own
_REFRESH_S = 10  # with no change, runs still age and leave
_FRAME_S = 0.04
_SYNC_FRAME_S = 0.2
_RETRY_S = 2
_KEEP_FEED_S = 600  # with no listener: catching up is quicker than starting anew


class Hub:
    def __init__(self, desk: Desk, emit: Callable[[str, Json], Awaitable[None]]) -> None:
        self._desk = desk
        self._emit = emit
        self._thread = ThreadPoolExecutor(1)  # the feed's
        self._feed: Feed | None = None
        self._edition = 0  # of the store that the feed counts in
        self._seen: object = None
        self._seen_at = 0.0
        self._listeners: set[object] = set()
        self._joining: set[object] = set()
        self._hearing_events: set[object] = set()
        self._turn = asyncio.Lock()
        self._wake = asyncio.Event()
        self._changed = asyncio.Event()
        self.overview = ""  # as JSON

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop, follower = asyncio.get_running_loop(), self._desk.follower

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._wake.set)

        follower.on_advance = wake
        task = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            task.cancel()
            self._thread.shutdown()

    async def join(self, listener: object, *, hears_events: bool = False) -> None:
        """From its return on, the listener misses nothing."""
        if hears_events:
            self._hearing_events.add(listener)
        self._joining.add(listener)
        try:
            await self._advance(listener)
        finally:
            self._joining.discard(listener)
        self._wake.set()

    def leave(self, listener: object) -> None:
        self._joining.discard(listener)
        self._listeners.discard(listener)
        self._hearing_events.discard(listener)

    async def overviews(self) -> AsyncIterator[str]:
        """The present one, then each new one. A slow reader skips to the latest."""
        while True:
            changed = self._changed
            yield self.overview
            await changed.wait()

    async def _watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_S if self._listeners else None):
                    await self._wake.wait()
            self._wake.clear()
            try:
                began = time.monotonic()
                if self._listeners and await self._advance():
                    is_syncing = self._desk.follower.status.stage not in (None, READING_LIVE)
                    frame_s = _SYNC_FRAME_S if is_syncing else _FRAME_S
                    # With a fleet at work, frames would take the time that recording needs.
                    await asyncio.sleep(max(frame_s, min(time.monotonic() - began, _SYNC_FRAME_S)))
            except CtxwatchError as error:  # no gauge is better than a stale one
                self._seen = None
                self._publish({**json.loads(self.overview), "runs": [], "troubles": [str(error)]})
                await asyncio.sleep(_RETRY_S)
            except Exception:  # one bad moment must not freeze every page for good
                logging.getLogger(__name__).exception("the live feed failed")
                await asyncio.sleep(_RETRY_S)

    def _publish(self, latest: Json) -> None:
        if (text := json.dumps(latest, separators=(",", ":"))) != self.overview:
            self.overview = text
            self._changed.set()
            self._changed = asyncio.Event()

    async def _advance(self, newcomer: object = None) -> bool:
        async with self._turn:
            if not self._listeners:
                self._seen = None
                if time.monotonic() > self._seen_at + _KEEP_FEED_S:
                    self._feed = None
            found = await asyncio.get_running_loop().run_in_executor(self._thread, self._look)
            if found:
                latest, events = found
                self._publish(latest)
                for name, payload in events if self._listeners else ():  # else it is no news
                    await self._emit(name, payload)
            if newcomer in self._joining:  # else it has left meanwhile
                self._joining.remove(newcomer)
                self._listeners.add(newcomer)
            return found is not None

    def _look(self) -> tuple[Json, list[tuple[str, Json]]] | None:
        workspace, follower = self._desk.workspace(), self._desk.follower
        state = (workspace.store_version(), follower.status, workspace.settings, follower.errors)
        if state == self._seen and time.monotonic() < self._seen_at + _REFRESH_S:
            return None
        if self._edition != (edition := workspace.db.edition()):
            self._feed, self._edition = None, edition
        with follower.giving_way():
            feed = self._feed = self._feed or Feed(workspace)
            feed.wants_gauges = bool(self._hearing_events)
            told = [socket_event(workspace, each) for each in feed.news() if feed.wants_gauges]
            events = list(filter(None, told))
            latest = {**overview(workspace, follower, feed), "demo": self._desk.is_demo}
        self._seen, self._seen_at = state, time.monotonic()
        return latest, events
