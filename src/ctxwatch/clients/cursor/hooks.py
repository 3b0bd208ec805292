"""What Cursor tells its hooks, and what its CLI tells the status line."""

import json
from typing import ClassVar

from ctxwatch.clients.cursor import TRANSCRIPTS
from ctxwatch.clients.hooks import REPORTING, STARTED, STEP, Dialect, HookCall, StatusCall
from ctxwatch.core.events import Json
from ctxwatch.formats.reader import stem_of
from ctxwatch.formats.values import amount, keyword, mapping, name, names


class CursorDialect(Dialect):
    client = "cursor"
    events: ClassVar = {"sessionStart": STARTED, "postToolUse": STEP, "preCompact": REPORTING}

    def read(self, payload: Json) -> HookCall:
        call = super().read(payload)
        call.session_id = call.run_id = _run_of(call, payload)
        call.cwd = next(iter(names(payload.get("workspace_roots"))), call.cwd)
        if payload.get("parent_tool_call_id"):  # a subagent's, in the name of its parent
            call.moment = None
        elif call.moment == REPORTING:
            call.window = _tokens(payload.get("context_window_size"))
            call.used = _tokens(payload.get("context_tokens"))
            call.compaction = "manual" if keyword(payload.get("trigger")) == "manual" else "auto"
        return call

    def answer(self, call: HookCall, to_user: str, to_agent: str) -> str:
        """These events show the user nothing. No output at all would count as a failure."""
        return json.dumps({"additional_context": to_agent} if to_agent else {})

    def recognises_status(self, payload: Json) -> bool:
        context, transcript = mapping(payload.get("context_window")), payload.get("transcript_path")
        if "render_width_chars" in payload or TRANSCRIPTS in name(transcript):
            return True
        return not transcript and "used_percentage" in context and "current_usage" not in context

    def read_status(self, payload: Json) -> StatusCall:
        call, context = StatusCall(self, payload), mapping(payload.get("context_window"))
        call.session_id = call.run_id = _run_of(call, payload)
        call.version = name(payload.get("version")) or None
        call.columns = _tokens(payload.get("render_width_chars"))
        # It works `total_input_tokens` out from the percentage, and its own example disagrees.
        percent = amount(context.get("used_percentage"))
        if percent is not None and call.window:
            call.used = _tokens(round(call.window * percent / 100))
        else:
            call.used = _tokens(context.get("total_input_tokens"))
        return call


def _run_of(call: HookCall, payload: Json) -> str:
    """A run is named after its transcript, once there is one."""
    return stem_of(call.transcript) or name(payload.get("conversation_id")) or call.session_id


def _tokens(value: object) -> int | None:
    return int(amount(value) or 0) or None
