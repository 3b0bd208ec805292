"""What the loop rules need to know of a text, worked out while a reader still has it.

A likeness is a checksum that ignores what varies between two tries of the same thing. It has
12 bits: enough to see a series, and too few to recover a text from.

Hooks import this module, so each regular expression is compiled only behind a cheap test.
"""

import re
from typing import Any
from zlib import crc32

from ctxwatch.core import events as ev

Sketch = tuple[int, str]  # an item's `likeness` and `trait`

LIKENESSES = 1 << 12
NO_SKETCH: Sketch = (0, "")
TIMES_AND_ADDRESSES = (
    r"(?=\d)\b(?:\d{1,9}(?:\.\d{1,9})? ?(?:[mµn]?s|secs?|seconds?)\b"
    r"|0x[0-9a-f]{6,16}|(?:\d{4}-\d\d-\d\dT)?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?)"
)
_SHORT_CHARS = 400
_MAX_REPLY_CHARS = 4_000
_MAX_ERROR_CHARS = 4_000  # of a longer one, the end counts: that is where tools sum up
_MAX_EDIT_CHARS = 20_000
# Line numbers and quoted source lines, which an edit changes without changing the error.
_POSITIONS = r":\d+(?::\d+)?|line \d+|\(\d+,\d+\)|\n[ >]*\d+ +\|.*"
_RUN_DETAILS = r'Chunk ID:.*|Wall time.*|token count.*|PGID.*|"(?:chunk_id|\w+_seconds)":[^,}]*'
# Two patterns that each start with a known character, which `re` finds much faster than one.
_FAILURE_COUNT = r"[1-9](?<![\w.].)\d* (?:failed|failing|errors?)\b"
_FAILURE_LINE = r"\n(?:FAIL|error\b|[\w.]*Error: )|: error\b"
_PRINTERS = ("echo", "printf", "true", "date", "pwd", "Write-Output", "Write-Host")
_PRINTING_SCRIPT = r"""\w+ -[ce] ["'](?:print|console\.log)\([^()]*\)["']$"""
_LOOK_UP = r"\$\{?(?!RANDOM|SECONDS)[A-Z]"  # of an environment variable
ASKING_TOOLS = (
    "AskUserQuestion",
    "ExitPlanMode",
    "request_user_input",
    "ask_user",
    "question",
    "plan_exit",
)


def of_reply(text: str) -> Sketch:
    return (_without_digits(text[:_MAX_REPLY_CHARS].strip()), "") if text else NO_SKETCH


def of_call(tool: str, action: str, arguments: Any, label: str) -> Sketch:
    if action == ev.EDIT:
        return _of_edit(arguments), ""
    if tool in ASKING_TOOLS or (type(arguments) is dict and _needs_approval(arguments)):
        return 0, ev.ASKS
    if action == ev.COMMAND and len(label) <= _SHORT_CHARS:
        return _of_command(label)
    return NO_SKETCH


def of_result(text: str, failed: bool) -> Sketch:
    if failed:
        error = text[-_MAX_ERROR_CHARS:]
        lower = error.lower()
        is_named = "error" in lower or "fail" in lower or "exception" in lower
        return _of_error(error), ev.NAMES_ERROR if is_named else ""
    # A test run that is piped into another command succeeds, whatever the tests did.
    end = text[-_SHORT_CHARS:]
    may_report = " fail" in end or "FAIL" in end or "rror" in end
    if may_report and (re.search(_FAILURE_COUNT, end) or re.search(_FAILURE_LINE, f"\n{end}")):
        return _of_error(text[-_MAX_ERROR_CHARS:]), ev.NAMES_ERROR
    if len(text) > _SHORT_CHARS:
        return NO_SKETCH
    return _without_digits(text.rpartition("\nOutput:")[2]), ""


def _of_error(error: str) -> int:
    if "\nFAILED " in error and "\nE  " in error:  # pytest quotes the source between these lines
        error = "\n".join(x for x in error.split("\n") if x.startswith(("E  ", "FAILED ")))
    return _likeness(
        _bytes(re.sub(f"{TIMES_AND_ADDRESSES}|{_POSITIONS}|{_RUN_DETAILS}", "", error))
    )


def _of_command(command: str) -> Sketch:
    """A command without its comment and the parts that only print, if it has either."""
    if "print(" in command or "console.log(" in command:
        return (0, ev.PRINTS) if re.match(_PRINTING_SCRIPT, command) else NO_SKETCH
    if "#" not in command and command[:1] != ":" and not any(map(command.__contains__, _PRINTERS)):
        return NO_SKETCH
    parts = command.partition(" #")[0].replace("&&", ";").replace("\n", ";").split(";")
    rest = [part for part in map(str.strip, parts) if not _only_prints(part)]
    if not rest or (len(rest) == 1 < len(parts) and rest[0].startswith("cd ")):
        return 0, ev.PRINTS
    if len(rest) == len(parts) and " #" not in command:
        return NO_SKETCH
    return _likeness(_bytes(";".join(rest))), ""


def _only_prints(part: str) -> bool:
    if part.partition(" ")[0] not in (*_PRINTERS, ":"):
        return part[:1] in ("", "#")
    if "$" in part and re.search(_LOOK_UP, part):
        return False
    return ">" not in part and "|" not in part and part.count("$(") == part.count("$(date")


def _needs_approval(arguments: ev.Json) -> bool:
    """Codex logs no prompt for permission, but such a call asks for one."""
    is_escalated = arguments.get("sandbox_permissions") == "require_escalated"
    return is_escalated or arguments.get("with_escalated_permissions") is True


def _of_edit(arguments: Any) -> int:
    """The lines added less the lines removed, so that an edit and its reverse add up to zero.

    The unchanged lines around them cancel out. It is 0 where the old text is not given.
    """
    if type(arguments) is dict:
        old = arguments.get("old_string", arguments.get("oldString"))
        new = arguments.get("new_string", arguments.get("newString"))
        if type(old) is str and type(new) is str and len(old) + len(new) <= _MAX_EDIT_CHARS:
            added, removed = _bytes(new).split(b"\n"), _bytes(old).split(b"\n")
            return (sum(map(crc32, added)) - sum(map(crc32, removed))) % LIKENESSES
        arguments = arguments.get("input") or arguments.get("patch") or arguments.get("patchText")
    if type(arguments) is not str or len(arguments) > _MAX_EDIT_CHARS:
        return 0
    lines, signs = _bytes(arguments).split(b"\n"), {b"+": 1, b"-": -1}
    return sum(signs[x[:1]] * crc32(x[1:]) for x in lines if x[:1] in signs) % LIKENESSES


def _without_digits(text: str) -> int:
    return _likeness(_bytes(text).translate(None, b"0123456789"))


def _likeness(data: bytes) -> int:
    return crc32(data) % LIKENESSES or 1


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
