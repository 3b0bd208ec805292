"""The web application: all routes behind the guard, run by uvicorn."""

import asyncio
import logging
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.server import api, forms, operations, pages, reading_api, sharing, sign_out
from ctxwatch.server.access import Access
from ctxwatch.server.broadcast import Broadcast
from ctxwatch.server.garbage import sweeping
from ctxwatch.server.guard import MAX_REQUEST_BYTES, Extension, Guard, explain
from ctxwatch.server.identities import Identities
from ctxwatch.server.workers import ReportPool
from ctxwatch.store.opening import place_of

if TYPE_CHECKING:
    from ctxwatch.mcp.tool import Tool

LoadTools = Callable[[], "list[Tool]"]
# A query releases the GIL for every row, and waits one switch interval to get it back while the
# follower imports history. At the default 5 ms, a page would take seconds.
_SWITCH_S = 0.0002
_TICK_S = 0.1  # uvicorn's own; run less often, as it would be a third of the idle CPU time
_TICKS_AS_ONE = 5


class LazyMcp:
    """/mcp, loaded at its first request: the SDK takes over a second and much memory."""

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


class _Api(FastAPI):
    def openapi(self) -> Json:
        """Adds the bearer token, which no route declares because the guard checks it."""
        schema = super().openapi()
        token = {"type": "http", "scheme": "bearer", "description": "See `ctxwatch token`."}
        schema["components"]["securitySchemes"] = {"token": token}
        return {**schema, "security": [{"token": []}]}


def api_app() -> FastAPI:
    """/api/v1 alone, from whose schema the dashboard's types are made."""
    app = _Api(
        title="ctxwatch",
        version=version("ctxwatch"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,  # both would load scripts from a CDN
        redoc_url=None,
        lifespan=_lifespan,
    )
    app.include_router(reading_api.router)  # first, since /runs/{run} takes any path
    app.include_router(api.router)
    app.include_router(forms.router)
    for kind in (CtxwatchError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, explain)
    return app


def build_app(
    pool: ReportPool, access: Access, extensions: Sequence[Extension], load_tools: LoadTools
) -> ASGIApp:
    app = api_app()
    app.state.pool = pool
    app.state.identities = Identities(place_of(pool.follower.settings.current()))
    app.state.broadcast = Broadcast(pool)
    app.state.mcp = LazyMcp(pool.follower.settings, load_tools)
    for extension in extensions:
        extension.add_routes(app)
    app.include_router(operations.router)
    app.include_router(sharing.router)
    app.include_router(sign_out.router)
    app.router.routes.append(Route("/mcp", app.state.mcp))  # a mount would redirect to /mcp/
    app.include_router(pages.router)
    return Guard(app, access, app.state.identities, extensions)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with closing(app.state.pool):
        async with (
            app.state.identities.running(),
            app.state.broadcast.running(),
            app.state.mcp.running(),
            sweeping(app.state.pool.recent),
        ):
            yield


def run(
    app: ASGIApp, listeners: list[socket.socket], ready: threading.Event, stopping: threading.Event
) -> None:
    """Blocks until `stopping` is set. It need not be on the main thread."""

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            ready.set()
            if await super().on_tick(counter * _TICKS_AS_ONE):
                return True
            await asyncio.sleep(_TICK_S * (_TICKS_AS_ONE - 1))
            return stopping.is_set()

    sys.setswitchinterval(_SWITCH_S)
    # Requests are not logged: an address may hold the token. Nor are other programs' bad ones.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="on",
        ws="websockets-sansio",
        ws_max_size=MAX_REQUEST_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=1,
    )
    Server(config).run(listeners)
