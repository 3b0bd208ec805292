"""/mcp, loaded at its first request: the SDK takes over a second and much memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from starlette.types import ASGIApp, Receive, Scope, Send

from ctxwatch.core.settings import SettingsWatch


class LazyMcp:
    def __init__(self, settings: SettingsWatch) -> None:
        self._settings = settings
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
            endpoint = module.McpEndpoint(self._settings)
        except Exception as error:  # for each request to raise, and not to wait for ever
            self._endpoint.set_exception(error)
            return
        async with endpoint.lifespan():
            self._endpoint.set_result(endpoint)
            await self._stopping.wait()
