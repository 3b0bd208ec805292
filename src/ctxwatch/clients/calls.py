"""A tool call's arguments as a person reads them: a command as typed, an edit as a diff."""

from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from typing import Any, NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.reader import command_line
from ctxwatch.formats.value_limit import loads
from ctxwatch.formats.values import compact_json, mappings, string

COMMAND, DIFF, CODE = "command", "diff", "code"
PATCH_START = "*** Begin Patch"
_COMMAND_KEYS = ("command", "cmd")
_MOST_COMPARED_LINES = 2_000  # comparing takes quadratic time


class CallPart(NamedTuple):
    heading: str
    style: str
    text: str


class CallFormat:
    """`edit_keys` name an edit's old text, its new text, and the text of a whole file."""

    def __init__(self, edit_keys: tuple[str, str, str]) -> None:
        self._old, self._new, self._content = edit_keys

    def parts_of(self, tool: str, action: str, text: str) -> list[CallPart]:
        """Every argument is in one of the parts."""
        if (arguments := _parsed(text)) is None:
            is_patch = action == ev.EDIT and text.lstrip().startswith(PATCH_START)
            return [CallPart("Edit", DIFF, text) if is_patch else CallPart("Input", CODE, text)]
        parts: list[CallPart] = []
        if action == ev.COMMAND:
            parts += _take_command(arguments)
        elif action == ev.EDIT:
            parts += self._take_edits(arguments)
        if arguments or not parts:
            fields = _fields(arguments)
            parts.append(CallPart("Other arguments" if parts else "Input", CODE, fields or "None"))
        return parts

    def _take_edits(self, arguments: Json) -> Iterator[CallPart]:
        """Removes from `arguments` what it shows."""
        if self._is_edit(arguments):
            yield CallPart("Edit", DIFF, self._take_diff(arguments))
        for key, value in list(arguments.items()):
            if key == self._content and type(value) is str:
                yield CallPart("The file as written", CODE, arguments.pop(key))
            elif string(value).lstrip().startswith(PATCH_START):
                yield CallPart("Edit", DIFF, arguments.pop(key))
            elif (edits := mappings(value)) == value and edits and all(map(self._is_edit, edits)):
                for number, edit in enumerate(edits, 1):
                    yield CallPart(f"Edit {number} of {len(edits)}", DIFF, self._take_diff(edit))
                if not any(edits):
                    del arguments[key]

    def _is_edit(self, arguments: Json) -> bool:
        return all(type(arguments.get(key)) is str for key in (self._old, self._new))

    def _take_diff(self, edit: Json) -> str:
        old, new = _lines(edit.pop(self._old)), _lines(edit.pop(self._new))
        if old == new:
            return "\n".join(f" {line}" for line in old)
        if len(old) + len(new) > _MOST_COMPARED_LINES:
            return "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])
        # One hunk, without its three lines of header: an excerpt's line numbers would mislead.
        return "\n".join(islice(unified_diff(old, new, n=_MOST_COMPARED_LINES), 3, None))


def as_fields(text: str) -> str:
    """A call's arguments, each on a line after its name."""
    arguments = _parsed(text)
    return _fields(arguments) if arguments else text


def _parsed(text: str) -> Json | None:
    """None where the call takes plain text."""
    try:
        arguments = loads(text)
    except (ValueError, RecursionError):
        return None
    return arguments if type(arguments) is dict else None


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _take_command(arguments: Json) -> Iterator[CallPart]:
    for key in _COMMAND_KEYS:
        if type(arguments.get(key)) in (str, list):
            words = arguments.pop(key)
            yield CallPart("Command", COMMAND, words if type(words) is str else command_line(words))


def _fields(arguments: Json) -> str:
    return "\n".join(_field(key, value) for key, value in arguments.items())


def _field(key: str, value: Any) -> str:
    """A list has a line for each of its values."""
    if type(value) is list and value:
        text = "".join(f"\n- {_written(each)}" for each in value)
        return f"{key}:" + text.replace("\n", "\n  ")
    text = _written(value)
    return f"{key}:\n{text}" if "\n" in text else f"{key}: {text}"


def _written(value: Any) -> str:
    return value if type(value) is str else compact_json(value)
