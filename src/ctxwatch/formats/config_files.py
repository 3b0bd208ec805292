"""Reading the clients' own settings. One that is missing or broken is just no evidence."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from ctxwatch.core.events import Json
from ctxwatch.core.files import MAX_CLIENT_SETTINGS_BYTES, read_bytes, read_text
from ctxwatch.core.projects import checkout_of
from ctxwatch.formats.values import mapping

_STRING_OR_COMMENT = r'(?s)("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*.*?\*/'
_STRING_OR_TRAILING_COMMA = r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])'
_parsed: dict[str, tuple[tuple[int, int], Json]] = {}


def home(*parts: str) -> str:
    return os.path.join(os.path.expanduser("~"), *parts)


def folders_from(variable: str) -> list[str]:
    """The folders that an environment variable names, separated by commas."""
    named = (part.strip() for part in os.environ.get(variable, "").split(","))
    return [os.path.abspath(os.path.expanduser(part)) for part in named if part]


def system_path(path: str) -> str:
    """A machine-wide path, moved under CTXWATCH_SYSTEM_ROOT if that is set."""
    root = os.environ.get("CTXWATCH_SYSTEM_ROOT")
    return os.path.join(root, os.path.splitdrive(path)[1].lstrip("/\\")) if root else path


def files_in(folder: str, ending: str) -> list[str]:
    """In the order of their names, without hidden ones."""
    try:
        names = sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []
    return [os.path.join(folder, n) for n in names if n.endswith(ending) and n[0] != "."]


def folders_above(folder: str) -> list[str]:
    """The folder itself, then each of its parents."""
    found = [os.path.normpath(folder)]
    while (parent := os.path.dirname(found[-1])) not in ("", found[-1]):
        found.append(parent)
    return found


def main_checkout(cwd: str) -> str:
    """The git root of a folder, else the folder. For a linked worktree, the main one's root."""
    root = checkout_of(cwd)
    try:
        link = read_text(os.path.join(root, ".git")).removeprefix("gitdir:").strip()
    except (OSError, ValueError):
        return root
    worktrees = os.path.dirname(os.path.normpath(os.path.join(root, link)))
    is_linked = worktrees.endswith(os.path.join("", ".git", "worktrees"))
    return os.path.dirname(os.path.dirname(worktrees)) if is_linked else root


def load_json(path: str) -> Json:
    return _load(path, _json_with_comments)


def load_jsonc(path: str) -> Json:
    return _load(path, parse_jsonc)


def parse_jsonc(text: str) -> Any:
    """JSON that may have comments and trailing commas."""
    try:
        return json.loads(text)
    except ValueError:
        return json.loads(without_trailing_commas(text))


def load_toml(path: str) -> Json:
    return _load(path, _toml)


def json_entry(path: str, key: str, mention: str = "") -> Json:
    """One top-level entry of a large file, which is parsed only if it has `mention` or the key."""
    try:
        status = os.stat(path)
        stamp, place = (status.st_mtime_ns, status.st_size), f"{path}\0{key}\0{mention}"
        if place not in _parsed or _parsed[place][0] != stamp:
            has_key = (mention or key).encode() in read_bytes(path, MAX_CLIENT_SETTINGS_BYTES)
            whole = load_json(path) if has_key else {}
            _parsed[place] = (stamp, {key: whole[key]} if key in whole else {})
    except (OSError, ValueError):
        return {}
    return _parsed[place][1]


def toml_value(path: str, key: str) -> Any:
    """A top-level value. Most files lack it, which spares a hook the import of the parser."""
    try:
        return load_toml(path).get(key) if key in read_text(path) else None
    except (OSError, ValueError):
        return None


def without_comments(text: str) -> str:
    """JSON with its comments blanked, so that all else stays at its line and column."""
    return re.sub(
        _STRING_OR_COMMENT, lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text
    )


def without_trailing_commas(text: str) -> str:
    """As `without_comments`, with each comma before a closing bracket blanked too."""
    return re.sub(_STRING_OR_TRAILING_COMMA, lambda found: found[1] or " ", without_comments(text))


def positive_number(value: Any) -> float | None:
    """A number from a settings file or an environment variable."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 < number < 1e9 and not isinstance(value, bool) else None


def _json_with_comments(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return json.loads(without_comments(text))


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _load(path: str, parse: Callable[[str], Any]) -> Json:
    try:
        status = os.stat(path)
        stamp = (status.st_mtime_ns, status.st_size)
        if path not in _parsed or _parsed[path][0] != stamp:
            _parsed[path] = (stamp, mapping(parse(read_text(path))))
    except (OSError, ValueError, RecursionError):
        return {}
    return _parsed[path][1]
