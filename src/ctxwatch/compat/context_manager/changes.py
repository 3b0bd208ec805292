"""Filling, compressing and clearing the sessions that agents keep themselves."""

import os
from contextlib import nullcontext
from typing import NamedTuple

from ctxwatch.actions.agent.own_run import unknown_session
from ctxwatch.clients.self_reported import MEMORY
from ctxwatch.compat.context_manager import compress
from ctxwatch.compat.context_manager.compress import Compression
from ctxwatch.compat.context_manager.importance import added_rules, importance_of
from ctxwatch.compat.context_manager.session import Session, open_session
from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Event, Facts, Item, Json, Run, handle_of, now
from ctxwatch.core.settings import Settings
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.formats.reader import result_digest
from ctxwatch.ingest.reported import opening, own_run
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.search.messages import KINDS, ChatMessage
from ctxwatch.store import runs
from ctxwatch.store.index import index_of

SOFT_LIMIT = 8_000  # for a session whose window nobody gave
_FULLNESS_POINTS = 75
_COUNT_POINTS = 25
_MANY_MESSAGES = 150
TARGET_RATIO = 0.4
# Automatic compression needs this gain, or `undo` would have many tiny steps to go through.
_WORTHWHILE_SAVING = 0.1


class Health(NamedTuple):
    score: float  # from 100 down to 0, for how well a model can still work with the session
    warnings: list[str]
    suggestions: list[str]


def health_of(
    tokens: int, messages: int, limit: int | None, settings: Settings, *, can_apply: bool = True
) -> Health:
    fullness = min(1, tokens / limit) if limit else tokens / (tokens + SOFT_LIMIT)
    crowding = messages / (messages + _MANY_MESSAGES)
    score = round(100 - _FULLNESS_POINTS * fullness - _COUNT_POINTS * crowding, 1)
    remedy = (
        "call compress_context with apply=true"
        if can_apply
        else "pin what must survive, then compact (compress_context shows what could go)"
    )
    warnings, suggestions = [], []
    if limit and 100 * tokens >= settings.warning_percent * limit:
        warnings.append(
            f"Context is at {tokens / limit:.0%} of its {limit:,}-token limit: {remedy}."
        )
    elif not limit and tokens > SOFT_LIMIT:
        warnings.append(f"Context is over 8k tokens ({tokens:,}): {remedy}.")
        suggestions.append("If the model takes more, give add_message its `window`.")
    if messages > _MANY_MESSAGES:
        warnings.append(f"{messages:,} messages make early ones easy to miss: {remedy}.")
    if warnings or fullness > 1 / 3:
        suggestions[:0] = [
            f"To make room, {remedy}.",
            "Use get_token_ready_context to send only what fits a budget.",
        ]
    return Health(score, warnings, suggestions)


def add_message(
    workspace: Workspace,
    session_id: str,
    role: str,
    content: str,
    *,
    cwd: str | None = None,
    tool_call_id: str = "",
    pinned: bool = False,
    window: int | None = None,
) -> Json:
    kind = ev.TOOL_INPUTS if role == "assistant" and tool_call_id else KINDS[role]
    record, tokens = os.urandom(8).hex(), count_tokens(content)
    handle = handle_of(session_id, record, 0)
    importance = importance_of(ChatMessage(handle, kind, content, pinned=pinned), added_rules())
    item = Item(handle, record, 0, kind, 0, content)
    if kind in (ev.TOOL_INPUTS, ev.TOOL_RESULTS):
        item = item._replace(call_id=tool_call_id, digest=result_digest(content, False))
    with workspace.db.writing(session_id):
        at = now()
        events: list[Event] = [Facts(window=window)] if window else []
        if own_run(workspace, session_id, MEMORY) is None:
            events.insert(0, opening(workspace, Run(session_id, session_id, MEMORY, at, cwd=cwd)))
        workspace.recorder.write(session_id, [*events, item._replace(at=at, media_tokens=tokens)])
        if pinned:
            workspace.state.pin(session_id, handle)
        saved = _compress_if_unhealthy(workspace, session_id)
    return {
        "session_id": session_id,
        "message_id": handle,
        "importance": importance.score,
        "reasons": importance.reasons,
        "tokens": tokens,
        "auto_compressed_tokens": saved,
    }


def clear_session(workspace: Workspace, session_id: str) -> None:
    with workspace.db.writing(session_id):
        stored = _own_session(workspace, session_id).stored
        workspace.state.clear(session_id)
        runs.delete(workspace.db, stored)
    index_of(workspace.db).drop_run(stored.key)


def session_health(session: Session) -> Json:
    health = _health(session)
    tokens, limit = session.fullness()
    return {
        "session_id": session.id,
        "message_count": len(session.live_items),
        "estimated_tokens": tokens,
        "health_score": health.score,
        "warnings": health.warnings,
        "suggestions": health.suggestions,
        "limit": limit,
    }


def compress_session(workspace: Workspace, session_id: str, ratio: float, apply: bool) -> Json:
    session = open_session(workspace, session_id)
    with workspace.db.writing(session.id) if apply else nullcontext():
        if apply:  # read it again under the write lock
            session = _own_session(workspace, session.id)
        plan = compress.plan(session.messages(), ratio, added_rules(), session.redact)
        is_applied = apply and _apply(session, plan)
    # A watched run also carries a system prompt and tool definitions, which no plan touches.
    original = max(plan.original_tokens, session.fullness()[0])
    saved = plan.original_tokens - plan.compressed_tokens
    return {
        "original_tokens": original,
        "compressed_tokens": original - saved,
        "tokens_saved": saved,
        "savings_percent": round(100 * saved / original, 1) if original else 0.0,
        "summary": plan.summary,
        "kept_message_ids": [message.id for message in plan.kept],
        "masked_message_ids": [message.id for message in plan.masked],
        "dropped_message_ids": [message.id for message in plan.dropped],
        "target_met": original - saved <= original * ratio,
        "applied": is_applied,
    }


def undo_compression(workspace: Workspace, session_id: str) -> Json:
    with workspace.db.writing(session_id):
        window = _own_session(workspace, session_id).window
        if not window.can_undo:
            raise CtxwatchError(f"session {session_id!r} has no compression to undo")
        workspace.recorder.write(session_id, window.undoing(now()))
        return {**session_health(_own_session(workspace, session_id)), "undone": True}


def _own_session(workspace: Workspace, session_id: str) -> Session:
    if stored := own_run(workspace, session_id, MEMORY):
        return Session(workspace, stored)
    raise unknown_session(session_id)


def _health(session: Session) -> Health:
    (tokens, limit), settings = session.fullness(), session.workspace.settings
    count = len(session.live_items)
    return health_of(tokens, count, limit, settings, can_apply=session.is_self_filled)


def _apply(session: Session, plan: Compression) -> bool:
    if has_effect := bool(plan.masked or plan.dropped):
        session.workspace.recorder.write(session.id, session.window.compression(plan, now()))
    return has_effect


def _compress_if_unhealthy(workspace: Workspace, session_id: str) -> int:
    """Returns the tokens saved."""
    if (threshold := workspace.settings.auto_compress_below) is None:
        return 0
    session = _own_session(workspace, session_id)
    if _health(session).score >= threshold:
        return 0
    plan = compress.plan(session.messages(), TARGET_RATIO, added_rules())
    saved = plan.original_tokens - plan.compressed_tokens
    is_worthwhile = saved >= _WORTHWHILE_SAVING * plan.original_tokens
    return saved if is_worthwhile and _apply(session, plan) else 0
