"""A thread pool in which each thread has a workspace, since a connection is not shared."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import Settings, SettingsWatch
from ctxwatch.core.viewer import UNRESTRICTED, Viewer
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.database import RebuiltError

T = TypeVar("T")


class WorkspacePool:
    def __init__(self, settings: SettingsWatch, threads: int) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(threads)
        self._workspaces: dict[int, Workspace] = {}

    def workspace(self, user: str = "", viewer: Viewer = UNRESTRICTED) -> Workspace:
        """The calling thread's, with the current settings.

        `user` is a name that the caller merely claims. It counts only without an account.
        """
        settings, thread = self._settings.current(), threading.get_ident()
        if user and viewer == UNRESTRICTED:
            settings = settings._replace(user_name=user)
        elif not viewer.may_change(own_origin(settings).user):
            settings = settings._replace(transcripts=())  # they are those of the server's own user
        if thread not in self._workspaces:
            self._workspaces[thread] = self._open(settings)
        workspace = self._workspaces[thread]
        if workspace.settings != settings:
            workspace.use(settings)
        workspace.viewer = viewer
        return workspace

    def submit(
        self,
        job: Callable[[Workspace], T],
        *,
        user: str = "",
        viewer: Viewer = UNRESTRICTED,
        is_idempotent: bool = True,
    ) -> Future[T]:
        """An idempotent job is retried once if another process rebuilds the store under it."""

        def run() -> T:
            try:
                return job(self.workspace(user, viewer))
            except RebuiltError:
                if not is_idempotent:
                    raise
                return job(self.workspace(user, viewer))

        return self._threads.submit(run)

    def close(self) -> None:
        self._threads.shutdown()
        for workspace in self._workspaces.values():
            workspace.close()

    def _open(self, settings: Settings) -> Workspace:
        return Workspace(settings)
