"""A run's events, written in order and read back the same.

Each row holds a batch as JSON: `[kind, [fields…]]` for every event, without text. A run is mostly
read whole, so batches are much faster than a row for each event.

A new field of an event goes last, and has a default. Older readers of a shared store ignore the
fields and the kinds of event that they do not know.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from sys import intern
from typing import Any
from zlib import crc32

from ctxwatch.analysis.wordless import without_words
from ctxwatch.core import events as ev
from ctxwatch.core.events import (
    Compaction,
    End,
    Event,
    Facts,
    InnerCall,
    Item,
    Removal,
    Request,
    Rewind,
    Round,
    Unmetered,
)
from ctxwatch.store.database import Database, encode
from ctxwatch.store.runs import StoredRun

_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Item, Request, Facts, Compaction, Removal, Rewind, Unmetered, ev.PlanUsage, End)
}
_KIND = Item._fields.index("kind")
_TOOL = Item._fields.index("tool")
_ACTION = Item._fields.index("action")
_TEXT = Item._fields.index("text")
_INNER_CALLS = Item._fields.index("inner_calls")
_COMPONENTS = {kind: kind for kind in ev.COMPONENTS}
_EXTRA_ROUNDS = Request._fields.index("extra_rounds")


def append(db: Database, additions: Iterable[tuple[StoredRun, Sequence[Event]]]) -> None:
    """Write each run's events after the `stored.events` that it has."""
    db.execute_many(
        "INSERT INTO events VALUES (?, ?, ?)",
        [(stored.key, stored.events, _encoded(events)) for stored, events in additions if events],
    )


def events_of(db: Database, stored: StoredRun) -> Iterator[Event]:
    rows = db.stream("SELECT batch FROM events WHERE run = ? ORDER BY seq", [stored.key])
    return _readable(db, stored, (batch for (batch,) in rows))


def events_after(db: Database, stored: StoredRun, seen: int) -> Iterator[Event] | None:
    """The events after the first `seen`. None if a re-import has invalidated that cursor."""
    return events_after_each(db, [(stored, seen)])[0]


def some_events(db: Database, stored: StoredRun, start: int, most: int) -> list[Event]:
    """From any position, also one within a batch."""
    rows = db.rows(
        """SELECT seq, batch FROM events WHERE run = ? AND seq < ?
            AND seq >= (SELECT MAX(seq) FROM events WHERE run = ? AND seq <= ?) ORDER BY seq""",
        [stored.key, start + most, stored.key, start],
    )
    skipped = start - rows[0][0] if rows else 0
    events = _readable(db, stored, (batch for _, batch in rows))
    return list(islice(events, skipped, skipped + most))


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
        _readable(db, stored, batches[stored.key].values())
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
    return encode(batch)


def _readable(db: Database, stored: StoredRun, batches: Iterable[str]) -> Iterator[Event]:
    events = _decoded(db, batches)
    may_read = db.viewer.may_read(stored.origin.user, stored.project)
    return events if may_read else map(without_words, events)


def _decoded(db: Database, batches: Iterable[str]) -> Iterator[Event]:
    for batch in batches:
        for name, fields in db.decode(batch):
            if (kind := _KINDS.get(name)) is None:
                yield Facts()  # changes nothing, and keeps later events at their positions
                continue
            del fields[len(kind._fields) :]
            if kind is Item:  # by far the most, and only this field is a list
                inner = fields[_INNER_CALLS]
                fields[_INNER_CALLS] = tuple(map(_inner_call, inner)) if inner else ()
                # A replay keeps every item, so they share these strings.
                fields[_KIND] = _COMPONENTS.get(fields[_KIND], ev.UNATTRIBUTED)
                fields[_TOOL], fields[_ACTION] = intern(fields[_TOOL]), intern(fields[_ACTION])
            elif kind is not Request:
                fields = [tuple(each) if type(each) is list else each for each in fields]
            elif len(fields) > _EXTRA_ROUNDS:
                rounds = fields[_EXTRA_ROUNDS]
                fields[_EXTRA_ROUNDS] = tuple(Round(*each[: len(Round._fields)]) for each in rounds)
            yield kind(*fields)


def _inner_call(fields: list[Any]) -> InnerCall:
    return InnerCall(*fields[: len(InnerCall._fields)])
