from typing import Annotated

from cyclopts import Parameter

from ctxwatch.cli.options import AsJson, are_tool_sets
from ctxwatch.cli.setup_dialogue import DryRun, ForProject, HostName, Yes, change_clients
from ctxwatch.core.settings.tool_sets import tool_sets
from ctxwatch.setup.parts import Choices
from ctxwatch.setup.shells import own_launcher


def install(
    *clients: HostName,
    project: ForProject = False,
    tools: Annotated[str | None, Parameter(validator=are_tool_sets)] = None,
    proxy: bool = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Give your agents the status line, warnings and memory across compaction.

    Parameters
    ----------
    clients
        claude-code, codex, gemini, claude-desktop or cursor. Left out: all that are found.
        `bar` adds a launcher of the desktop bar.
    tools
        The sets of MCP tools, with commas between: core, memory, budget, canary or all.
    proxy
        Also put `ctxwatch proxy` before each local MCP server, to record its calls.
    """
    choices = Choices(own_launcher(), tools and tool_sets(tools), proxy)
    change_clients(clients, choices, for_project=project, yes=yes, dry_run=dry_run, as_json=as_json)
