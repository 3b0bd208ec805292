"""The tools of Context Canary, for clients with no transcript, such as Claude Desktop."""

from ctxwatch.actions.agent import own_run
from ctxwatch.actions.agent.caller import identify
from ctxwatch.analysis.limits import FALLBACK_WINDOW
from ctxwatch.compat.canary.estimates import Conversations
from ctxwatch.compat.canary.updates import hook_gauge
from ctxwatch.core.gauge import Gauge
from ctxwatch.mcp.tool import Answer, Invocation, Parameter, ToolSet, identifier, switch, whole

_SESSION = identifier("A name for this conversation, to keep it apart from others").optional()
_DANGER = ("🔴", "Compaction is close. Save what matters now, or start a new conversation.")
_LEVELS = {
    "ok": ("🟢", "There is plenty of room."),
    "warning": ("🟡", "The context is filling up. Consider summing up what matters."),
    "critical": _DANGER,
    "overflow": _DANGER,
}
_ESTIMATED = " This is an estimate: it counts the text sent here, with OpenAI's cl100k_base."
_NO_TEXT = "No text was sent, so nothing was counted: call again with conversation_text."


def canary_tools() -> ToolSet:
    tools, conversations = ToolSet(), Conversations()

    @tools.tool(
        'Estimate how full the context window is. Use it when the user says "check tokens",'
        ' "check context", "how much context is left?" or "are we close to compaction?". After'
        " the first call, send only the new text, with append=true.",
        writes=True,
        conversation_text=Parameter("string", "The conversation so far", "", is_asked_for=True),
        append=switch("The text is only what came since the last call"),
        session_id=_SESSION,
        window=whole(1, description="The model's context window. Default: 200000").optional(),
    )
    def check_context(
        call: Invocation,
        conversation: str,
        append: bool,
        session_id: str | None,
        window: int | None,
    ) -> Answer:
        gauge = None if session_id else _watched_gauge(call)
        advice = "{advice}"
        if gauge is None:
            advice = advice + _ESTIMATED if conversation or append else _NO_TEXT
            gauge = conversations.count(call, session_id, conversation, adds=append, window=window)
        return _answer(call, gauge, "{icon} **Context Usage: {usage}**\n\n" + advice)

    @tools.tool(
        'The last known context usage, with no text to send. Use it for "context status" or'
        ' "how many tokens have we used?".',
        session_id=_SESSION,
    )
    def get_context_status(call: Invocation, session_id: str | None) -> Answer:
        gauge = conversations.last_gauge(call, session_id)
        gauge = gauge or _watched_gauge(call) or hook_gauge(call.workspace)
        return _answer(call, gauge, "{icon} Last known: {usage}")

    return tools


def _watched_gauge(call: Invocation) -> Gauge | None:
    """A client with a transcript has its provider's own count, which beats any estimate."""
    found = identify(call.workspace, call.caller)
    status = own_run.status_of(call.workspace, found) if found else None
    return status["gauge"] if status else None


def _answer(call: Invocation, gauge: Gauge | None, form: str) -> Answer:
    used = gauge["used"] if gauge else 0
    window = gauge["window"] if gauge else call.workspace.settings.window or FALLBACK_WINDOW
    icon, advice = _LEVELS[gauge["status"] if gauge else "ok"]
    usage = f"{used:,} / {window:,} tokens ({100 * used / window:.1f}%)"
    return Answer(form.format(icon=icon, usage=usage, advice=advice))
