"""Leaves out the content of files that `.praisonignore` or `.ctxwatchignore` match."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import cache
from typing import Any

from pathspec import GitIgnoreSpec

from ctxwatch.compat.praisonai.snapshots.assemble import plain_arguments
from ctxwatch.compat.praisonai.snapshots.models import ContextError
from ctxwatch.compat.praisonai.snapshots.paths import StrPath
from ctxwatch.core.events import Json
from ctxwatch.core.files import MAX_SETTINGS_BYTES, read_text
from ctxwatch.core.projects import checkout_of
from ctxwatch.formats.model_api.parts import FILES, call_in, file_name_in, result_in
from ctxwatch.formats.values import compact_json

_MAX_PATH_CHARS = 1_000
_PATH_ARGUMENT = r"(?i)path|file|^(?:src|source|dest|destination|target)$"
# Arguments in which a path is one word among others. "" is a free-form call.
_SCRIPT_ARGUMENTS = ("", "args", "cmd", "code", "command", "commands", "input", "patch", "script")
_WORDS = (r"""[^\s"'`;|&<>()=,:{}\[\]]+""", r'"([^"\n]+)"', r"'([^'\n]+)'")
_SEARCH_HIT = r"(?m)^((?:[A-Za-z]:)?[^\s:]+?)(?::|-\d+-).*$"  # as grep prints them
_FILE_CONTENT = ("data", "file_data", "content", "text")


def load_ignore_patterns(base_dir: StrPath = ".") -> tuple[list[str], list[str]]:
    """The globs to ignore, from both ignore files, and those of `.praisoninclude`."""
    own = [line for line in _lines(base_dir, ".ctxwatchignore") if not line.startswith("!")]
    return [*_lines(base_dir, ".praisonignore"), *own], _lines(base_dir, ".praisoninclude")


def should_include_content(
    file_path: StrPath,
    ignore_patterns: Sequence[str] | None = None,
    include_patterns: Sequence[str] | None = None,
) -> bool:
    """Globs match the name or the whole path. If there are any to include, one must match."""
    path = _composed(os.fspath(file_path)).replace("\\", "/")

    def matches(patterns: Sequence[str]) -> bool:
        return any(fnmatch(each, glob) for glob in patterns for each in (path, path.split("/")[-1]))

    is_included = not include_patterns or matches(include_patterns)
    return is_included and not matches(ignore_patterns or ())


def _lines(folder: StrPath, name: str) -> list[str]:
    path = os.path.join(folder, name)
    try:
        lines = [line.strip() for line in read_text(path, MAX_SETTINGS_BYTES).splitlines()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, UnicodeError) as error:  # going on would show what it is meant to hide
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise ContextError(f"cannot read {path}: {reason}") from error
    return [_composed(line) for line in lines if line and not line.startswith("#")]


def _composed(text: str) -> str:
    """macOS takes an accent as one character or as two for the same name."""
    return unicodedata.normalize("NFC", text)


