"""What Copilot CLI tells its hooks and its status line, and how it is answered."""

import json
import os
from typing import ClassVar

from ctxwatch.clients.copilot.folders import TRANSCRIPT, has_begun, session_with, transcript_of
from ctxwatch.clients.hooks import STEP, STOP, Dialect, HookCall, StatusCall
from ctxwatch.core.events import Json
from ctxwatch.formats.values import name


class CopilotDialect(Dialect):
    client = "copilot"
    # Only under these capitalised names does a hook's input say which event it is for.
    events: ClassVar = {
        "UserPromptSubmit": STEP,
        "PostToolUse": STEP,
        "PostToolUseFailure": STEP,
        "Stop": STOP,
    }
    most_bytes = 9_800  # it caps a hook's text at 10 KB

    def read(self, payload: Json) -> HookCall:
        """In a subagent, `session_id` is the subagent's own id."""
        call = super().read(payload)
        if agent := name(payload.get("agent_id")):
            parent = name(payload.get("parent_agent_id"))  # which may be a subagent too
            call.session_id = parent if transcript_of(parent) else session_with(agent) or agent
            call.run_id = f"{call.session_id}:{agent}"
        call.transcript = transcript_of(call.session_id)
        # With no folder, it is an editor's session. Before its first call, a subagent may not be
        # in the log yet, and would be taken for its parent.
        if (call.session_id and not call.transcript) or (agent and not call.follows_tool):
            call.moment = None
        if not has_begun(call.transcript):  # the log is written late, so this is no fault
            call.transcript = ""
        return call

    def answer(self, call: HookCall, to_user: str, to_agent: str) -> str:
        """A line of progress shows in the timeline. It shows no `systemMessage`."""
        lines = [{"type": "progress", "message": line} for line in to_user.splitlines()]
        lines += [{"additionalContext": to_agent}] if to_agent else []
        return "\n".join(map(json.dumps, lines))

    def recognises_status(self, payload: Json) -> bool:
        return "ai_used" in payload or "allow_all_enabled" in payload

    def read_status(self, payload: Json) -> StatusCall:
        call = StatusCall(self, payload)
        call.version = name(payload.get("version")) or None
        if os.path.isdir(call.transcript):
            call.transcript = os.path.join(call.transcript, TRANSCRIPT)
        if call.model == "auto":  # only a reply names the model that was picked
            call.model = call.requested_model = ""
        return call
