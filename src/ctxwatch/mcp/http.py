"""The MCP server over streamable HTTP, for the web server to route `/mcp` to.

The endpoint checks neither token, Host nor Origin. The server's own guard must, for every route.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from anyio.to_thread import run_sync
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import PlainTextResponse
from starlette.types import Message, Receive, Scope, Send

from ctxwatch.core.settings import SettingsWatch
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, ValueCounter
from ctxwatch.mcp.server import Service
from ctxwatch.mcp.tool import MAX_REQUEST_BYTES, Tool


class _TooManyValuesError(Exception):
    pass


class McpEndpoint:
    """An ASGI app. It serves inside `lifespan()`, which can be entered once."""

    def __init__(self, settings: SettingsWatch, tools: Iterable[Tool]) -> None:
        self._service = Service(tools, settings, is_child=False)
        self._sessions = StreamableHTTPSessionManager(
            self._service.server, max_request_body_size=MAX_REQUEST_BYTES
        )

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        try:
            async with self._sessions.run():
                yield
        finally:
            await run_sync(self._service.close)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        counter = ValueCounter()

        async def counting() -> Message:
            message = await receive()
            if counter.is_past_limit_with(message.get("body", b"")):
                raise _TooManyValuesError
            return message

        try:
            await self._sessions.handle_request(scope, counting, send)
        except _TooManyValuesError:  # the SDK reads the whole body before it does anything else
            await PlainTextResponse(f"the body is {TOO_MANY_VALUES}", 413)(scope, receive, send)
