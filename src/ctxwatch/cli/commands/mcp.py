from typing import Annotated, Literal

from cyclopts import Parameter

from ctxwatch.cli.assembly import mcp_tools
from ctxwatch.cli.options import are_tool_sets
from ctxwatch.core.settings.contextpulse import adopt_environment
from ctxwatch.core.settings.tool_sets import tool_sets


def mcp(
    *,
    tools: Annotated[str, Parameter(validator=are_tool_sets)] = "all",
    compat: Literal["contextpulse"] | None = None,
) -> None:
    """Serve the MCP tools on stdio, until the input closes.

    Parameters
    ----------
    tools
        Which sets to offer: core, memory, budget, canary or all, with commas between.
    compat
        Also read ContextPulse's variables, such as CONTEXT_LIMIT and ALERT_WEBHOOK_URL.
    """
    if compat:
        adopt_environment()
    from ctxwatch.mcp.stdio import serve

    serve(mcp_tools(tool_sets(tools).split(",")))
