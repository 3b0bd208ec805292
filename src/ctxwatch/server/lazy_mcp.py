"""/mcp, loaded at its first request: the SDK takes over a second and much memory."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

from ctxwatch.core.settings import SettingsWatch

if TYPE_CHECKING:
    from ctxwatch.mcp.tool import Tool

LoadTools = Callable[[], "list[Tool]"]


class LazyMcp:
    def __init__(self, settings: SettingsWatch, load_tools: LoadTools) -> None:
        self._settings = settings
        self._load_tools = load_tools
        self._wanted = asyncio.Event()
        self._stopping = asyncio.Event()
        self._endpoint: asyncio.Future[ASGIApp]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._endpoint = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._serve())
        try:
            yield
        finally:
            self._stopping.set()
            self._wanted.set()
            await task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._wanted.set()
        endpoint = await asyncio.shield(self._endpoint)
        await endpoint(scope, receive, send)

    async def _serve(self) -> None:
        """The endpoint's lifespan must begin and end in one task."""
        await self._wanted.wait()
        if self._stopping.is_set():
            return
        try:
            module = await asyncio.to_thread(import_module, "ctxwatch.mcp.http")
            endpoint = module.McpEndpoint(self._settings, await asyncio.to_thread(self._load_tools))
        except Exception as error:  # each request then raises it, instead of hanging
            self._endpoint.set_exception(error)
            return
        async with endpoint.lifespan():
            self._endpoint.set_result(endpoint)
            await self._stopping.wait()
