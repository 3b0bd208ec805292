"""Joins the native servers with the replaced tools' routes and tools.

Imports are inside the functions, so that a command shows its first output before they load.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from ctxwatch.ingest.follower import Follower
    from ctxwatch.mcp.tool import Tool, ToolSet
    from ctxwatch.server.access import Access


def mcp_tool_sets() -> "dict[str, ToolSet]":
    """For one server: Canary's set holds the state of that server's connections."""
    from ctxwatch.compat.canary.tools import canary_tools
    from ctxwatch.compat.context_manager import tools as memory
    from ctxwatch.compat.contextpulse import tools as budget
    from ctxwatch.mcp import core_tools as core

    return {
        "core": core.TOOLS,
        "memory": memory.TOOLS,
        "budget": budget.TOOLS,
        "canary": canary_tools(),
    }


def mcp_tools(sets: Collection[str] = ("all",)) -> "list[Tool]":
    chosen = (tools for name, tools in mcp_tool_sets().items() if name in sets or "all" in sets)
    return [tool for tools in chosen for tool in tools]


def web_app(
    follower: "Follower",
    access: "Access",
    *,
    redact: bool = True,
    is_demo: bool = False,
    pulse_origin: str | None = None,
) -> "ASGIApp":
    from ctxwatch.compat.canary.socket import CANARY_SOCKET
    from ctxwatch.compat.contextpulse.routes import pulse_api
    from ctxwatch.server.app import build_app
    from ctxwatch.server.otlp import OTLP
    from ctxwatch.server.reporting import REPORTING
    from ctxwatch.server.workers import ReportPool

    pool = ReportPool(follower, redact=redact, is_demo=is_demo)
    # Canary's is last, because its route matches every path.
    return build_app(
        pool, access, [OTLP, REPORTING, pulse_api(pulse_origin), CANARY_SOCKET], mcp_tools
    )
