"""The live view: a screen that redraws on a terminal, and a line for each change elsewhere."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from ctxwatch.cli.views import gauges, style
from ctxwatch.cli.views.exporters import exporter_lines
from ctxwatch.cli.views.style import prose, text
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.follower import Status

_PROGRESS_CELLS = 20


class LiveView(NamedTuple):
    entries: list[Json]
    own_user: str | None
    status: Status
    folders: list[Json]
    troubles: list[str]
    url: str
    is_attached: bool


def show_screen(console: Console, title: str, scenes: Iterable[LiveView]) -> None:
    with Live(text(f"{title}  looking for agents…"), console=console, auto_refresh=False) as live:
        live.refresh()
        for scene in scenes:
            live.update(_Screen(title, scene), refresh=True)


class _Screen:
    """Drawn at the width that the terminal has at that moment."""

    def __init__(self, title: str, scene: LiveView) -> None:
        self._title = title
        self._scene = scene

    def __rich_console__(self, console: Console, _: object) -> Iterable[RenderableType]:
        scene, status = self._scene, self._scene.status
        watching = f"  watching {plural(status.transcripts, 'transcript')} · Ctrl-C stops"
        yield Text.assemble(text(self._title, "bold"), text(watching, "dim"))
        yield from map(prose, _dashboard_lines(scene))
        # Above the runs, as a long list is cut at the foot of the screen.
        if status.stage:
            done = status.done_bytes / max(1, status.done_bytes + status.left_bytes)
            bar = style.blocks(_PROGRESS_CELLS * done).ljust(_PROGRESS_CELLS)
            yield text(f"{status.stage} {bar} {done:.0%}", "cyan")
        yield Group(*(prose(one_line(line), "yellow") for line in scene.troubles), "")
        if scene.entries:
            yield gauges.gauge_table(scene.entries, console.width, scene.own_user, fold=True)
        else:
            yield from map(prose, _empty_lines(scene))


def show_lines(title: str, scenes: Iterable[LiveView]) -> None:
    print(f"{title}: watching", flush=True)
    said: set[str] = set()
    for scene in scenes:
        runs = [gauges.plain_line(entry, scene.own_user) for entry in scene.entries]
        others = [*_dashboard_lines(scene), *map(one_line, scene.troubles)]
        others += [] if runs else _empty_lines(scene)
        for line in others + runs:
            if line not in said:
                print(f"{time.strftime('%H:%M:%S')}  {line}" if line in runs else line, flush=True)
        said = {*others, *runs}


def _dashboard_lines(scene: LiveView) -> list[str]:
    attached = ["Attached to the ctxwatch that was running already."] if scene.is_attached else []
    return [one_line(f"Dashboard: {scene.url}"), *attached]


def _empty_lines(scene: LiveView) -> list[str]:
    if not scene.status.transcripts:
        return [*gauges.nothing_found(scene.folders), *exporter_lines(scene.url)]
    return [
        "No live runs. An agent shows here as soon as it starts; `ctxwatch runs` lists the past."
    ]
