"""The tools of Context Canary, for clients with no transcript, such as Claude Desktop."""

import os

from ctxwatch.actions.agent.caller import identify
from ctxwatch.actions.agent.own_run import status_of
from ctxwatch.analysis.limits import FALLBACK_WINDOW
from ctxwatch.clients.self_reported import CANARY
from ctxwatch.compat.canary.updates import hook_gauge
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import End, Event, Facts, Item, Removal, Run, handle_of, now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.ingest.reported import opening, own_run
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.mcp.tool import Invocation, Parameter, ToolResult, ToolSet, identifier, switch, whole
from ctxwatch.store import runs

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
_RECORD = "conversation"
_NEW_CONVERSATION_SHARE = 0.5


def canary_tools() -> ToolSet:
    tools, conversations = ToolSet(), _Estimates()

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
    ) -> ToolResult:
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
    def get_context_status(call: Invocation, session_id: str | None) -> ToolResult:
        gauge = conversations.last_gauge(call, session_id)
        gauge = gauge or _watched_gauge(call) or hook_gauge(call.workspace)
        return _answer(call, gauge, "{icon} Last known: {usage}")

    return tools


def _watched_gauge(call: Invocation) -> Gauge | None:
    """A client with a transcript has its provider's own count, which beats any estimate."""
    found = identify(call.workspace, call.caller)
    status = status_of(call.workspace, found) if found else None
    return status["gauge"] if status else None


def _answer(call: Invocation, gauge: Gauge | None, form: str) -> ToolResult:
    used = gauge["used"] if gauge else 0
    window = gauge["window"] if gauge else call.workspace.settings.window or FALLBACK_WINDOW
    icon, advice = _LEVELS[gauge["status"] if gauge else "ok"]
    usage = f"{used:,} / {window:,} tokens ({100 * used / window:.1f}%)"
    return ToolResult(form.format(icon=icon, usage=usage, advice=advice))


class _Estimates:
    """Remembers which run each MCP connection counts in. The text that is counted is not kept."""

    def __init__(self) -> None:
        self._unnamed: dict[str, str] = {}
        self._latest: dict[str, str] = {}

    def count(
        self, call: Invocation, name: str | None, text: str, *, adds: bool, window: int | None
    ) -> Gauge | None:
        """Returns the gauge of the conversation with this name, or else of the connection's own."""
        workspace, connection = call.workspace, call.caller.connection
        run_id = name or self._unnamed.get(connection) or _new_id()
        run_id = _update(workspace, run_id, text, adds=adds, window=window, may_restart=not name)
        if not name:
            self._unnamed[connection] = run_id
        self._latest[connection] = run_id
        return _gauge_of(workspace, run_id)

    def last_gauge(self, call: Invocation, name: str | None) -> Gauge | None:
        gauge = _gauge_of(call.workspace, name or self._latest.get(call.caller.connection))
        if name and gauge is None:
            raise NotFoundError(f"unknown session {name!r}: check_context creates one")
        return gauge


def _new_id() -> str:
    return f"estimate-{os.urandom(6).hex()}"


def _gauge_of(workspace: Workspace, run_id: str | None) -> Gauge | None:
    stored = own_run(workspace, run_id, CANARY) if run_id else None
    return workspace.monitor_of(stored).gauge() if stored else None


def _update(
    workspace: Workspace,
    run_id: str,
    text: str,
    *,
    adds: bool,
    window: int | None,
    may_restart: bool,
) -> str:
    """Count a conversation, or what is new in it. Returns the id of the run that holds the count.

    With `may_restart`, a far shorter text is taken for a new conversation and gets a new run.
    """
    tokens = count_tokens(text)
    with workspace.db.writing(run_id):
        at, stored = now(), own_run(workspace, run_id, CANARY)
        tracker = workspace.monitor_of(stored).tracker if stored else None
        used = tracker.expected if tracker else 0
        window = window or (tracker.facts.window if tracker else None)
        if may_restart and not adds and tokens < _NEW_CONVERSATION_SHARE * used:
            workspace.recorder.write(run_id, [End(at)])
            run_id = _new_id()
        events: list[Event] = [Facts(window=window)]
        if runs.get(workspace.db, run_id) is None:
            events.insert(0, opening(workspace, Run(run_id, run_id, CANARY, at, label="estimate")))
        elif not adds:
            events.append(Removal(at, (_RECORD,), tokens=used))
        handle = handle_of(run_id, _RECORD, at)
        item = Item(handle, _RECORD, at, ev.USER, 0, label=_RECORD, media_tokens=tokens)
        workspace.recorder.write(run_id, [*events, item])
    return run_id
