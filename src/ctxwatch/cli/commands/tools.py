from typing import Annotated

from cyclopts import Parameter, validators

from ctxwatch.cli import options, output
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.tools import costs as report


def tools(
    *command: str,
    project: options.Project = None,
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=3600))] = 60,
    full: bool = False,
    as_json: options.AsJson = False,
) -> None:
    """Show what MCP servers cost before you type a word, and which of them you use.

    Parameters
    ----------
    command
        After `--`: start this server and measure it. No other is ever started.
    timeout
        How many seconds that server has to list its tools.
    full
        List every tool, and every suggestion.
    """
    with Workspace() as workspace:
        if command:
            from ctxwatch.proxy.probe import list_tools

            try:
                listed = list_tools(command, timeout)
            except CtxwatchError as error:  # it may quote the server's log
                raise CtxwatchError(workspace.show(str(error), 400)) from error
            costs = report.cost_of_listing(workspace, listed.server, listed.tools.values())
        else:
            output.catch_up(workspace)
            costs = report.tool_costs(workspace, options.project_named(project))
    if as_json:
        output.print_json(costs)
        return
    from ctxwatch.cli.views.tools import tools_view

    output.console().print(tools_view(costs, everything=full))
