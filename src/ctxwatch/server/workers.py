"""Where the server has its reports made: a few threads, each with a workspace of its own."""

import asyncio
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Response
from starlette.requests import HTTPConnection

from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live.cache import Recent
from ctxwatch.store.database import RebuiltError

T = TypeVar("T")
_THREADS = 2  # more would only share the interpreter's lock


class Desk:
    def __init__(self, follower: Follower, *, redact: bool, is_demo: bool) -> None:
        self.follower = follower
        self.is_demo = is_demo
        self.recent = Recent()
        self._redact = redact
        self._pool = ThreadPoolExecutor(_THREADS)
        self._local = threading.local()
        self._workspaces: list[Workspace] = []
        self._pool.submit(self.workspace)  # for its bound on the store's caches

    def workspace(self) -> Workspace:
        """The calling thread's, with the settings of this moment."""
        settings = self.follower.settings.current()
        workspace: Workspace | None = getattr(self._local, "workspace", None)
        if workspace is None:
            workspace = self._local.workspace = Workspace(settings, redact=self._redact)
            self._workspaces.append(workspace)
            workspace.db.cache_few_pages()
        elif workspace.settings != settings:
            workspace.use(settings)
        return workspace

    async def ask(self, report: Callable[..., T], *arguments: Any) -> T:
        """`report(workspace, *arguments)`, ahead of any history that is being read."""

        def make() -> T:
            try:
                return report(self.workspace(), *arguments)
            except RebuiltError:
                return report(self.workspace(), *arguments)

        with self.follower.giving_way():
            return await asyncio.get_running_loop().run_in_executor(self._pool, make)

    async def answer(self, report: Callable[..., Any], *arguments: Any) -> Response:
        return as_response(await self.ask(report, *arguments))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        for workspace in self._workspaces:
            workspace.close()


def as_response(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(body, separators=(",", ":")), status, headers, "application/json")


async def _desk_of(connection: HTTPConnection) -> Desk:
    desk: Desk = connection.app.state.desk
    return desk


AtDesk = Annotated[Desk, Depends(_desk_of)]
