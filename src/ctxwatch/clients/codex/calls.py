"""The commands and patches within a script, which Codex's `exec` tool gets as JavaScript."""

import re

from ctxwatch.clients.calls import CODE, COMMAND, DIFF, PATCH_START, CallFormat, CallPart
from ctxwatch.clients.codex.tools import parse_arguments

# A string, and before it the key that makes it a command.
_LITERAL = re.compile(
    r"""(["']?\bcmd["']?\s*:\s*)?("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
)


class CodexCalls(CallFormat):
    def __init__(self) -> None:
        super().__init__(("", "", ""))  # it edits by patches alone

    def parts_of(self, tool: str, action: str, text: str) -> list[CallPart]:
        if tool != "exec":
            return super().parts_of(tool, action, text)
        parts = []
        for key, literal in _LITERAL.findall(text):
            value = parse_arguments(literal)
            value = literal[1:-1] if value == literal else value
            if key:
                parts.append(CallPart("Command", COMMAND, value))
            elif value.lstrip().startswith(PATCH_START):
                parts.append(CallPart("Edit", DIFF, value))
        return [*parts, CallPart("Script", CODE, text)]
