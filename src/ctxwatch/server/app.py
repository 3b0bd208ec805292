"""All routes, behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp

from ctxwatch.compat.canary.socket import CanarySocket
from ctxwatch.compat.contextpulse import routes as pulse
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.server import api, operations, pages
from ctxwatch.server.access import Access
from ctxwatch.server.body_limit import BodyLimit
from ctxwatch.server.errors import explain
from ctxwatch.server.guard import Guard
from ctxwatch.server.lazy_mcp import LazyMcp
from ctxwatch.server.workers import Desk


class _Api(FastAPI):
    def openapi(self) -> Json:
        """With the token, which the guard checks and so no route names."""
        schema = super().openapi()
        token = {"type": "http", "scheme": "bearer", "description": "See `ctxwatch token`."}
        schema["components"]["securitySchemes"] = {"token": token}
        return {**schema, "security": [{"token": []}]}


def api_app() -> FastAPI:
    """The routes that the OpenAPI schema describes."""
    app = _Api(
        title="ctxwatch",
        version=version("ctxwatch"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,  # both would load scripts from a CDN
        redoc_url=None,
        lifespan=_lifespan,
    )
    for router in (api.router, pulse.router, operations.router):
        app.include_router(router)
    for kind in (CtxwatchError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, explain)
    return app


def build_app(desk: Desk, access: Access) -> ASGIApp:
    app = api_app()
    app.state.desk = desk
    app.state.hub, socket = pulse.hub_with_socket(desk)
    app.mount("/socket.io", socket)
    app.state.mcp = LazyMcp(desk.follower.settings)
    app.router.routes.append(Route("/mcp", app.state.mcp))  # a mount would redirect to /mcp/
    app.include_router(pages.router)
    return CanarySocket(Guard(BodyLimit(app), access), desk, app.state.hub)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with closing(app.state.desk):
        async with app.state.hub.running(), app.state.mcp.running():
            yield