class _Rules:
    """Those of one folder. Both files take git's patterns; PraisonAI's also takes plain globs."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.globs = _lines(folder, ".praisonignore")
        self.included = _lines(folder, ".praisoninclude")
        lines = [g for g in self.globs if g[0] != "!"] + _lines(folder, ".ctxwatchignore")
        self.is_empty = not lines and not self.included
        try:
            self.spec = GitIgnoreSpec.from_lines(lines)
        except (ValueError, re.error) as error:
            raise ContextError(f"an ignore file in {folder} has a bad pattern: {error}") from error

    def ignores(self, path: str, is_surely_path: bool) -> bool:
        start = os.path.join(self.folder, "")
        inner = path.removeprefix(start).replace("\\", "/").lstrip("/")
        included = self.included if is_surely_path else None
        return (
            self.spec.match_file(_composed(inner) + ("/" if os.path.isdir(path) else ""))
            or not should_include_content(inner, self.globs, included)
            or not should_include_content(path, self.globs)
        )


class IgnoredFiles:
    """By the ignore files of a working folder and of its project."""

    def __init__(self, cwd: str) -> None:
        self._cwd = os.path.realpath(cwd)
        folders = dict.fromkeys((self._cwd, checkout_of(self._cwd)))
        self._rules = [rules for rules in map(_Rules, folders) if not rules.is_empty]
        self._hidden_calls: dict[str, str] = {}
        self._ignores = cache(self._look_up)

    def leave_out(self, value: Any) -> Any:
        """Messages without such content. A result goes if its call names an ignored file."""
        if not self._rules or type(value) not in (list, dict):
            return value
        if type(value) is list:
            return [self.leave_out(each) for each in value]
        if call := call_in(value):
            arguments = plain_arguments(call.text)
            self._hidden_calls.pop(call.call_id, None)  # some providers use an id again
            if named := list(self._ignored_in(arguments, "")):
                self._hidden_calls[call.call_id] = _note(named[0])
                return _without_content(value, named)
            return value
        if result := result_in(value):
            call_id, key = result
            content = self._hidden_calls.get(call_id) or self._without_hits(value.get(key))
            return {**value, key: self.leave_out(content)}
        if value.get("type") in FILES and self._ignores(name := file_name_in(value), True):
            return _without_data(value, _note(name))
        if legacy := value.get("function_call"):
            value = {**value, "function_call": self.leave_out({"function": legacy})["function"]}
        return {key: self.leave_out(each) for key, each in value.items()}

    def _look_up(self, name: str, is_surely_path: bool) -> bool:
        if not 0 < len(name) < _MAX_PATH_CHARS or not name.isprintable():
            return False
        spelled = os.path.expanduser(name.removeprefix("file://").replace("\\", "/"))
        path = os.path.normpath(os.path.join(self._cwd, spelled))
        paths = {path, os.path.realpath(path)}
        return any(rules.ignores(each, is_surely_path) for rules in self._rules for each in paths)

    def _ignored_in(self, value: Any, key: str) -> Iterator[str]:
        if type(value) is dict:
            for name, each in value.items():
                yield from self._ignored_in(each, name)
        elif type(value) is list:
            for each in value:
                yield from self._ignored_in(each, key)
        elif type(value) is str and key in _SCRIPT_ARGUMENTS:
            words = (word for pattern in _WORDS for word in re.findall(pattern, value))
            yield from (word for word in words if self._ignores(word, False))
        elif type(value) is str and self._ignores(value, bool(re.search(_PATH_ARGUMENT, key))):
            yield value

    def _without_hits(self, content: Any) -> Any:
        def hide(hit: re.Match[str]) -> str:
            return _note(hit[1]) if self._ignores(hit[1], False) else hit[0]

        if type(content) is list:
            return list(map(self._without_hits, content))
        if type(content) is dict and "text" in content:
            return {**content, "text": self._without_hits(content["text"])}
        return re.sub(_SEARCH_HIT, hide, content) if type(content) is str else content


def _note(name: str) -> str:
    return f"[left out: {name} is an ignored file]"


def _without_content(call: Json, named: list[str]) -> Json:
    """A call keeps the file's name alone: any other text in it may be what it wrote there."""

    def hide(value: Any) -> Any:
        if type(value) is dict:
            return {key: hide(each) for key, each in value.items()}
        if type(value) is list:
            return list(map(hide, value))
        return _note(named[0]) if type(value) is str and value not in named else value

    hidden = dict(call)
    for key, value in call.items():
        if key in ("function", "custom") and type(value) is dict:
            hidden[key] = _without_content(value, named)
        elif key in ("arguments", "input", "action", "operation"):
            decoded = plain_arguments(value)
            hidden[key] = hide(value) if decoded is value else compact_json(hide(decoded))
    return hidden


def _without_data(block: Json, note: str) -> Json:
    return {
        key: note if key in _FILE_CONTENT else _without_data(v, note) if type(v) is dict else v
        for key, v in block.items()
    }
