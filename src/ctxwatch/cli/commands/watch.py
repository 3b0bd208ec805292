"""The main job: follow all transcripts and show the gauges until told to stop."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from ctxwatch.cli import output
from ctxwatch.cli.views.live import Scene, show_lines, show_screen
from ctxwatch.errors import CtxwatchError
from ctxwatch.ingest.discovery import Folder
from ctxwatch.ingest.follower import Follower
from ctxwatch.reports.health import searched_folders
from ctxwatch.reports.runs import live_runs
from ctxwatch.reports.workspace import Workspace
from ctxwatch.settings import SettingsWatch

_REFRESH_S = 10  # with no change, runs still age and leave
_CHECK_S = 0.5
_FRAME_S = 0.1


def watch(
    *,
    redact: bool = True,
    folders: list[Folder] | None = None,
    title: str = "ctxwatch",
    is_over: Callable[[], bool] = lambda: False,
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = SettingsWatch()
    with (
        suppress(KeyboardInterrupt),
        Workspace(settings.current(), redact=redact) as workspace,
        Follower(settings, folders) as follower,
    ):
        scenes = _scenes(workspace, settings, follower, is_over)
        if sys.stdout.isatty():
            show_screen(output.console(), title, scenes)
        else:
            show_lines(title, scenes)


def _scenes(
    workspace: Workspace, settings: SettingsWatch, follower: Follower, is_over: Callable[[], bool]
) -> Iterator[Scene]:
    """One whenever there may be something new to show."""
    shown_at, shown = 0.0, None
    while not is_over():
        follower.advanced.wait(_CHECK_S)
        follower.advanced.clear()
        if not follower.is_running:
            raise CtxwatchError("the follower stopped unexpectedly")
        status = follower.status
        state = (status, settings.current(), settings.error, workspace.store_version())
        if not status.has_looked or (state == shown and time.monotonic() < shown_at + _REFRESH_S):
            continue
        shown_at, shown = time.monotonic(), state
        workspace.use(settings.current())
        troubles = [*filter(None, (status.error, settings.error)), *output.troubles(workspace)]
        entries = live_runs(workspace, status.glances)
        yield Scene(entries, status, searched_folders(follower.folders), troubles)
        time.sleep(_FRAME_S)
