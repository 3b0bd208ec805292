"""Context Canary's WebSocket, at any path that is not the server's own."""

from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import Scope
from starlette.websockets import WebSocket

from ctxwatch.clients.self_reported import CANARY_HOOK
from ctxwatch.compat.canary.updates import overlay_entry, read_update, record_update, update_of
from ctxwatch.core.addresses import is_loopback
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time
from ctxwatch.server.broadcast import Broadcast, Frame
from ctxwatch.server.guard import Extension
from ctxwatch.server.workers import ReportPool

_NATIVE_PATHS = ("/api/", "/socket.io/", "/mcp/")
# The overlay is a Tauri app, whose pages come from one of these, by platform and version.
_OVERLAY_ORIGINS = ("tauri://localhost", "http://tauri.localhost", "https://tauri.localhost")


def _claims(scope: Scope) -> bool:
    return scope["type"] == "websocket" and not f"{scope['path']}/".startswith(_NATIVE_PATHS)


def _is_welcome(socket: HTTPConnection) -> bool:
    """The protocol has no token, so admit only local programs (no Origin) and the overlay."""
    origins = socket.headers.getlist("origin")
    try:
        host = urlsplit(f"//{socket.headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    is_local = socket.client is not None and is_loopback(socket.client.host) and is_loopback(host)
    return is_local and all(origin in _OVERLAY_ORIGINS for origin in origins)


async def _serve(socket: WebSocket) -> None:
    if _claims(socket.scope):
        peer = _Peer(socket)
        await peer.broadcast.serve(socket, peer.send_update, peer.receive_update)
    else:
        await socket.close()


class _Peer:
    def __init__(self, socket: WebSocket) -> None:
        self.broadcast: Broadcast = socket.app.state.broadcast
        self._pool: ReportPool = socket.app.state.pool.viewed_by(socket.state.viewer)
        self._socket = socket
        self._received_at = ""
        self._state: Json | None = None

    async def receive_update(self, text: str) -> None:
        if update := read_update(text):
            self._received_at = iso_time(at := now())
            with suppress(CtxwatchError):  # a failing store, which the follower reports
                await self._pool.ask(record_update, update, at)
                # Joining again polls, so others get the change at once.
                await self.broadcast.join(self._socket, self._pool.viewer)

    async def send_update(self, frame: Frame) -> None:
        """Sends the first state, then each change that this peer has not made itself."""
        entry = overlay_entry(frame.overview["runs"])
        update = update_of(entry)
        is_hooks = entry is not None and entry["run"]["client"] == CANARY_HOOK
        reported_at = entry["run"]["updated_at"] if entry and is_hooks else None
        state = {**update, "timestamp": reported_at}
        is_echo = reported_at is not None and reported_at <= self._received_at
        if self._state is None or (state != self._state and not is_echo):
            await self._socket.send_json(update)
        self._state = state


CANARY_SOCKET = Extension(
    claims=_claims,
    add_routes=lambda app: app.router.add_websocket_route("/{path:path}", _serve),
    admits=_is_welcome,
)
