"""The tools of ContextPulse, in its spelling."""

from typing import Any

from ctxwatch.compat.contextpulse import budget_runs
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.formats.values import compact_json
from ctxwatch.mcp.tool import Invocation, Parameter, ToolResult, ToolSet, identifier, whole

TOOLS = ToolSet()
_LABEL_BYTES = 2_000
_LABEL = Parameter("string", high=_LABEL_BYTES).optional()
_YEAR_MS = 365 * 86_400_000


def _answer(data: Json) -> ToolResult:
    return ToolResult(compact_json(data), data)


@TOOLS.tool(
    "Start a session, whose runs share a token limit.",
    writes=True,
    sessionId=identifier().optional(),
    label=_LABEL,
    contextLimit=whole(1, description="In tokens").optional(),
)
def cp_start_session(
    call: Invocation, session_id: str | None, label: str | None, limit: int | None
) -> ToolResult:
    session = budget_runs.start_session(call.workspace, session_id, label, limit)
    return _answer({"sessionId": session.id, "contextLimit": session.limit})


@TOOLS.tool(
    "Start a run in a session. Its budget begins at 0.",
    writes=True,
    sessionId=identifier(),
    runId=identifier().optional(),
    label=_LABEL,
)
def cp_start_run(
    call: Invocation, session_id: str, run_id: str | None, label: str | None
) -> ToolResult:
    started = budget_runs.start_run(call.workspace, session_id, run_id, label, call.caller.cwd)
    return _answer({"runId": started})


@TOOLS.tool(
    "Count a tool call against its run's budget. The answer warns of a full budget or a loop.",
    writes=True,
    runId=identifier(),
    sessionId=identifier(),
    toolName=identifier(),
    arguments=Parameter(None).optional(),
    output=Parameter(None, "At most 10 MB").optional(),
    durationMs=Parameter("number", high=_YEAR_MS).optional(0),
)
def cp_track_tool_call(
    call: Invocation,
    run_id: str,
    session_id: str,
    tool: str,
    arguments: Any,
    output: Any,
    duration: float,
) -> ToolResult:
    tracked = budget_runs.track_call(
        call.workspace, run_id, session_id, tool, arguments, output, round(duration)
    )
    return _answer(tracked)


@TOOLS.tool("A run's token budget now.", runId=identifier())
def cp_get_budget(call: Invocation, run_id: str) -> ToolResult:
    return _answer(budget_runs.budget_now(call.workspace, run_id))


@TOOLS.tool("A run's totals, and its budget after each call.", runId=identifier())
def cp_get_run_summary(call: Invocation, run_id: str) -> ToolResult:
    try:
        return _answer(budget_runs.run_summary(call.workspace, run_id))
    except NotFoundError:
        return _answer({"error": "Run not found"})._replace(is_error=True)


@TOOLS.tool("End a run. Its figures stay.", writes=True, runId=identifier())
def cp_end_run(call: Invocation, run_id: str) -> ToolResult:
    budget_runs.end_run(call.workspace, run_id)
    return _answer({"ended": True, "runId": run_id})
