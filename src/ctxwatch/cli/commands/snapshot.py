import os
import sys
import time
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.cli import output as terminal
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.compat.praisonai.run_snapshots import RunSnapshots
from ctxwatch.compat.praisonai.snapshots.formats import render
from ctxwatch.compat.praisonai.snapshots.models import Format, Frequency
from ctxwatch.compat.praisonai.snapshots.paths import write_snapshot
from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace

_LOOK_EVERY_S = 0.25


def snapshot(
    run: str | None = None,
    /,
    *,
    format: Format = "human",
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    follow: bool = False,
    frequency: Frequency = "turn",
    as_json: AsJson = False,
    no_redact: NoRedact = False,
) -> None:
    """Write out a run's window: its budget, its ledger and all its messages.

    Parameters
    ----------
    run
        An id or its prefix, words of a title, or a transcript's path. By default, the latest run
        of the current project.
    format
        Text for people, or JSON.
    output
        The file to replace. Left out: stdout.
    follow
        Keep writing snapshots as the run goes on, until Ctrl-C.
    frequency
        With --follow: when to write. `manual` is each time that you press Enter.
    """

    def write(document: Json) -> None:
        text = render(document, "json" if as_json else format)
        if output is None:
            print(text, end="", flush=True)
        else:
            write_snapshot(os.path.expanduser(output), text)

    with Workspace(redact=not no_redact) as workspace:
        catch_up = partial(terminal.catch_up, workspace)
        snapshots = RunSnapshots(workspace, run, catch_up, redact=not no_redact)
        # Following overflows, a file should mean that there was one.
        if not follow or frequency != "overflow":
            write(snapshots.current())
        if follow:
            terminal.remark(f"Following, with the frequency {frequency}. Ctrl-C ends it.")
        while follow and (frequency != "manual" or sys.stdin.readline()):
            for document in snapshots.news(frequency):
                write(document)
            if frequency == "manual":
                write(snapshots.current())
            else:
                time.sleep(_LOOK_EVERY_S)
