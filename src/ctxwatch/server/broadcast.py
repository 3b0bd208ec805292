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

from ctxwatch.core.errors import CtxwatchError, ForbiddenError
from ctxwatch.core.events import Json
from ctxwatch.core.viewer import Viewer
from ctxwatch.ingest.backlog import READING_LIVE
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.costs import RunTotals
from ctxwatch.reports.live.audiences import Editions
from ctxwatch.reports.live.feed import News
from ctxwatch.server.workers import ReportPool
from ctxwatch.sources.discovery import running_sessions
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
    send: Callable[[str, Json, str], Awaitable[None]]  # an event, to one `audience_of`


class Frame(NamedTuple):
    overview: Json
    text: str  # the same, as JSON


class Broadcast:
    def __init__(self, pool: ReportPool) -> None:
        self._pool = pool
        self._thread = ThreadPoolExecutor(1)  # the feed's
        self._editions: Editions | None = None
        self._file_generation = 0  # a rebuilt store invalidates the feed's cursor
        self._seen: object = None
        self._seen_at = 0.0
        self._listeners: set[object] = set()
        self._viewers: dict[object, Viewer] = {}  # by listener, also one that is still joining
        self._sinks: dict[object, EventSink] = {}  # by listener
        self._lock = asyncio.Lock()
        self._wake = asyncio.Event()
        self._changed = asyncio.Event()
        self._frames: dict[str, Frame] = {}  # by audience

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

    async def join(self, listener: object, viewer: Viewer, sink: EventSink | None = None) -> None:
        """Polls once. The listener gets every change made after this returns."""
        if sink:
            self._sinks[listener] = sink
        self._viewers[listener] = viewer
        try:
            await self._advance(listener)
        except BaseException:
            if listener not in self._listeners:
                self.leave(listener)
            raise
        self._wake.set()

    def leave(self, listener: object) -> None:
        self._viewers.pop(listener, None)
        self._listeners.discard(listener)
        self._sinks.pop(listener, None)

    async def current(self, viewer: Viewer) -> Frame:
        await self.join(listener := object(), viewer)
        self.leave(listener)
        if frame := self._frames.get(audience_of(viewer)):
            return frame
        raise ForbiddenError("this account was removed")

    async def serve(
        self,
        socket: WebSocket,
        on_change: Callable[[Frame], Awaitable[None]],
        on_text: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        """Calls `on_change` at once and after each new overview. A slow peer skips some."""
        viewer: Viewer = socket.state.viewer

        async def publish() -> None:
            with suppress(WebSocketDisconnect, RuntimeError):  # it closed meanwhile
                sent = None
                while True:
                    changed, frame = self._changed, self._frames.get(audience_of(viewer))
                    if frame and frame.text != sent:
                        sent = frame.text
                        await on_change(frame)
                    await changed.wait()

        await socket.accept()
        try:
            await self.join(socket, viewer)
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
                    # For members it does twice the work, and so rests twice as long.
                    rest_s = min(time.monotonic() - began, _SYNC_FRAME_S)
                    has_members = not all(each.is_admin for each in self._viewers.values())
                    await asyncio.sleep(max(frame_s, rest_s * (2 if has_members else 1)))
            except CtxwatchError as error:  # no gauge is better than a stale one
                self._seen = None
                failed = {"runs": [], "troubles": [str(error)]}
                self._publish({key: each.overview | failed for key, each in self._frames.items()})
                await asyncio.sleep(_RETRY_S)
            except Exception:  # one failed poll must not end the feed
                logging.getLogger(__name__).exception("the live feed failed")
                await asyncio.sleep(_RETRY_S)

    def _publish(self, latest: dict[str, Json]) -> None:
        self._frames = {
            audience: Frame(each, json.dumps(each, separators=(",", ":")))
            for audience, each in latest.items()
        }
        self._changed.set()
        self._changed = asyncio.Event()

    async def _advance(self, newcomer: object = None) -> bool:
        async with self._lock:
            if not self._listeners:
                self._seen = None
                if time.monotonic() > self._seen_at + _KEEP_FEED_S:
                    self._editions = None
            viewers = {audience_of(each): each for each in self._viewers.values()}
            # Not a newcomer's: its first poll's events are old.
            joined = self._listeners & self._sinks.keys()
            sinks = {(audience_of(self._viewers[each]), self._sinks[each]) for each in joined}
            found = await asyncio.get_running_loop().run_in_executor(
                self._thread, self._poll, viewers, sinks, newcomer is None
            )
            if found:
                latest, events = found
                self._publish(latest)
                for sink, event in events:
                    await sink.send(*event)
            if newcomer in self._viewers:  # else it has left meanwhile
                self._listeners.add(newcomer)
            return found is not None

    def _poll(
        self, viewers: dict[str, Viewer], sinks: set[tuple[str, EventSink]], is_paced: bool
    ) -> tuple[dict[str, Json], list[tuple[EventSink, tuple[str, Json, str]]]] | None:
        """The overviews by audience, and the events for the sinks.

        A newcomer's poll is not paced, since it may never get another.
        """
        workspace, follower = self._pool.workspace(), self._pool.follower
        # What a client is doing is in no transcript, so no change of the store tells of it.
        version = (workspace.store_version(), running_sessions(), set(viewers))
        state = (version, follower.status, workspace.settings, follower.errors)
        if state == self._seen and time.monotonic() < self._seen_at + _REFRESH_S:
            return None
        if self._file_generation != (file_generation := workspace.db.file_generation()):
            self._editions, self._file_generation = None, file_generation
        self._editions = self._editions or Editions(workspace, follower)
        latest, events = {}, []
        totals = workspace.db.companion(RunTotals)
        totals.is_paced, totals.is_behind = is_paced, False
        with follower.giving_way():
            for viewer, overview, news in self._editions.latest(viewers.values(), bool(sinks)):
                latest[audience_of(viewer)] = overview | {"demo": self._pool.is_demo}
                with workspace.viewed_by(viewer):
                    events += [
                        (sink, (*event, audience))
                        for audience, sink in sinks
                        if audience == audience_of(viewer)
                        for each in news
                        if (event := sink.translate(workspace, each))
                    ]
        self._seen, self._seen_at = None if totals.is_behind else state, time.monotonic()
        return latest, events


def audience_of(viewer: Viewer) -> str:
    """A name for all listeners with one token, who get the same overview and events."""
    return f"token {viewer.token_hash}"
