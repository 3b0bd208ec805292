"""The commands that write whole sessions to a file, and read them from one."""

import os
import sys
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.actions.catch_up import catch_up_for_export
from ctxwatch.actions.importing import import_runs
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact, Project, project_named
from ctxwatch.core.errors import CtxwatchError, UsageError
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.export import export_lines, write_file, write_to_pipe
from ctxwatch.store.database import RebuiltError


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
        Runs to write with their subagents: ids, their starts, or transcripts. By default, all.
    path
        The file to write. Left out: stdout.
    """
    with Workspace(redact=not no_redact) as workspace:
        with output.progress_bar() as on_progress:
            run_ids = catch_up_for_export(workspace, run, project_named(project), on_progress)
        lines = export_lines(workspace, run_ids, redacted=not no_redact)
        if path == "-":
            try:
                write_to_pipe(lines, sys.stdout)
            except RebuiltError as error:  # to start again would double what has been written
                raise CtxwatchError("the export is cut off: run it again") from error
            return
        write_file(lines, path)
    if as_json:
        output.print_json({"path": path, "runs": run_ids, "redacted": not no_redact})
    else:
        how = "with its secrets" if no_redact else "redacted"
        output.remark(f"Wrote {plural(len(run_ids), 'run')} to {path}, {how}.")


def import_(
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    from_contextpulse: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Read sessions from an export. What is here already is left as it is.

    Parameters
    ----------
    file
        A file that `ctxwatch export` wrote, or - for stdin.
    from_contextpulse
        Instead, the URL of ContextPulse's PostgreSQL database, which is only read.
    """
    if file and not from_contextpulse:
        report = _import_file(file)
    elif from_contextpulse and not file:
        from ctxwatch.compat.contextpulse.importing import import_pulse

        with Workspace() as workspace:
            report = import_pulse(workspace, from_contextpulse)
    else:
        raise UsageError("give either a FILE or --from-contextpulse URL.")
    imported, unchanged = plural(len(report["imported"]), "run"), len(report["unchanged"])
    skipped = (f"Skipped {one_line(each['id'])}: {each['reason']}." for each in report["skipped"])
    output.print_report(report, as_json, f"Imported {imported}; {unchanged} unchanged.", *skipped)


def _import_file(file: str) -> Json:
    is_piped = file == "-"
    source = sys.stdin.fileno() if is_piped else os.path.expanduser(file)
    with open(source, "rb", closefd=not is_piped) as opened, Workspace() as workspace:
        output.catch_up(workspace)
        return import_runs(workspace, opened, "the input" if is_piped else file)
