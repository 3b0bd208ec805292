"""The thread pool in which the server makes its reports, off the event loop."""

import asyncio
import copy
import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Response
from starlette.requests import HTTPConnection

from ctxwatch.core.settings import Settings
from ctxwatch.core.viewer import UNRESTRICTED, Viewer
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.pool import WorkspacePool
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live.cache import ReportCache

T = TypeVar("T")
_THREADS = 2  # more would only contend for the GIL


class ReportPool(WorkspacePool):
    def __init__(self, follower: Follower, *, redact: bool, is_demo: bool) -> None:
        super().__init__(follower.settings, _THREADS)
        self.follower = follower
        self.is_demo = is_demo
        self.viewer = UNRESTRICTED
        self.recent = ReportCache()
        self._redact = redact
        self.submit(lambda _: None)  # opens a workspace now, which limits the store's page caches

    def viewed_by(self, viewer: Viewer) -> "ReportPool":
        """The same threads and caches, for one request."""
        pool = copy.copy(self)
        pool.viewer = viewer
        return pool

    async def ask(self, report: Callable[..., T], *arguments: Any) -> T:
        """Runs `report(workspace, *arguments)`, while the follower pauses its import of history."""
        with self.follower.giving_way():
            work = self.submit(lambda w: report(w, *arguments), viewer=self.viewer)
            return await asyncio.wrap_future(work)

    async def answer(self, report: Callable[..., Any], *arguments: Any) -> Response:
        return as_response(await self.ask(report, *arguments))

    def _open(self, settings: Settings) -> Workspace:
        workspace = Workspace(settings, redact=self._redact)
        workspace.db.cache_few_pages()
        return workspace


def as_response(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(body, separators=(",", ":")), status, headers, "application/json")


async def _pool_of(connection: HTTPConnection) -> ReportPool:
    pool: ReportPool = connection.app.state.pool
    return pool.viewed_by(connection.state.viewer)  # which the guard has set


Pool = Annotated[ReportPool, Depends(_pool_of)]
