from functools import partial

from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.handoff import handoff_report


def handoff(
    run: str | None = None, /, *, as_json: AsJson = False, no_redact: NoRedact = False
) -> None:
    """Print the note that the agent would get if it compacted now. It can also start a new chat.

    Parameters
    ----------
    run
        A run's id, the start of one, or a transcript's path. Left out: this project's newest run.
    """
    with Workspace(redact=not no_redact) as workspace:
        report = handoff_report(workspace, run, partial(output.catch_up, workspace))
    if as_json:
        output.print_json(report)
    else:
        print(report["text"])
