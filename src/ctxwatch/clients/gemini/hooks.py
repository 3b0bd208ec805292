"""What Gemini CLI tells its hooks."""

import os
from typing import ClassVar

from ctxwatch.clients.hooks import (
    ASKING,
    STEP,
    STOP,
    Dialect,
    HookCall,
)
from ctxwatch.core.events import Json


class GeminiDialect(Dialect):
    client = "gemini"
    events: ClassVar = {
        "BeforeAgent": STEP,
        "AfterTool": STEP,
        "AfterAgent": STOP,
        "Notification": ASKING,
    }
    compact_command = "/compress"
    units_per_second = 1000

    def read(self, payload: Json) -> HookCall:
        """A subagent's calls come in its parent's name. Only its newer file gives it away."""
        call = super().read(payload)
        if call.event == "AfterTool" and payload.get("tool_name") != "invoke_agent":
            working = _newer_files(call.transcript, os.path.basename(call.session_id))
            if len(working) > 1:
                call.moment = None  # there is no telling whose call it is
            elif working:
                call.transcript = working[0]
                call.run_id = os.path.splitext(os.path.basename(working[0]))[0]
        elif call.moment == ASKING and payload.get("notification_type") != "ToolPermission":
            call.moment = None
        return call


def _newer_files(path: str, folder_beside: str) -> list[str]:
    try:
        written = os.path.getmtime(path)
        with os.scandir(os.path.join(os.path.dirname(path), folder_beside or "-")) as files:
            return [f.path for f in files if f.is_file() and f.stat().st_mtime > written]
    except OSError:
        return []
