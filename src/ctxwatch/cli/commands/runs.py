"""The commands that list runs: the live ones, or all."""

from typing import Annotated

from cyclopts import Parameter, validators

from ctxwatch.cli import options, output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core.events import Json, now
from ctxwatch.core.gauge_words import figure, percent
from ctxwatch.core.wording import iso_time, short_count, short_id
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
    from ctxwatch.cli.views import gauges

    if entries:
        console = output.console()
        console.print(gauges.gauge_table(entries, console.width, workspace.own_user))
    elif found:
        print("No live runs. `ctxwatch runs` lists the earlier ones.")
    else:
        print(*gauges.nothing_found(searched_folders(folders_of(workspace.settings))), sep="\n")
    for line in [*map(gauges.plan_line, limits), *troubles]:
        print(line)


def runs(
    *,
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
    limit
        At most this many. Without it, the table has 30 and JSON has all.
    """
    where = filter_of(options.project_named(project), client, since, until, user, host)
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
    from ctxwatch.cli.views import style
    from ctxwatch.cli.views.gauges import legend
    from ctxwatch.cli.views.style import STATUS_COLOURS, text
    from ctxwatch.clients import client_named

    console = output.console()
    columns = ["run", "*project", "client", "last active", ">in use", ">", ">cost", ">peak"]
    columns = [*columns, ">requests", ">compactions"][: 10 if console.width >= 120 else 7]
    if is_team:
        columns[2] = "recorded by"
    grid = style.table(*columns)
    for entry in entries:
        run, gauge = entry["run"], entry["gauge"]
        day, time = style.local_time(run["updated_at"]).split()
        is_today = day == style.local_time(iso_time(now()))[:10]
        last_active = f"{day} {time}" if console.width >= 100 else time if is_today else day
        cells = [
            text(short_id(run["id"]), "dim"),
            text(style.full_name(run)),
            text(f"{run['user']}@{run['host']}" if is_team else client_named(run["client"]).title),
            text("live", "green") if run["live"] else text(last_active),
            text(figure(gauge)),
            text(percent(gauge), STATUS_COLOURS[gauge["status"]]),
            text(style.dollars(run)),
            text(short_count(run["peak_tokens"])),
            text(f"{run['request_count']:,}"),
            text(str(run["compaction_count"] or "")),
        ]
        grid.add_row(*cells[: len(columns)])
        if family := run["with_subagents"]:
            words = (text("total with"), "subagents")
            words[0].justify = "right"
            grid.add_row("", "", *words, "", "", style.dollars(family), style="dim")
    console.print(grid)
    for line in legend(entries, has_bars=False):
        console.print(text(line, "dim"))
    if total > len(entries):
        console.print(text(f"{len(entries)} of {total:,} runs; --limit shows more.", "dim"))
