"""Writes batches to the spool, and delivers what is there to the store.

Several processes may deliver at once without a lock: each reads the files oldest first, deletes a
file only after its commit, and the store deduplicates batches by id.
"""

import json
import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_args

import msgspec

from ctxwatch.core.drops import DropCounter
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import End, Event, Item, Json
from ctxwatch.core.proxy_state import SDK
from ctxwatch.core.settings import Settings
from ctxwatch.core.spool_files import SpoolFolder, store_key
from ctxwatch.core.state import State
from ctxwatch.ingest.masking import without_secrets
from ctxwatch.ingest.proxied import Server, SharedRun
from ctxwatch.ingest.recorder import Recorder, RunBatch
from ctxwatch.redact import Redactor
from ctxwatch.store.database import Database, RefusedError
from ctxwatch.store.opening import place_of

if TYPE_CHECKING:
    from ctxwatch.formats.otlp.content import Sighting
    from ctxwatch.ingest.telemetry.intake import Intake

# How long a delivery waits for the store's lock. Short, since the files stay for the next try.
LOCK_WAIT_S = 0.25
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in get_args(Event)}
_Batch = TypeVar("_Batch")


def units_in(batches: Sequence[RunBatch], server: Server | None) -> int:
    """How many messages (for a proxy) or model calls (for the SDK) the batches hold."""
    if server:
        return sum(len(batch.events) for batch in batches)
    return sum(type(batch.events[-1]) is not End for batch in batches)


def write_to_spool(
    folder: SpoolFolder, settings: Settings, batches: Sequence[RunBatch], server: Server | None
) -> None:
    """Writes one file. Its text is redacted if it is bound for a team's store."""
    redact = Redactor(settings.redact_patterns) if settings.database_url else None

    def encoded(events: Sequence[Event]) -> list[tuple[str, Event]]:
        return [(type(e).__name__, without_secrets(e, redact) if redact else e) for e in events]

    document = {
        "batches": [(batch.run_id, encoded(batch.events), batch.id) for batch in batches],
        "server": server and server._replace(definitions=())._asdict(),
        "definitions": encoded(server.definitions if server else ()),
    }
    store, source = store_key(settings.database_url), "proxy" if server else SDK
    folder.add(store, source, units_in(batches, server), json.dumps(document))


def write_report_to_spool(folder: SpoolFolder, settings: Settings, report: "Sighting") -> None:
    """For a request of `ctxwatch.record`, whose events are worked out only in the store."""
    from ctxwatch.ingest.telemetry.spooled import fields_of

    redact = Redactor(settings.redact_patterns) if settings.database_url else str
    text = json.dumps({"report": fields_of(report, redact)})
    folder.add(store_key(settings.database_url), SDK, 1, text)


def deliver_waiting(settings: Settings, within_s: float = math.inf) -> None:
    """Called before a report. What cannot be delivered now stays, and `status` counts it."""
    folder = SpoolFolder()
    if folder.files(store_key(settings.database_url)):
        with suppress(CtxwatchError, OSError), closing(place_of(settings).open(LOCK_WAIT_S)) as db:
            deliver(folder, db, settings, State(), time.monotonic() + within_s)


def deliver(
    folder: SpoolFolder, db: Database, settings: Settings, state: State, deadline: float = math.inf
) -> None:
    """Delivers this store's files until the deadline. Raises if the store is unavailable."""
    delivery = _Delivery(db, settings, state)
    for file in folder.files(store_key(settings.database_url)):
        try:
            with open(file.path, encoding="utf-8") as stream:
                store = delivery.prepare(json.load(stream))
        except FileNotFoundError:  # another process has delivered it
            continue
        except (ValueError, TypeError, KeyError, RecursionError):
            loss = _Loss(file.units, "a file of the spool was damaged")
        else:
            loss = store()
        with suppress(OSError):  # only the process that deletes the file counts its losses
            os.unlink(file.path)
            if loss.units:
                session_id, name = loss.server[:2] if loss.server else (file.source, "a server")
                DropCounter(session_id, lambda _: None).add(loss.units, loss.reason, name)
        if time.monotonic() > deadline:
            return


class _Loss(NamedTuple):
    units: int
    reason: str
    server: Server | None = None


class _Delivery:
    def __init__(self, db: Database, settings: Settings, state: State) -> None:
        self._db, self._settings, self._state = db, settings, state
        self._shared_runs: dict[tuple[str, str], SharedRun] = {}

    def prepare(self, document: Json) -> Callable[[], _Loss]:
        """Decodes a file, and returns a function that stores it."""
        if "report" not in document:
            return partial(self._store_batches, *_batches_in(document))
        from ctxwatch.ingest.telemetry.spooled import SpooledSighting  # seldom needed

        return partial(self._store_report, SpooledSighting(document["report"]))

    def _store_batches(self, batches: list[RunBatch], server: Server | None) -> _Loss:
        write: Callable[[Sequence[RunBatch]], None]
        if server:
            run = SharedRun(self._db, lambda: self._settings, self._state)
            write = partial(self._shared_runs.setdefault(server[:2], run).write, server)
        else:
            write = Recorder.on(self._db, self._settings, self._state).write_all
        refused, reason = write_what_is_accepted(write, batches)
        return _Loss(units_in(refused, server), reason, server)

    def _store_report(self, report: "Sighting") -> _Loss:
        from ctxwatch.ingest.telemetry.spooled import OpenWorkspace

        def write(reports: Sequence["Sighting"]) -> None:
            self._intake.store(OpenWorkspace(self._db, self._settings), reports)

        refused, reason = write_what_is_accepted(write, [report])
        return _Loss(len(refused), reason)

    @cached_property
    def _intake(self) -> "Intake":
        from ctxwatch.ingest.telemetry.intake import Intake

        return Intake()


def write_what_is_accepted(
    write: Callable[[Sequence[_Batch]], None], batches: Sequence[_Batch]
) -> tuple[list[_Batch], str]:
    """Returns the batches that no retry can store, and why, so that they do not block the rest."""
    try:
        write(batches)
    except Exception as error:
        if isinstance(error, CtxwatchError | OSError) and not isinstance(error, RefusedError):
            raise
        if len(batches) <= 1:
            return list(batches), f"the store refused them: {error}"
        half = len(batches) // 2
        earlier, reason = write_what_is_accepted(write, batches[:half])
        later, later_reason = write_what_is_accepted(write, batches[half:])
        return earlier + later, reason or later_reason
    return [], ""


def _batches_in(document: Json) -> tuple[list[RunBatch], Server | None]:
    """ValueError for a value of the wrong type."""
    listed = msgspec.convert(document["batches"], list[tuple[str, list[Any], str | None]])
    batches = [RunBatch(run, _events(events), id) for run, events, id in listed]
    if not (fields := msgspec.convert(document["server"], dict[str, Any] | None)):
        return batches, None
    definitions = tuple(e for e in _events(document["definitions"]) if type(e) is Item)
    server = msgspec.convert([*map(fields.get, Server._fields)], Server)
    return batches, server._replace(definitions=definitions)


def _events(rows: list[Any]) -> list[Event]:
    """A newer version's kinds and fields are ignored, as they are in the store."""
    known = ((_KINDS[name], fields) for name, fields in rows if name in _KINDS)
    return [msgspec.convert(fields[: len(kind._fields)], kind) for kind, fields in known]
