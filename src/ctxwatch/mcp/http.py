"""The MCP server over streamable HTTP, for a web server to route `/mcp` to.

    endpoint = McpEndpoint(settings)

    @asynccontextmanager
    async def lifespan(app):
        async with endpoint.lifespan():
            yield

    app = FastAPI(lifespan=lifespan)
    app.router.routes.append(Route("/mcp", endpoint))  # a mount would redirect to /mcp/

The endpoint checks neither token, Host nor Origin. The server's own guard must, for every route.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from anyio.to_thread import run_sync
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from ctxwatch.mcp.server import Service
from ctxwatch.mcp.tool import MAX_MESSAGE_BYTES
from ctxwatch.settings import SettingsWatch

# Escaped as JSON, a message at the limit can take six times its size.
MAX_BODY_BYTES = 7 * MAX_MESSAGE_BYTES


class McpEndpoint:
    """An ASGI app. It serves inside `lifespan()`, which can be entered once."""

    def __init__(self, settings: SettingsWatch, sets: Iterable[str] = ("all",)) -> None:
        self._service = Service(sets, settings, is_child=False)
        self._sessions = StreamableHTTPSessionManager(
            self._service.server, max_request_body_size=MAX_BODY_BYTES
        )

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        try:
            async with self._sessions.run():
                yield
        finally:
            await run_sync(self._service.close)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._sessions.handle_request(scope, receive, send)
