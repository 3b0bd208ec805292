"""The tools of ContextPulse, in its spelling."""

from typing import Any

from ctxwatch.compat.contextpulse import budget_runs
from ctxwatch.compat.contextpulse.budget import budget_shape, percent_used
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.formats.values import compact_json
from ctxwatch.mcp.tool import Answer, Invocation, Parameter, ToolSet, identifier, whole

TOOLS = ToolSet()
_LABEL_BYTES = 2_000
_LABEL = Parameter("string", high=_LABEL_BYTES).optional()
_YEAR_MS = 365 * 86_400_000


def _answer(data: Json) -> Answer:
    return Answer(compact_json(data), data)


def _budget(budget: Json) -> Json:
    return budget_shape(budget["used"], budget["limit"])


@TOOLS.tool(
    "Start a session, whose runs share a token limit.",
    writes=True,
    sessionId=identifier().optional(),
    label=_LABEL,
    contextLimit=whole(1, description="In tokens").optional(),
)
def cp_start_session(
    call: Invocation, session_id: str | None, label: str | None, limit: int | None
) -> Answer:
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
) -> Answer:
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
) -> Answer:
    tracked = budget_runs.track_call(
        call.workspace, run_id, session_id, tool, arguments, output, round(duration)
    )
    status = tracked["budget"]["status"]
    data = {
        "toolCallId": tracked["id"],
        "inputTokens": tracked["input_tokens"],
        "outputTokens": tracked["output_tokens"],
        "totalTokens": tracked["input_tokens"] + tracked["output_tokens"],
        "budget": _budget(tracked["budget"]),
        "budgetStatus": status,
        "alert": None if status == "ok" else status,
    }
    if loop := tracked["loop"]:
        advice = f"Loop detected: {loop['tool']}, {loop['count']} times. Try another approach."
        data["loop"] = {"toolName": loop["tool"], "count": loop["count"], "message": advice}
    return _answer(data)


@TOOLS.tool("A run's token budget now.", runId=identifier())
def cp_get_budget(call: Invocation, run_id: str) -> Answer:
    budget = budget_runs.budget_of(call.workspace, run_id)
    remaining = budget["limit"] - budget["used"]
    return _answer({**_budget(budget), "status": budget["status"], "remaining": remaining})


@TOOLS.tool("A run's totals, and its budget after each call.", runId=identifier())
def cp_get_run_summary(call: Invocation, run_id: str) -> Answer:
    try:
        summary = budget_runs.run_summary(call.workspace, run_id)
    except NotFoundError:
        return _answer({"error": "Run not found"})._replace(is_error=True)
    budget, timeline = summary["budget"], summary["timeline"]
    return _answer(
        {
            "runId": run_id,
            "label": summary["label"],
            "startedAt": summary["started_at"],
            "totalInputTokens": summary["input_tokens"],
            "totalOutputTokens": summary["output_tokens"],
            "totalTokens": summary["input_tokens"] + summary["output_tokens"],
            "toolCallCount": len(timeline),
            "budget": _budget(budget),
            "budgetStatus": budget["status"],
            "timeline": [{**p, "pct": percent_used(p["used"], budget["limit"])} for p in timeline],
        }
    )


@TOOLS.tool("End a run. Its figures stay.", writes=True, runId=identifier())
def cp_end_run(call: Invocation, run_id: str) -> Answer:
    budget_runs.end_run(call.workspace, run_id)
    return _answer({"ended": True, "runId": run_id})
