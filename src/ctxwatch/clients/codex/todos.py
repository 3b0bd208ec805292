"""Codex's plan, which newer models write as a JavaScript literal within a script."""

import re

from ctxwatch.clients.todos import TodoTool
from ctxwatch.core.events import Item, Json

_SCRIPT_PLAN = "tools.update_plan"
_SCRIPT_STRING = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""


class CodexTodos(TodoTool):
    def __init__(self) -> None:
        super().__init__("update_plan", "plan", "step")

    def is_used_by(self, call: Item) -> bool:
        return call.tool == self.name or (call.tool == "exec" and _SCRIPT_PLAN in (call.text or ""))

    def entries_in(self, call: Item) -> list[Json]:
        if call.tool == self.name:
            return super().entries_in(call)
        plan = (call.text or "").rpartition(_SCRIPT_PLAN)[2].partition("tools.")[0]
        steps, statuses = (
            [
                re.sub(r"""\\(["'\\])""", r"\1", literal[1:-1])
                for literal in re.findall(rf"""\b{key}["']?\s*:\s*{_SCRIPT_STRING}""", plan)
            ]
            for key in ("step", "status")
        )
        pairs = zip(steps, statuses, strict=False)
        return [{"step": step, "status": status} for step, status in pairs]
