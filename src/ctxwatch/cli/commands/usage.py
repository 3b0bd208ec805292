from typing import Literal

from ctxwatch.cli import options, output
from ctxwatch.core.events import Json
from ctxwatch.core.wording import money, one_line, short_id
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports import usage as report
from ctxwatch.reports.problems import trouble_lines


def usage(
    *,
    by: Literal["day", "model", "project", "client", "run", "user"] = "day",
    project: options.Project = None,
    client: options.ClientName = None,
    since: options.Since = None,
    until: options.Until = None,
    user: options.User = None,
    host: options.Host = None,
    as_json: options.AsJson = False,
) -> None:
    """Add up tokens and what they would cost at the providers' list prices.

    Parameters
    ----------
    by
        What each row is. Days are in local time, and a subagent is a run of its own.
    """
    where = report.filter_of(options.project_named(project), client, since, until, user, host)
    with Workspace() as workspace:
        output.catch_up(workspace)
        spent = report.usage(workspace, by, where)
        troubles = trouble_lines(workspace)
        if as_json:
            output.print_json(spent)
        elif spent["rows"]:
            _print_table(spent)
        elif any(where):
            print("No usage fits these filters.")
        else:
            print("No usage found. `ctxwatch status` says where ctxwatch looks.")
        for line in troubles:
            output.remark(line)


def _print_table(spent: Json) -> None:
    from ctxwatch.cli.views import style
    from ctxwatch.cli.views.style import text

    by, totals = spent["by"], spent["totals"]
    grid = style.table(f"*{by}", ">input", ">output", ">cache write", ">cache read", ">cost")
    for row in [*spent["rows"], totals]:
        name = "total" if row is totals else row.get("project_name") or one_line(row[by])
        if by == "run" and row is not totals:
            name = f"{short_id(row['run'])} {row['title'] or row['place']}"
        cells = [*(f"{row[count]:,}" for count in report.TOKEN_COUNTS), style.dollars(row)]
        first = style.prose(name)
        first.overflow = "fold"  # names may differ only at their ends
        first = text(name) if by == "run" else first
        grid.add_row(first, *map(text, cells), style="bold" if row is totals else None)
    if totals["cost_usd"]:
        parts = (totals["cost_parts"][p] for p in ("input", "output", "cache_write", "cache_read"))
        grid.add_row("cost", *map(money, parts), style="dim")
    console = output.console()
    console.print(grid)
    if unpriced := totals["unpriced_models"]:
        console.print(style.prose(f"No price is known for {', '.join(unpriced)}.", "dim"))
    console.print(style.prose(f"Not included: {'; '.join(spent['left_out'])}.", "dim"))
