from typing import Literal

from ctxwatch.cli import options, output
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
            from ctxwatch.cli.views.usage import print_usage

            print_usage(output.console(), spent)
        elif any(where):
            print("No usage fits these filters.")
        else:
            print("No usage found. `ctxwatch status` says where ctxwatch looks.")
        for line in troubles:
            output.remark(line)
