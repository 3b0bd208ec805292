"""Polls the store while there are listeners, and publishes the overview and live events."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from starlette.websockets import WebSocket, WebSocketDisconnect

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.ingest.backlog import READING_LIVE
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live.feed import Feed, News
from ctxwatch.reports.live.overview import overview
from ctxwatch.server.workers import ReportPool
from ctxwatch.store.database import StoreError

_POLL_S = 0.2  # for other processes' writes; the follower signals its own
_REFRESH_S = 10  # with no change, runs still age and leave
_FRAME_S = 0.04
_SYNC_FRAME_S = 0.2
_RETRY_S = 2
_KEEP_FEED_S = 600  # with no listener: catching up is quicker than starting anew
_TRY_AGAIN_LATER = 1013

_Event = tuple[str, Json]  # its name and payload


class EventSink(NamedTuple):
    """Where live events go. `translate` runs off the event loop, and gives None to skip one."""

    translate: Callable[[Workspace, News], _Event | None]
    send: Callable[[str, Json], Awaitable[None]]


class Broadcast:
    def __init__(self, pool: ReportPool) -> None:
        self._pool = pool
        self._thread = ThreadPoolExecutor(1)  # the feed's
        self._feed: Feed | None = None
        self._file_generation = 0  # a rebuilt store invalidates the feed's cursor
        self._seen: object = None
        self._seen_at = 0.0
        self._listeners: set[object] = set()
        self._joining: set[object] = set()
        self._sinks: dict[object, EventSink] = {}  # by listener
        self._lock = asyncio.Lock()
        self._wake = asyncio.Event()
        self._changed = asyncio.Event()
        self.overview: Json = {}
        self.overview_json = ""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop, follower = asyncio.get_running_loop(), self._pool.follower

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

    async def join(self, listener: object, sink: EventSink | None = None) -> None:
        """Polls once. The listener gets every change made after this returns."""
        if sink:
            self._sinks[listener] = sink
        self._joining.add(listener)
        try:
            await self._advance(listener)
        finally:
            self._joining.discard(listener)
        self._wake.set()

    def leave(self, listener: object) -> None:
        self._joining.discard(listener)
        self._listeners.discard(listener)
        self._sinks.pop(listener, None)

    async def serve(
        self,
        socket: WebSocket,
        on_change: Callable[[], Awaitable[None]],
        on_text: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        """Calls `on_change` at once and after each new overview. A slow peer skips some."""

        async def publish() -> None:
            with suppress(WebSocketDisconnect, RuntimeError):  # it closed meanwhile
                while True:
                    changed = self._changed
                    await on_change()
                    await changed.wait()

        await socket.accept()
        try:
            await self.join(socket)
        except StoreError:
            await socket.close(_TRY_AGAIN_LATER)
            return
        publishing = asyncio.create_task(publish())
        try:
            while (frame := await socket.receive())["type"] != "websocket.disconnect":
                if on_text:
                    await on_text(frame.get("text") or "")
        finally:
            publishing.cancel()
            self.leave(socket)

    async def _watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_S if self._listeners else None):
                    await self._wake.wait()
            self._wake.clear()
            try:
                began = time.monotonic()
                if self._listeners and await self._advance():
                    is_syncing = self._pool.follower.status.stage not in (None, READING_LIVE)
                    frame_s = _SYNC_FRAME_S if is_syncing else _FRAME_S
                    # Sleep as long as the poll took, so that polling never starves recording.
                    await asyncio.sleep(max(frame_s, min(time.monotonic() - began, _SYNC_FRAME_S)))
            except CtxwatchError as error:  # no gauge is better than a stale one
                self._seen = None
                self._publish({**self.overview, "runs": [], "troubles": [str(error)]})
                await asyncio.sleep(_RETRY_S)
            except Exception:  # one failed poll must not end the feed
                logging.getLogger(__name__).exception("the live feed failed")
                await asyncio.sleep(_RETRY_S)

    def _publish(self, latest: Json) -> None:
        if (text := json.dumps(latest, separators=(",", ":"))) != self.overview_json:
            self.overview, self.overview_json = latest, text
            self._changed.set()
            self._changed = asyncio.Event()

    async def _advance(self, newcomer: object = None) -> bool:
        async with self._lock:
            if not self._listeners:
                self._seen = None
                if time.monotonic() > self._seen_at + _KEEP_FEED_S:
                    self._feed = None
            sinks = set(self._sinks.values())
            found = await asyncio.get_running_loop().run_in_executor(
                self._thread, self._poll, sinks
            )
            if found:
                latest, events = found
                self._publish(latest)
                for sink, event in events if self._listeners else ():  # a first poll's are old
                    await sink.send(*event)
            if newcomer in self._joining:  # else it has left meanwhile
                self._joining.remove(newcomer)
                self._listeners.add(newcomer)
            return found is not None

    def _poll(self, sinks: set[EventSink]) -> tuple[Json, list[tuple[EventSink, _Event]]] | None:
        workspace, follower = self._pool.workspace(), self._pool.follower
        state = (workspace.store_version(), follower.status, workspace.settings, follower.errors)
        if state == self._seen and time.monotonic() < self._seen_at + _REFRESH_S:
            return None
        if self._file_generation != (file_generation := workspace.db.file_generation()):
            self._feed, self._file_generation = None, file_generation
        with follower.giving_way():
            feed = self._feed = self._feed or Feed(workspace)
            feed.wants_gauges = bool(sinks)
            events = [
                (sink, event)
                for news in feed.news()
                for sink in sinks
                if (event := sink.translate(workspace, news))
            ]
            latest = {**overview(workspace, follower, feed), "demo": self._pool.is_demo}
        self._seen, self._seen_at = state, time.monotonic()
        return latest, events
