"""What our extension, `plugin.js`, tells `ctxwatch hook`."""

from typing import ClassVar

from ctxwatch.clients.hooks import STEP, STOP, Dialect, HookCall
from ctxwatch.core.events import Json


class PiDialect(Dialect):
    client = "pi"
    events: ClassVar = {
        "before_agent_start": STEP,
        "turn_end": STEP,  # sent only after tools, when a request follows
        "session_compact": STEP,  # likewise, only when one follows
        "agent_settled": STOP,
    }

    def read(self, payload: Json) -> HookCall:
        call = super().read(payload)
        call.follows_tool = call.event == "turn_end"
        return call
