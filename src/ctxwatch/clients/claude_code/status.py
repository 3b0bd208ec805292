"""What Claude Code tells its status line."""

from contextlib import suppress

from ctxwatch.clients.dialects import Call
from ctxwatch.core.events import Json
from ctxwatch.formats.values import count, mapping, name

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class StatusCall(Call):
    def __init__(self, payload: Json) -> None:
        super().__init__("claude-code", payload)
        context = mapping(payload.get("context_window"))
        usage = context.get("current_usage", {})
        self.version = name(payload.get("version")) or None
        self.is_before_first_request = usage is None
        # The latest request's context: 0 just after a compaction, None where it is not told.
        self.used: int | None = None
        if "input_tokens" in mapping(usage):
            with suppress(ValueError):  # then the transcript tells
                self.used = sum(count(usage.get(key)) for key in _INPUT_COUNTS)
        self._percent = context.get("used_percentage")

    def works_to(self) -> list[int] | None:
        """The range of windows that round to the client's percentage, which stops at 100."""
        percent = self._percent
        if not self.used or type(percent) not in (int, float) or not 1 <= (percent or 0) < 100:
            return None
        return [int(100 * self.used / ((percent or 0) + slack)) for slack in (0.5, -0.5)]
