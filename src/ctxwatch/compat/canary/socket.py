"""Context Canary's WebSocket, at any path but our own. It has no token, so it has its own guard."""

import asyncio
import json
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from ctxwatch.clients.self_reported import CANARY_HOOK
from ctxwatch.compat.canary.updates import overlay_entry, read_update, record_update, update_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.wording import iso_time
from ctxwatch.server.access import is_loopback
from ctxwatch.server.broadcast import Hub
from ctxwatch.server.workers import Desk

_OWN_PATHS = ("/api/", "/socket.io/", "/mcp/")
# The overlay is a Tauri app, whose pages come from one of these, by platform and version.
_OVERLAY_ORIGINS = ("tauri://localhost", "http://tauri.localhost", "https://tauri.localhost")


class CanarySocket:
    """Passes all that is not meant for it on to `app`."""

    def __init__(self, app: ASGIApp, desk: Desk, hub: Hub) -> None:
        self._app, self._desk, self._hub = app, desk, hub

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket" or f"{scope['path']}/".startswith(_OWN_PATHS):
            await self._app(scope, receive, send)
        elif _is_welcome(socket := WebSocket(scope, receive, send)):
            await _Peer(socket, self._desk, self._hub).serve()
        else:
            await socket.close(1008)  # the client gets a 403


def _is_welcome(socket: WebSocket) -> bool:
    """A program on this machine, or the overlay. Every web page names its origin."""
    origins = socket.headers.getlist("origin")
    try:
        host = urlsplit(f"//{socket.headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    is_local = socket.client is not None and is_loopback(socket.client.host) and is_loopback(host)
    return is_local and all(origin in _OVERLAY_ORIGINS for origin in origins)


class _Peer:
    def __init__(self, socket: WebSocket, desk: Desk, hub: Hub) -> None:
        self._socket, self._desk, self._hub = socket, desk, hub
        self._spoke_at = ""

    async def serve(self) -> None:
        await self._socket.accept()
        await self._hub.join(self)
        telling = asyncio.create_task(self._tell())
        try:
            while (frame := await self._socket.receive())["type"] != "websocket.disconnect":
                await self._hear(frame.get("text") or "")
        finally:
            telling.cancel()
            self._hub.leave(self)

    async def _hear(self, text: str) -> None:
        if update := read_update(text):
            self._spoke_at = iso_time(at := now())
            with suppress(CtxwatchError):  # a failing store, which the follower reports
                await self._desk.ask(record_update, update, at)
                await self._hub.join(self)  # which passes the change on at once

    async def _tell(self) -> None:
        """The present state, then each change that this peer has not made itself."""
        told = None
        with suppress(WebSocketDisconnect, RuntimeError):  # it closed meanwhile
            async for overview in self._hub.overviews():
                entry = overlay_entry(json.loads(overview)["runs"])
                update = update_of(entry)
                is_hooks = entry is not None and entry["run"]["client"] == CANARY_HOOK
                heard_at = entry["run"]["updated_at"] if entry and is_hooks else None
                state = {**update, "timestamp": heard_at}
                is_echo = heard_at is not None and heard_at <= self._spoke_at
                if told is None or (state != told and not is_echo):
                    await self._socket.send_json(update)
                told = state
