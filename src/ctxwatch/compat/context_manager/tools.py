"""The tools of mcp-context-manager: its result formats as text, and the same facts as data."""

import json
from typing import Any

from ctxwatch.compat.context_manager import changes, queries
from ctxwatch.compat.context_manager.session import Session, open_session, session_ids
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.mcp.tool import (
    Invocation,
    Parameter,
    ToolResult,
    ToolSet,
    identifier,
    query,
    switch,
    whole,
)
from ctxwatch.search.messages import KINDS
from ctxwatch.search.own_answers import QUOTING

TOOLS = ToolSet()
_SESSION = identifier("A session made by add_message, or the id of a watched run")
_RATIO = Parameter("number", "The share of tokens to keep", changes.TARGET_RATIO, 0, 1)
MOST_RESULTS = 1_000
_TOP_K = whole(1, MOST_RESULTS, "How many messages to return").optional(5)


def _as_json(data: Json) -> ToolResult:
    return ToolResult(_dump(data), data)


def _as_list(session: Session, results: list[Json]) -> ToolResult:
    if not session.is_self_filled:
        results = [{"note": QUOTING, **each} for each in results[:1]] + results[1:]
    return ToolResult(_dump(results), {"session_id": session.id, "results": results})


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@TOOLS.tool(
    "Add a message to a session, which is created if it is new.",
    writes=True,
    session_id=identifier(),
    role=Parameter("string", choices=tuple(KINDS)),
    content=Parameter("string", "At most 10 MB"),
    tool_call_id=identifier("The same id on a tool call and on its result").optional(""),
    pinned=switch("Never compress it"),
    window=whole(1, description="The model's context window, in tokens").optional(),
)
def add_message(
    call: Invocation,
    session_id: str,
    role: str,
    content: str,
    call_id: str,
    pinned: bool,
    window: int | None,
) -> ToolResult:
    added = changes.add_message(
        call.workspace,
        session_id,
        role,
        content,
        cwd=call.caller.cwd,
        tool_call_id=call_id,
        pinned=pinned,
        window=window,
    )
    facts = f"importance={added['importance']:.2f}, ~{added['tokens']} tokens"
    return ToolResult(f"Added message {added['message_id']} ({facts})", added)


@TOOLS.tool("A session's size and health score (0-100), with what to do.", session_id=_SESSION)
def get_context_health(call: Invocation, session_id: str) -> ToolResult:
    return _as_json(changes.session_health(open_session(call.workspace, session_id)))


@TOOLS.tool(
    "Plan how to shrink a session: mask old tool output, then drop what matters least. Pins,"
    " instructions and the latest turns stay. Nothing changes unless `apply` or `undo` is set.",
    writes=True,
    session_id=_SESSION,
    target_ratio=_RATIO,
    apply=switch("Carry the plan out. Hidden messages can still be searched"),
    undo=switch("Take back the latest applied compression"),
)
def compress_context(
    call: Invocation, session_id: str, ratio: float, apply: bool, undo: bool
) -> ToolResult:
    if apply and undo:
        raise CtxwatchError("set either apply or undo, not both")
    if undo:
        return _as_json(changes.undo_compression(call.workspace, session_id))
    return _as_json(changes.compress_session(call.workspace, session_id, ratio, apply))


@TOOLS.tool(
    "How many tokens compress_context would save.", session_id=_SESSION, target_ratio=_RATIO
)
def estimate_token_savings(call: Invocation, session_id: str, ratio: float) -> ToolResult:
    plan = changes.compress_session(call.workspace, session_id, ratio, apply=False)
    keys = ("original_tokens", "compressed_tokens", "tokens_saved", "savings_percent")
    text = "Original: ~{} tokens\nAfter compression: ~{} tokens\nSaved: {} tokens ({:.1f}%)"
    return ToolResult(text.format(*map(plan.get, keys)), {key: plan[key] for key in keys})


@TOOLS.tool(
    "A message's importance (0-1), with the reasons.", session_id=_SESSION, message_id=identifier()
)
def score_message_importance(call: Invocation, session_id: str, message_id: str) -> ToolResult:
    scored = queries.message_importance(open_session(call.workspace, session_id), message_id)
    return ToolResult(f"Message {message_id} importance = {scored['importance']:.2f}", scored)


@TOOLS.tool(
    "List the sessions made by add_message.",
    include_watched=switch("Also list this project's watched runs"),
)
def list_sessions(call: Invocation, include_watched: bool) -> ToolResult:
    ids = session_ids(call.workspace, include_watched, call.caller.project)
    return ToolResult("\n".join(["Sessions:", *(f"- {each}" for each in ids)]), {"sessions": ids})


@TOOLS.tool("Delete a session made by add_message.", writes=True, session_id=identifier())
def clear_session(call: Invocation, session_id: str) -> ToolResult:
    changes.clear_session(call.workspace, session_id)
    return ToolResult(f"Cleared session {session_id}", {"session_id": session_id, "cleared": True})


@TOOLS.tool(
    "The messages that best answer a question, with scores.",
    session_id=_SESSION,
    question=query(),
    top_k=_TOP_K,
)
def ai_context_query(call: Invocation, session_id: str, question: str, top_k: int) -> ToolResult:
    return hybrid_search_context(call, session_id, question, top_k)


@TOOLS.tool(
    "Search a session. With no query: its most important and recent messages.",
    session_id=_SESSION,
    query=query().optional(""),
    top_k=_TOP_K,
)
def hybrid_search_context(call: Invocation, session_id: str, words: str, top_k: int) -> ToolResult:
    session = open_session(call.workspace, session_id)
    return _as_list(session, queries.search_session(session, words, top_k))


@TOOLS.tool(
    "Related messages, each with its edge: reply, call_and_result, same_file or shared_terms.",
    session_id=_SESSION,
    start_message_id=identifier("Default: the most important message").optional(),
    max_depth=whole(0, description="How many edges to follow").optional(2),
    top_k=_TOP_K.optional(20),
)
def graph_traverse_context(
    call: Invocation, session_id: str, start_id: str | None, max_depth: int, top_k: int
) -> ToolResult:
    session = open_session(call.workspace, session_id)
    return _as_list(session, queries.related_messages(session, start_id, max_depth, top_k))


@TOOLS.tool(
    "The most useful messages as one text that fits a token budget.",
    session_id=_SESSION,
    token_budget=whole(0).optional(2_000),
    mode=Parameter("string", default=queries.MODES[0], choices=queries.MODES),
    query=query("What the text is needed for").optional(""),
)
def get_token_ready_context(
    call: Invocation, session_id: str, budget: int, mode: str, words: str
) -> ToolResult:
    session = open_session(call.workspace, session_id)
    return _as_json(queries.token_ready(session, budget, mode, words))
