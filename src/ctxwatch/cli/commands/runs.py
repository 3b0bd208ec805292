"""The commands that list runs: the live ones, or all."""

from typing import Annotated

from cyclopts import Parameter, validators

from ctxwatch.cli import options, output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.plan import plan_limits
from ctxwatch.reports.problems import searched_folders, trouble_lines
from ctxwatch.reports.runs import all_runs, count_runs, live_runs
from ctxwatch.reports.usage import filter_of
from ctxwatch.sources.discovery import folders_of

_ROWS = 30


def status(*, as_json: AsJson = False, no_redact: NoRedact = False) -> None:
    """Show the gauges of live runs, the most urgent first."""
    with Workspace(redact=not no_redact) as workspace:
        found, previews = workspace.catch_up_live()
        entries = live_runs(workspace, previews)
        limits = [] if as_json else plan_limits(workspace, entries)
        troubles = trouble_lines(workspace)
    if as_json:
        output.print_json(entries)
        for line in troubles:
            output.remark(line)
        return
    from ctxwatch.cli.views import gauges, style

    console = output.console(pipe_columns=80)
    if entries:
        console.print(gauges.gauge_table(entries, console.width, workspace.own_user))
    elif found:
        print("No live runs. `ctxwatch runs` lists the earlier ones.")
    else:
        print(*gauges.nothing_found(searched_folders(folders_of(workspace.settings))), sep="\n")
    for line in [*map(gauges.plan_line, limits), *troubles]:
        console.print(style.prose(line))


def runs(
    *words: str,
    project: options.Project = None,
    client: options.ClientName = None,
    since: options.Since = None,
    until: options.Until = None,
    user: options.User = None,
    host: options.Host = None,
    limit: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lt=2**31))] = None,
    as_json: options.AsJson = False,
    no_redact: options.NoRedact = False,
) -> None:
    """List all runs, the latest first.

    Parameters
    ----------
    words
        Only the runs with all of these in their title, branch, project or worktree.
    limit
        At most this many. Without it, the table has 30 and JSON has all.
    """
    where = filter_of(options.project_named(project), client, since, until, user, host)
    where = where._replace(words=" ".join(words).strip() or None)
    with Workspace(redact=not no_redact) as workspace:
        transcripts = output.catch_up(workspace)
        entries = all_runs(workspace, where, limit or (None if as_json else _ROWS))
        troubles = trouble_lines(workspace)
        if as_json:
            output.print_json(entries)
        elif entries:
            _print_table(entries, count_runs(workspace, where), workspace.db.is_shared)
        elif transcripts or any(where):
            print("No runs fit." if any(where) else "No runs yet.")
        else:
            from ctxwatch.cli.views.gauges import nothing_found

            print(*nothing_found(searched_folders(folders_of(workspace.settings))), sep="\n")
        for line in troubles:
            output.remark(line)


def _print_table(entries: list[Json], total: int, is_team: bool) -> None:
    from ctxwatch.cli.views.runs import run_list

    console = output.console()
    for line in run_list(entries, total, console.width, is_team=is_team):
        console.print(line)
