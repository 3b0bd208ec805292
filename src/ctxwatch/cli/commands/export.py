import sys
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.actions.catch_up import catch_up_for_export
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact, Project, project_named
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.export import export_lines, write_file, write_lines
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
        Runs to write with their subagents: ids, their starts, or transcripts. Left out: all.
    path
        The file to write. Left out: stdout.
    """
    with Workspace(redact=not no_redact) as workspace:
        with output.progress_bar() as on_progress:
            run_ids = catch_up_for_export(workspace, run, project_named(project), on_progress)
        lines = export_lines(workspace, run_ids, redacted=not no_redact)
        if path == "-":
            try:
                write_lines(lines, sys.stdout)
            except RebuiltError as error:  # to start again would double what has been written
                raise CtxwatchError("the export is cut off: run it again") from error
            return
        write_file(lines, path)
    if as_json:
        output.print_json({"path": path, "runs": run_ids, "redacted": not no_redact})
    else:
        how = "with its secrets" if no_redact else "redacted"
        output.remark(f"Wrote {plural(len(run_ids), 'run')} to {path}, {how}.")
