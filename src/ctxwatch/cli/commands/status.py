from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.problems import searched_folders, trouble_lines
from ctxwatch.reports.runs import live_runs
from ctxwatch.sources.discovery import folders_of


def status(*, as_json: AsJson = False, no_redact: NoRedact = False) -> None:
    """Show the gauges of live runs, the most urgent first."""
    with Workspace(redact=not no_redact) as workspace:
        found, previews = workspace.catch_up_live()
        entries = live_runs(workspace, previews)
        troubles = trouble_lines(workspace)
    if as_json:
        output.print_json(entries)
        for line in troubles:
            output.remark(line)
        return
    from ctxwatch.cli.views import gauges

    if entries:
        console = output.console()
        console.print(gauges.gauge_table(entries, console.width, workspace.own_user))
    elif found:
        print("No live runs. `ctxwatch runs` lists the earlier ones.")
    else:
        print(*gauges.nothing_found(searched_folders(folders_of(workspace.settings))), sep="\n")
    for line in troubles:
        print(line)
