from collections.abc import Sequence
from typing import Annotated, Any, Literal

from cyclopts import Parameter, Token

from ctxwatch.server.pulse_setup import adopt_environment

_SETS = ("all", "core", "memory", "budget", "canary")


def _sets(_: Any, tokens: Sequence[Token]) -> str:
    names = [name.strip().lower() for token in tokens for name in token.value.split(",")]
    if not any(names) or not {*_SETS, ""}.issuperset(names):
        raise ValueError(f"Choose from {', '.join(_SETS)}, with commas between.")
    return ",".join(names)


def mcp(
    *,
    tools: Annotated[str, Parameter(converter=_sets)] = "all",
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

    serve(tools.split(","))
