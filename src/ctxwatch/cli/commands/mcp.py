from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter, Token

_SETS = ("all", "core", "memory", "budget", "canary")


def _sets(_: Any, tokens: Sequence[Token]) -> str:
    names = [name.strip().lower() for token in tokens for name in token.value.split(",")]
    if not any(names) or not {*_SETS, ""}.issuperset(names):
        raise ValueError(f"Choose from {', '.join(_SETS)}, with commas between.")
    return ",".join(names)


def mcp(*, tools: Annotated[str, Parameter(converter=_sets)] = "all") -> None:
    """Serve the MCP tools on stdio, until the input closes.

    Parameters
    ----------
    tools
        Which sets to offer: core, memory, budget, canary or all, with commas between.
    """
    from ctxwatch.mcp.stdio import serve

    serve(tools.split(","))
