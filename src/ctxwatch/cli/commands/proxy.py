from typing import Annotated

from cyclopts import Parameter


def proxy(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    """Stand between an MCP client and a server. `ctxwatch proxy --help` lists the options."""
    # The command itself starts the relay before this framework loads.
    from ctxwatch.proxy.main import run_and_exit

    run_and_exit(list(arguments))
