"""Adds the runs of an export to the store. Each is added whole or not at all."""

from collections.abc import Iterator
from io import BufferedReader
from itertools import takewhile
from typing import Any

from ctxwatch.actions.export_reader import Opening, UnknownLine, read_export
from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Event, Item, Json, Naming, Run
from ctxwatch.core.origin import Origin, own_origin
from ctxwatch.core.wording import plural
from ctxwatch.formats.event_lines import EVENTS
from ctxwatch.ingest.recorder import Copy
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import budget_sessions, history, runs, spending
from ctxwatch.store.runs import StoredRun

_BATCH_CHARS = 4 << 20
_EVENT_CHARS = 1_000

Lines = Iterator[tuple[str, Any]]


class _DivergedError(Exception):
    """The store has another run under this id."""


def import_runs(workspace: Workspace, file: "BufferedReader", name: str) -> Json:
    """`imported` and `unchanged` list run ids; `skipped` gives each with its reason."""
    report: Json = {"imported": [], "unchanged": [], "skipped": []}
    lines = read_export(file)
    try:
        for _, (run, opening) in lines:
            own = takewhile(lambda line: line[0] != "run_end", lines)
            unknown: list[str] = []
            try:
                if workspace.state.is_any_forgotten(run.id, run.session_id):
                    report["skipped"].append({"id": run.id, "reason": "it was forgotten here"})
                else:
                    is_new = _import_run(workspace, run, opening, own, unknown)
                    report["imported" if is_new else "unchanged"].append(run.id)
                    if unknown:
                        report["skipped"].append({"id": run.id, "reason": _left_out(unknown)})
            except _DivergedError:
                reason = "a different run has this id here"
                report["skipped"].append({"id": run.id, "reason": reason})
            for _ in own:
                pass
    except CtxwatchError as error:
        count = len(report["imported"])
        done = f"; imported {plural(count, 'whole run')} before that" if count else ""
        raise CtxwatchError(f"cannot import {name}: {error}{done}") from error
    return report


def _left_out(types: list[str]) -> str:
    return (
        f"only {plural(len(types), 'line')} of a type that this ctxwatch does not know,"
        f" such as {types[0][:40]!r}"
    )


def _import_run(
    workspace: Workspace, run: Run, opening: Opening, lines: Lines, unknown: list[str]
) -> bool:
    """A run that an earlier export brought gains what has happened since.

    The types of the lines that it cannot read are added to `unknown`.
    """
    db, pins, own = workspace.db, [], own_origin(workspace.settings)
    origin = Origin(opening.user or own.user, opening.host or own.host)
    copy = Copy(opening.project, origin, opening.worktree)

    def store(events: list[Event]) -> None:
        workspace.recorder.write(run.id, events, copy=copy, sends_alerts=False)

    with db.writing(run.id):
        stored = runs.get(db, run.id)
        if stored and stored.source:  # its transcript is the source of truth, but has no pins
            return _add_pins(workspace, run.id, [v.text for kind, v in lines if kind == "pin"])
        if stored and (stored.run.client, stored.run.at) != (run.client, run.at):
            raise _DivergedError
        known = _event_keys(workspace, stored) if stored else []
        if is_new := stored is None:
            store([run])
        stored = runs.get(db, run.id)
        if stored is None:
            return False  # its parent was forgotten
        batch: list[Event] = []
        count = chars = 0
        for kind, value in lines:
            if kind in EVENTS:
                count += 1
                if count > len(known):
                    batch.append(value)
                    chars += _EVENT_CHARS + len(getattr(value, "text", None) or "")
                elif known[count - 1] != _event_key(value):
                    raise _DivergedError
            elif type(value) is UnknownLine:
                unknown.append(value.type)
            elif kind == "pin":
                pins.append(value.text)
            elif opening.events > len(known):
                _store_remainder(workspace, stored, kind, value)
            if chars > _BATCH_CHARS:
                store(batch)
                batch, chars = [], 0
        if not count <= opening.events <= count + len(unknown):  # any of them may be an event
            raise CtxwatchError(f"run {run.id} has {count} of its {opening.events} events")
        if is_new or count > len(known):
            batch.append(Naming(opening.titled_at, opening.title, opening.rank, opening.branch))
        store(batch)
        if is_new := is_new or count > len(known):
            _add_pins(workspace, run.id, pins)
    return is_new


def _add_pins(workspace: Workspace, run_id: str, notes: list[str]) -> bool:
    """Returns whether any was new. A redacted copy of a pin is not."""
    known = {workspace.redact(pin.text) for pin in workspace.state.pins(run_id)}
    new = [text for text in notes if workspace.redact(text) not in known]
    for text in new:
        workspace.state.pin(run_id, text)
    return bool(new)


def _store_remainder(workspace: Workspace, stored: StoredRun, kind: str, value: Any) -> None:
    if kind == "earlier_item":
        workspace.recorder.write_text([(stored.run.id, value)])
    elif kind == "earlier_request":
        spending.add(workspace.db, [(stored.key, value)])
    elif stored.run.client == BUDGET:
        label = value.label and workspace.as_stored(value.label)
        budget_sessions.add(workspace.db, value._replace(label=label))
        budget_sessions.set_end(workspace.db, value.id, value.ended_at)


def _event_keys(workspace: Workspace, stored: StoredRun) -> list[str]:
    return list(map(_event_key, history.events_of(workspace.db, stored)))


def _event_key(event: Event) -> str:
    """A key for comparing events that redaction does not change."""
    return event.handle if type(event) is Item else type(event).__name__
