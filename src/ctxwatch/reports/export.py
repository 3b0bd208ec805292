"""Whole sessions as JSON Lines: a header, then for each run its lines, closed by `run_end`."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TextIO, cast

from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Item, Json, Request
from ctxwatch.core.files import replace_file
from ctxwatch.formats.event_lines import as_line
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import budget_sessions, history, runs, spending, texts
from ctxwatch.store.runs import StoredRun

FORMAT, VERSION = "ctxwatch", 1
_SPOOLED_BYTES = 8 << 20  # a larger run waits in a temporary file
_PROSE_FIELDS = ("text", "label", "tool", "title", "branch")


def export_lines(workspace: Workspace, run_ids: Sequence[str], redacted: bool) -> Iterator[Json]:
    yield {"type": "header", "format": FORMAT, "version": VERSION, "redacted": redacted}
    for run_id in run_ids:
        with workspace.db.reading():
            if not (stored := runs.get(workspace.db, run_id)):
                continue
            yield from (_redact(workspace, line) for line in _lines_of(workspace, stored))
        yield {"type": "run_end"}
    yield {"type": "footer"}


def _lines_of(workspace: Workspace, stored: StoredRun) -> Iterator[Json]:
    db, run = workspace.db, stored.run
    about = {"project": stored.project, **stored.origin._asdict(), "events": stored.events}
    named = {"worktree": stored.worktree, **stored.names._asdict()}
    yield {"type": "run", **run._asdict(), **about, **{k: v for k, v in named.items() if v}}
    if run.client == BUDGET and (session := budget_sessions.get(db, run.session_id)):
        yield {"type": "budget_session", **session._asdict()}
    handles, requests = set(), set()
    for event in history.events_of(db, stored):
        if type(event) is Item and event.handle not in handles:
            handles.add(event.handle)
            event = event._replace(text=texts.text_of(db, stored, event.handle))
        elif type(event) is Request and not event.inherited:
            requests.add(event.id)
        yield as_line(type(event).__name__.lower(), event)
    # What a transcript held before it was rewritten.
    for request in spending.requests_of(db, stored.key):
        if request.id not in requests:
            yield as_line("earlier_request", request)
    for text in texts.after(db, stored.key):
        if text.handle not in handles and not text.part:
            yield as_line("earlier_item", texts.item_of(db, stored, text))
    for pin in workspace.state.pins(run.id):
        yield {"type": "pin", "text": pin.text}


def _redact(workspace: Workspace, line: Json) -> Json:
    for part in (line, *line.get("inner_calls", ())):
        for key in filter(part.get, _PROSE_FIELDS):
            part[key] = workspace.redact(part[key])
    return line


def write_lines(lines: Iterable[Json], file: TextIO) -> None:
    for line in lines:  # as ASCII, which no terminal and no code page can change
        file.write(json.dumps(line, separators=(",", ":")).replace("\x7f", "\\u007f") + "\n")


def write_to_pipe(lines: Iterable[Json], pipe: TextIO) -> None:
    """A run at a time, once its transaction is over: a paused pager must not hold the store."""
    lines = iter(lines)
    for first in lines:
        with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES, "w+", encoding="ascii") as spool:
            write_lines(_to_end_of_run(first, lines), cast(TextIO, spool))
            spool.seek(0)
            shutil.copyfileobj(spool, pipe)


def _to_end_of_run(first: Json, rest: Iterator[Json]) -> Iterator[Json]:
    for line in chain([first], rest):
        yield line
        if line["type"] in ("header", "run_end"):
            return


def write_file(lines: Iterable[Json], path: str) -> None:
    """For the owner alone, and in one step, so that a failure leaves an earlier export whole."""
    target = os.path.realpath(os.path.expanduser(path))
    if os.path.exists(target) and not os.path.isfile(target):
        raise CtxwatchError(f"cannot write {path}: not a regular file")
    if not os.path.isdir(os.path.dirname(target)):
        raise CtxwatchError(f"cannot write {path}: its folder does not exist")
    descriptor, temporary = tempfile.mkstemp(".tmp", dir=os.path.dirname(target))
    try:
        with open(descriptor, "w", encoding="utf-8", newline="\n") as file:
            write_lines(lines, file)
        replace_file(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
