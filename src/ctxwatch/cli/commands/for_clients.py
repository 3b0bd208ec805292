"""The commands that clients run, declared for `--help`.

`__main__` starts them itself, before this framework loads.
"""

from typing import Annotated

from cyclopts import Parameter

from ctxwatch.cli.options import AsJson
from ctxwatch.hooks.runner import run_and_exit


def statusline(*, as_json: AsJson = False) -> None:
    """Print an agent's status line from its JSON on stdin, or the gauge. Always exits 0."""
    run_and_exit(["statusline", *["--json"] * as_json])


def hook(client: str, /) -> None:
    """Answer a hook, whose JSON is on stdin. `ctxwatch install` sets it up. Always exits 0.

    Parameters
    ----------
    client
        Its name, as `install` takes it.
    """
    run_and_exit(["hook", client])


def proxy(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    """Stand between an MCP client and a server. `ctxwatch proxy --help` lists the options."""
    from ctxwatch.proxy import main

    main.run_and_exit(list(arguments))
