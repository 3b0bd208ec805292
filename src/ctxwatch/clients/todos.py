"""The agent's to-do list, followed through the calls with which each client keeps it."""

import re

from ctxwatch.core.events import Item, Json
from ctxwatch.formats.value_limit import loads
from ctxwatch.formats.values import keyword, mapping, mappings, string

# Tools that replace the whole list: the argument that holds it, and the key of an entry's text.
_WHOLE_LISTS = {
    "TodoWrite": ("todos", "content"),
    "update_plan": ("plan", "step"),
    "write_todos": ("todos", "description"),
}
_CLOSED = ("completed", "cancelled", "deleted")
_SCRIPT_PLAN = "tools.update_plan"
_SCRIPT_STRING = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""


def keeps_todos(call: Item) -> bool:
    is_script = call.tool == "exec" and _SCRIPT_PLAN in (call.text or "")
    return is_script or call.tool in (*_WHOLE_LISTS, "TaskCreate", "TaskUpdate")


class TodoList:
    def __init__(self) -> None:
        self._entries: dict[str, tuple[str, str, str]] = {}  # the text, status and handle

    def open(self) -> list[tuple[str, str, str]]:
        return [entry for entry in self._entries.values() if entry[0] and entry[1] not in _CLOSED]

    def apply(self, call: Item, result: str) -> None:
        """Take a call that succeeded."""
        arguments = _arguments(call.text or "")
        if call.tool == "TaskCreate":
            number = re.search(r"#(\w+)", result)
            entry = (string(arguments.get("subject")), "pending", call.handle)
            self._entries[number[1] if number else call.handle] = entry
        elif call.tool == "TaskUpdate":
            key = str(arguments.get("taskId"))
            if key in self._entries:
                text, status, handle = self._entries[key]
                if subject := string(arguments.get("subject")):
                    text, handle = subject, call.handle
                self._entries[key] = (text, keyword(arguments.get("status")) or status, handle)
        else:
            argument, key = _WHOLE_LISTS.get(call.tool, _WHOLE_LISTS["update_plan"])
            is_script = call.tool == "exec"
            listed = _in_script(call.text or "") if is_script else mappings(arguments.get(argument))
            self._entries = {
                str(index): (string(each.get(key)), keyword(each.get("status")), call.handle)
                for index, each in enumerate(listed)
            }


def _arguments(text: str) -> Json:
    try:
        return mapping(loads(text))
    except (ValueError, RecursionError):
        return {}


def _in_script(script: str) -> list[Json]:
    """Codex's newer models write the plan as a JavaScript literal."""
    plan = script.rpartition(_SCRIPT_PLAN)[2].partition("tools.")[0]
    steps, statuses = (
        [
            re.sub(r"""\\(["'\\])""", r"\1", literal[1:-1])
            for literal in re.findall(rf"""\b{key}["']?\s*:\s*{_SCRIPT_STRING}""", plan)
        ]
        for key in ("step", "status")
    )
    return [{"step": step, "status": status} for step, status in zip(steps, statuses, strict=False)]
