"""The main job: follow all transcripts and show the gauges until told to stop."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from ctxwatch.cli import output
from ctxwatch.cli.assembly import web_app
from ctxwatch.cli.views.live import LiveView, show_lines, show_screen
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.problems import searched_folders, trouble_lines
from ctxwatch.reports.runs import live_runs
from ctxwatch.server.access import LOOPBACK, Access, own_token
from ctxwatch.server.browser import open_in_browser
from ctxwatch.server.hosting import Dashboard
from ctxwatch.sources.discovery import Folder, running_sessions
from ctxwatch.store.database import StoreError

_REFRESH_S = 10  # with no change, runs still age and leave
_CHECK_S = 0.25
_FRAME_S = 0.1


def watch(
    *,
    redact: bool = True,
    folders: list[Folder] | None = None,
    is_demo: bool = False,
    is_over: Callable[[], bool] = lambda: False,
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = SettingsWatch()
    title = "ctxwatch DEMO (scripted agents, throw-away store)" if is_demo else "ctxwatch"
    access, port = Access(LOOPBACK, own_token(settings.current())), settings.current().port
    app = partial(web_app, redact=redact, is_demo=is_demo)
    with (
        suppress(KeyboardInterrupt),
        Dashboard(access, port, app, attach=True) as dashboard,
        Workspace(settings.current(), redact=redact) as workspace,
        Follower(settings, folders) as follower,
    ):
        scenes = _scenes(workspace, follower, dashboard, is_over)
        if sys.stdout.isatty():
            if settings.current().open_browser and _has_desktop():
                open_in_browser(dashboard.url)
            show_screen(output.console(), title, scenes)
        else:
            show_lines(title, scenes)


def _has_desktop() -> bool:
    """Without one, a text browser would take over the terminal."""
    named = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return named or sys.platform in ("darwin", "win32")


def _scenes(
    workspace: Workspace, follower: Follower, dashboard: Dashboard, is_over: Callable[[], bool]
) -> Iterator[LiveView]:
    """One whenever there may be something new to show."""
    settings, shown_at, shown = follower.settings, 0.0, None
    while not is_over():
        follower.advanced.wait(_CHECK_S)
        follower.advanced.clear()
        if not follower.is_running:
            raise CtxwatchError("the follower stopped unexpectedly")
        if shown:  # not before: loading the server would hold up the first gauges
            dashboard.keep_serving(follower)
        status, place = follower.status, (dashboard.url, dashboard.is_attached)
        version = None
        with suppress(StoreError):  # the follower tells of it
            version = workspace.store_version()
        state = (status, settings.current(), follower.errors, version, place, running_sessions())
        if not status.has_looked or (state == shown and time.monotonic() < shown_at + _REFRESH_S):
            continue
        shown_at, shown = time.monotonic(), state
        workspace.use(settings.current())
        try:
            troubles = [*follower.errors, *trouble_lines(workspace)]
            entries = live_runs(workspace, status.previews)
        except StoreError as error:  # such as a database that is restarting
            troubles, entries = [str(error)], []
        folders = searched_folders(follower.folders)
        yield LiveView(entries, workspace.own_user, status, folders, troubles, *place)
        dashboard.keep_serving(follower)
        time.sleep(_FRAME_S)
