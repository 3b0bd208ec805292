"""What a large tool result is an instance of, so that like ones add up across runs."""

import re

from ctxwatch.core import events as ev
from ctxwatch.core.events import InnerCall, Item
from ctxwatch.core.wording import bare_command

KINDS = FILE, COMMAND, TOOL = "file", "command", "tool"

# A command that prints one file, or a part of it.
_PRINTS_FILE = r"(?:cat|nl|sed|head|tail) (?:[^|;&<>]* )?([^\s|;&<>'\"]+\.\w+)(?: *\|[^;&]*)?"
# A program, after any variables, with the plain words that follow: `git diff`, `npm run test`.
_PROGRAM = r"(?:\w+=\S* )*(\S+(?: (?:-m )?[a-z][a-z:-]*(?= |$)){0,2})"
_SCRIPT = r"(?:const|let|await) "  # JavaScript that runs commands, and is none itself
_TAKES_A_PATTERN = ("rg", "grep", "find", "ls", "echo")


def subject_of(call: Item, result: Item) -> tuple[str, str] | None:
    """FILE and its path, COMMAND and its program, or TOOL and its name. None for a wait."""
    made: Item | InnerCall = max(result.inner_calls, key=lambda each: each.size, default=call)
    if made.action == ev.READ and made.label:
        return FILE, made.label
    command = bare_command(made.label) if made.action == ev.COMMAND else ""
    if file := re.fullmatch(_PRINTS_FILE, command):
        return FILE, file[1]
    if (program := re.match(_PROGRAM, command)) and not re.match(_SCRIPT, command):
        first = program[1].partition(" ")[0]
        return COMMAND, first if first in _TAKES_A_PATTERN else program[1]
    return None if made.action == ev.POLL else (TOOL, made.tool)
