"""Reads the lines of an export, and refuses any that the store could not take."""

from collections.abc import Iterator
from io import BufferedReader
from typing import Any, NamedTuple

import msgspec

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Item, Json, Request, Run
from ctxwatch.core.files import decode_stream
from ctxwatch.formats.event_lines import EVENTS, from_line
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values
from ctxwatch.reports.export import FORMAT, VERSION
from ctxwatch.store.budget_sessions import BudgetSession

# The longest text that the store takes, with every character written as an escape.
MAX_EXPORT_LINE_BYTES = 256 << 20
_BLOCK = 1 << 20


class Opening(NamedTuple):
    """What a `run` line holds besides its Run."""

    events: int
    project: str | None = None
    user: str | None = None
    host: str | None = None
    worktree: str | None = None
    title: str | None = None
    rank: int = 0
    titled_at: int = 0
    branch: str | None = None


class Note(NamedTuple):
    text: str


class UnknownLine(NamedTuple):
    """A line of a type that a later release of the same version has added."""

    type: str


_OTHERS = {"earlier_item": Item, "earlier_request": Request, "budget_session": BudgetSession}
_KINDS: dict[str, Any] = {**EVENTS, **_OTHERS, "pin": Note}


def read_export(file: "BufferedReader") -> Iterator[tuple[str, Any]]:
    """Each line's type and value. Exports that were joined into one file are read in turn."""
    is_open, is_in_run, number = False, False, 0
    try:
        for number, raw in enumerate(_joined(_pieces(file)), 1):  # noqa: B007 (it names a failure)
            if raw is None:
                raise ValueError(f"longer than the limit of {MAX_EXPORT_LINE_BYTES >> 20} MB")
            if has_too_many_values(raw):
                raise ValueError(TOO_MANY_VALUES)
            if not raw.strip():
                continue
            # Exports that were joined each bring the byte order mark that they were saved with.
            line = msgspec.json.decode(raw.removeprefix("\ufeff".encode()), type=dict[str, Any])
            kind = str(line.get("type")).lower()
            if not is_open:
                _check_header(line)
                is_open = True
            elif is_in_run == (kind in ("run", "footer")) or kind == "header":
                raise ValueError(f"a {kind[:40]!r} line is out of place here")
            elif kind == "footer":
                is_open = False
            else:
                is_in_run = kind != "run_end"
                yield kind, _value_of(kind, line)
    except (ValueError, TypeError, RecursionError, msgspec.MsgspecError) as error:
        problem = f"line {number}: {error}"
        raise CtxwatchError(problem if is_open else f"not a ctxwatch export ({problem})") from error
    if is_open or not number:
        raise CtxwatchError(f"it is cut off after line {number}" if number else "it is empty")


def _pieces(file: "BufferedReader") -> Iterator[bytes]:
    """In UTF-8, and cut after each line break. Invalid bytes stay, to fail with their own line."""
    for text in decode_stream(iter(lambda: file.read1(_BLOCK), b""), "surrogateescape"):
        yield from text.encode(errors="surrogateescape").splitlines(keepends=True)


def _joined(pieces: Iterator[bytes]) -> Iterator[bytes | None]:
    """Lines. One that is too long is None, and the last."""
    line: list[bytes] = []
    size = 0
    for piece in pieces:
        line.append(piece)
        if (size := size + len(piece)) > MAX_EXPORT_LINE_BYTES:
            yield None
            return
        if piece.endswith(b"\n"):
            whole, line, size = b"".join(line), [], 0
            yield whole
    if line:
        yield b"".join(line)


def _check_header(line: Json) -> None:
    if line.get("format") != FORMAT or type(line.get("version")) is not int:
        raise ValueError("no header with `format` and a whole-number `version`")
    if line["version"] > VERSION:
        raise CtxwatchError(
            f"it is in version {line['version']} of the format, and this ctxwatch reads up to"
            f" {VERSION}: upgrade ctxwatch"
        )


def _value_of(kind: str, line: Json) -> Any:
    if kind == "run":
        run = from_line(Run, line)
        if not run.id or not run.client:
            raise ValueError("a run with no id or no client")
        return run, from_line(Opening, line)
    if kind == "run_end":
        return None
    if kind not in _KINDS:
        return UnknownLine(msgspec.convert(line.get("type"), str))
    return from_line(_KINDS[kind], line)
