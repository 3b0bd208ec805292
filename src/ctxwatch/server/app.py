"""All routes, behind the guard."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.server import api, operations, pages
from ctxwatch.server.access import Access
from ctxwatch.server.broadcast import Broadcast
from ctxwatch.server.errors import explain
from ctxwatch.server.extension import Extension
from ctxwatch.server.guard import Guard
from ctxwatch.server.lazy_mcp import LazyMcp, LoadTools
from ctxwatch.server.workers import ReportPool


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
    app.include_router(api.router)
    for kind in (CtxwatchError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, explain)
    return app


def build_app(
    pool: ReportPool, access: Access, extensions: Sequence[Extension], load_tools: LoadTools
) -> ASGIApp:
    app = api_app()
    app.state.pool = pool
    app.state.broadcast = Broadcast(pool)
    app.state.mcp = LazyMcp(pool.follower.settings, load_tools)
    for extension in extensions:
        extension.add_routes(app)
    app.include_router(operations.router)
    app.router.routes.append(Route("/mcp", app.state.mcp))  # a mount would redirect to /mcp/
    app.include_router(pages.router)
    return Guard(app, access, extensions)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with closing(app.state.pool):
        async with app.state.broadcast.running(), app.state.mcp.running():
            yield
