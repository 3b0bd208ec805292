"""A run's events, written in order and read back the same.

Each row holds a batch as JSON: `[kind, [fields…]]` for every event, without text. A run is mostly
read whole, and a row for each event made the first sync half as slow again. So a new field
of an event goes last, and has a default.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from zlib import crc32

from ctxwatch.events import Compaction, End, Event, Facts, InnerCall, Item, Removal, Request, Rewind
from ctxwatch.store import columns
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Item, Request, Facts, Compaction, Removal, Rewind, End)
}
_TEXT = Item._fields.index("text")
_INNER_CALLS = Item._fields.index("inner_calls")


def append(db: Database, additions: Iterable[tuple[StoredRun, Sequence[Event]]]) -> None:
    """Write each run's events after the `stored.events` that it has."""
    db.execute_many(
        "INSERT INTO events VALUES (?, ?, ?)",
        [(stored.key, stored.events, _encoded(events)) for stored, events in additions if events],
    )


def events_of(db: Database, stored: StoredRun) -> Iterator[Event]:
    rows = db.stream("SELECT batch FROM events WHERE run = ? ORDER BY seq", [stored.key])
    return _decoded(db, (batch for (batch,) in rows))


def events_after(db: Database, stored: StoredRun, seen: int) -> Iterator[Event] | None:
    """The events after the first `seen`. None if the run has been read anew in other batches."""
    return events_after_each(db, [(stored, seen)])[0]


def events_after_each(
    db: Database, places: Sequence[tuple[StoredRun, int]]
) -> list[Iterator[Event] | None]:
    """As `events_after`, for up to a few hundred runs in one query."""
    if not places:
        return []
    wanted = ", ".join(f"({stored.key}, {seen:d})" for stored, seen in places)
    batches: dict[int, dict[int, str]] = {stored.key: {} for stored, _ in places}
    for run, seq, batch in db.rows(
        f"""WITH wanted (run, seen) AS (VALUES {wanted})
        SELECT events.run, seq, batch FROM wanted
        JOIN events ON events.run = wanted.run AND seq >= seen ORDER BY seq"""
    ):
        batches[run][seq] = batch
    return [
        _decoded(db, batches[stored.key].values())
        if next(iter(batches[stored.key]), stored.events) == seen
        else None
        for stored, seen in places
    ]


def checksum(db: Database, stored: StoredRun, seen: int) -> int:
    """Of the first `seen` events. It tells whether a transcript was rewritten."""
    query, total = "SELECT batch FROM events WHERE run = ? AND seq < ? ORDER BY seq", 0
    for (batch,) in db.stream(query, [stored.key, seen]):
        total = crc32(batch.encode(), total)
    return total


def _encoded(events: Sequence[Event]) -> str:
    batch = [
        ("Item", (*event[:_TEXT], None, *event[_TEXT + 1 :]))
        if type(event) is Item and event.text is not None
        else (type(event).__name__, event)
        for event in events
    ]
    return columns.encode(batch)


def _decoded(db: Database, batches: Iterable[str]) -> Iterator[Event]:
    for batch in batches:
        for kind, fields in db.decode(batch):
            if kind == "Item":  # by far the most, and only this field is a list
                fields[_INNER_CALLS] = _tuple(fields[_INNER_CALLS]) if fields[_INNER_CALLS] else ()
            elif kind != "Request":
                fields = [_tuple(each) if type(each) is list else each for each in fields]
            yield _KINDS[kind](*fields)


def _tuple(values: list[Any]) -> tuple[Any, ...]:
    return tuple(InnerCall(*each) if type(each) is list else each for each in values)
