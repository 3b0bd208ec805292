import json
import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, TextIO

from cyclopts import Parameter

from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact, Project, project_named
from ctxwatch.errors import CtxwatchError
from ctxwatch.events import Json
from ctxwatch.reports.transfer.export import choose_runs, export_lines
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store.database import RebuiltError
from ctxwatch.wording import plural


def export(
    *run: str,
    path: Annotated[str, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = "-",
    project: Project = None,
    as_json: AsJson = False,
    no_redact: NoRedact = False,
) -> None:
    """Write whole sessions as JSON Lines, with secrets masked.

    Parameters
    ----------
    run
        Runs to write with their subagents: ids, their starts, or transcripts. Left out: all.
    path
        The file to write. Left out: stdout.
    """
    with Workspace(redact=not no_redact) as workspace:
        with output.progress_bar() as on_progress:
            run_ids = choose_runs(workspace, run, project_named(project), on_progress)
        lines = export_lines(workspace, run_ids, redacted=not no_redact)
        if path == "-":
            try:
                _write(lines, sys.stdout)
            except RebuiltError as error:  # to start again would double what has been written
                raise CtxwatchError("the export is cut off: run it again") from error
            return
        _write_file(lines, path)
    if as_json:
        output.print_json({"path": path, "runs": run_ids, "redacted": not no_redact})
    else:
        how = "with its secrets" if no_redact else "redacted"
        output.remark(f"Wrote {plural(len(run_ids), 'run')} to {path}, {how}.")


def _write(lines: Iterable[Json], file: TextIO) -> None:
    for line in lines:  # as ASCII, which no terminal and no code page can change
        file.write(json.dumps(line, separators=(",", ":")).replace("\x7f", "\\u007f") + "\n")


def _write_file(lines: Iterable[Json], path: str) -> None:
    """For the owner alone, and in one step, so that a failure leaves an earlier export whole."""
    target = os.path.realpath(os.path.expanduser(path))
    if os.path.exists(target) and not os.path.isfile(target):
        raise CtxwatchError(f"cannot write {path}: not a regular file")
    if not os.path.isdir(os.path.dirname(target)):
        raise CtxwatchError(f"cannot write {path}: its folder does not exist")
    descriptor, temporary = tempfile.mkstemp(".tmp", dir=os.path.dirname(target))
    try:
        with open(descriptor, "w", encoding="utf-8", newline="\n") as file:
            _write(lines, file)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
