from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.handoff import handoff_in_file, handoff_of
from ctxwatch.reports.lookup import find_run, is_path


def handoff(
    run: str | None = None, /, *, as_json: AsJson = False, no_redact: NoRedact = False
) -> None:
    """Print the note that the agent would get if it compacted now. It can also start a new chat.

    Parameters
    ----------
    run
        An id or its prefix, words of a title, or a transcript's path. By default, the latest run
        of the current project.
    """
    with Workspace(redact=not no_redact) as workspace:
        if run and is_path(run):
            report = handoff_in_file(workspace, run)
        else:
            output.catch_up(workspace)
            report = handoff_of(workspace, find_run(workspace, run))
    output.print_report(report, as_json, report["text"])
