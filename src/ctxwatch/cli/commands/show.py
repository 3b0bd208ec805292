from functools import partial

from ctxwatch.actions.catch_up import history_of
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core.wording import one_line
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.detail import run_detail

_WIDEST = 110


def show(
    run: str | None = None,
    /,
    *,
    full: bool = False,
    as_json: AsJson = False,
    no_redact: NoRedact = False,
) -> None:
    """Show everything about one run: gauge, growth, ledger, loops, advice and compactions.

    Parameters
    ----------
    run
        A run's id, the start of one, or a transcript's path. Left out: this project's newest run.
    full
        List every loop, loss and problem.
    """
    with Workspace(redact=not no_redact) as workspace:
        history = history_of(workspace, run, partial(output.catch_up, workspace))
        detail = run_detail(workspace, history)
        source = history.source and one_line(workspace.redact(history.source))
    if as_json:
        output.print_json(detail)
        return
    from ctxwatch.cli.views.detail import detail_page

    console = output.console()
    console.width = min(console.width, _WIDEST)
    for part in detail_page(detail, source, console.width, full):
        console.print(part)
