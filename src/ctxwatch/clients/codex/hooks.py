"""What Codex tells its hooks."""

from typing import ClassVar

from ctxwatch.clients.hooks import ASKING, STEP, STOP, Dialect, HookCall
from ctxwatch.core.events import Json
from ctxwatch.formats.values import name


class CodexDialect(Dialect):
    client = "codex"
    events: ClassVar = {
        "SessionStart": STEP,
        "UserPromptSubmit": STEP,
        "PostToolUse": STEP,
        "Stop": STOP,
        "PermissionRequest": ASKING,
    }
    most_bytes = 9_800  # it cuts the middle out of 2,500 tokens, at four bytes each

    def read(self, payload: Json) -> HookCall:
        call = super().read(payload)
        call.run_id = name(payload.get("agent_id")) or call.session_id
        return call
