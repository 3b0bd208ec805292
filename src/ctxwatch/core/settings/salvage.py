"""Recovers the valid settings when some are invalid. It is imported only in that case."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.files import MAX_SETTINGS_BYTES, decode, read_bytes
from ctxwatch.core.settings import (
    OPTIONS,
    Mistake,
    Settings,
    conflicts_in,
    file_text,
    parse_file,
    parse_value,
    settings_path,
    variable_of,
)

MAX_LINES = 2_000  # of invalid TOML, which is parsed line by line within a hook's deadline
_FILE = "config.toml"
_STATEMENT_START = re.compile(r"""\s*(?:\[|models\b|(?:[\w-]+|"[\w-]+"|'[\w-]+')\s*[=.])""")
_HEADER = re.compile(r"\s*(?:\[|models\b[^=]*$)")  # also one that has lost its bracket
_LIST_START = re.compile(r"([^=]+)=\s*\[(.*)")


def salvage() -> tuple[Settings, list[Mistake]]:
    """An invalid variable falls back to config.toml, and an invalid line to the default."""
    mistakes: list[Mistake] = []
    values: Json = {}
    places: dict[str, str] = {}
    given = [(key, value, _FILE) for key, value in _read_file(mistakes).items()]
    given += [(key, os.environ.get(variable_of(key), ""), variable_of(key)) for key in OPTIONS]
    for key, value, place in given:
        if value == "":
            continue
        try:
            values[key] = parse_value(key, value, settings_path() if place == _FILE else place)
            places[key] = place
        except CtxwatchError as error:
            mistakes.append(Mistake(place, str(error)))
            if valid := _valid_parts(key, value):
                values[key] = values.get(key, ()) + valid
    for keys, message in list(conflicts_in(Settings(**values))):
        dropped = _fewest_to_drop(values, keys)
        mistakes.append(Mistake(places[dropped[0]], message))
        values = _without(values, dropped)
    return Settings(**values), mistakes


def _valid_parts(key: str, value: Any) -> tuple[Any, ...]:
    """The valid entries of a list of patterns or a table of models that has invalid ones."""
    parts: list[Any] = []
    if key == "redact_patterns":
        parts = value.split("\n") if isinstance(value, str) else value
        parts = [[part] for part in parts] if isinstance(parts, list) else []
    elif key == "models" and isinstance(value, dict):
        tables = [(name, table) for name, table in value.items() if isinstance(table, dict)]
        parts = [{name: {k: v}} for name, table in tables for k, v in table.items()]
    valid: tuple[Any, ...] = ()
    for part in parts:
        try:
            valid += parse_value(key, part, None)
        except CtxwatchError:
            continue
    return valid


def _fewest_to_drop(values: Json, keys: tuple[str, str]) -> tuple[str, ...]:
    """Which of two conflicting settings to drop: one if that is enough, else both."""
    for key in keys:
        if all(keys != other for other, _ in conflicts_in(Settings(**_without(values, (key,))))):
            return (key,)
    return keys


def _without(values: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in values.items() if key not in keys}


def _read_file(mistakes: list[Mistake]) -> Json:
    try:
        text = file_text()
    except CtxwatchError as error:
        mistakes.append(Mistake(_FILE, str(error)))
        if not isinstance(error.__cause__, UnicodeError):
            return {}
        text = decode(read_bytes(settings_path(), MAX_SETTINGS_BYTES), "replace")[0]
    try:
        return parse_file(text)
    except CtxwatchError as error:
        mistakes.append(Mistake(_FILE, str(error)))
        return _parse_by_statement(text.splitlines()[:MAX_LINES])


def _parse_by_statement(lines: list[str]) -> Json:
    """Keys under a broken [header] are dropped, or one model's window would apply to all runs."""
    document: Json = {}
    header = ""
    for first, *rest in _statements(lines):
        if _HEADER.match(first):
            header = first
        else:
            attempts = ("\n".join([first, *rest]), first, _valid_entries(first, rest))
            parsed = (_parse(f"{header}\n{attempt}") for attempt in attempts)
            _merge(document, next(filter(None, parsed), {}))
    return document


def _statements(lines: list[str]) -> Iterator[list[str]]:
    """Each header or assignment, with the lines up to the next."""
    start = 0
    while start < len(lines):
        end = start + 1
        for quotes in ("'''", '"""'):
            if lines[start].count(quotes) == 1:  # a long string, whose lines can look like anything
                end = next((n + 1 for n in range(end, len(lines)) if quotes in lines[n]), end)
        while end < len(lines) and not _STATEMENT_START.match(lines[end]):
            end += 1
        yield lines[start:end]
        start = end


def _valid_entries(first: str, rest: list[str]) -> str:
    """The assignment of a list, without the lines of it that do not parse."""
    if not (start := _LIST_START.match(first)):
        return ""
    entries = []
    for line in (start[2], *rest):
        parsed = _parse(f"list = [{line}\n]") or _parse(f"list = [{line}")
        entries += [entry for entry in parsed.get("list", ()) if isinstance(entry, str)]
    return f"{start[1]} = {json.dumps(entries, ensure_ascii=False)}"


def _parse(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def _merge(document: Json, more: Json) -> None:
    """Of a key that is set twice, the later value counts."""
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(document.get(key), dict):
            _merge(document[key], value)
        else:
            document[key] = value
