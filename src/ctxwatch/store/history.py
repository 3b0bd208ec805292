"""A run's events, written in order and read back the same."""

import heapq
import json
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from ctxwatch.events import Compaction, Event, Facts, InnerCall, Item, Removal, Request, Rewind
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_MARKS: dict[str, Any] = {kind.__name__: kind for kind in (Facts, Compaction, Removal, Rewind)}
_REQUEST_COLUMNS = Request._fields
_ITEM_COLUMNS = tuple(field for field in Item._fields if field != "text")
_TEXT = Item._fields.index("text")
_INNER_CALLS = Item._fields.index("inner_calls")


def _upsert(table: str, columns: Sequence[str]) -> str:
    """A row that comes again in the same epoch keeps its place and takes the new values."""
    key, *others = columns
    return f"""INSERT INTO {table} (run, epoch, seq, {", ".join(columns)})
        VALUES ({", ".join("?" * (len(columns) + 3))})
        ON CONFLICT (run, {key}) DO UPDATE SET epoch = excluded.epoch,
            seq = CASE WHEN {table}.epoch = excluded.epoch THEN {table}.seq ELSE excluded.seq END,
            {", ".join(f"{column} = excluded.{column}" for column in others)}"""


_UPSERT_REQUEST = _upsert("requests", _REQUEST_COLUMNS)
_UPSERT_ITEM = _upsert("items", _ITEM_COLUMNS)


def append(db: Database, stored: StoredRun, events: Sequence[Event]) -> None:
    """Write events after the `stored.events` that the run has."""
    key, epoch = stored.key, stored.epoch
    requests, items, marks = [], [], []
    for seq, event in enumerate(events, stored.events):
        if type(event) is Item:
            inner = json.dumps(event.inner_calls) if event.inner_calls else None
            items.append(
                (
                    *(key, epoch, seq),
                    *event[:_TEXT],
                    *event[_TEXT + 1 : _INNER_CALLS - 1],
                    *(int(event.failed), inner, int(event.inherited), int(event.unsized)),
                )
            )
        elif type(event) is Request:
            flags = (int(event.inherited), event.unsent_output_tokens)
            requests.append((key, epoch, seq, *event[:-2], *flags))
        else:
            marks.append((key, seq, type(event).__name__, json.dumps(event._asdict())))
    db.execute_many(_UPSERT_REQUEST, requests)
    db.execute_many(_UPSERT_ITEM, items)
    db.execute_many("INSERT INTO marks VALUES (?, ?, ?, ?)", marks)


def events_of(db: Database, stored: StoredRun) -> Iterator[Event]:
    """A run's events, without text."""
    streams = (_requests(db, stored), _items(db, stored), _marks(db, stored))
    return (event for _, event in heapq.merge(*streams, key=itemgetter(0)))


def own_requests(db: Database, stored: StoredRun) -> list[Request]:
    return [request for _, request in _requests(db, stored) if not request.inherited]


def _requests(db: Database, stored: StoredRun) -> Iterator[tuple[int, Request]]:
    for seq, *fields in _rows(db, "requests", _REQUEST_COLUMNS, stored):
        fields[-2] = bool(fields[-2])
        yield seq, Request(*fields)


def _items(db: Database, stored: StoredRun) -> Iterator[tuple[int, Event]]:
    for seq, *fields in _rows(db, "items", _ITEM_COLUMNS, stored):
        yield seq, _item(fields)


def _item(fields: list[Any]) -> Item:
    failed, inner, inherited, unsized = fields[-4:]
    calls = tuple(InnerCall(*call) for call in json.loads(inner)) if inner else ()
    fields[-4:] = bool(failed), calls, bool(inherited), bool(unsized)
    fields.insert(_TEXT, None)
    return Item(*fields)


def _marks(db: Database, stored: StoredRun) -> Iterator[tuple[int, Event]]:
    query = "SELECT seq, kind, fields FROM marks WHERE run = ? ORDER BY seq"
    for seq, kind, text in db.stream(query, [stored.key]):
        fields = {k: tuple(v) if type(v) is list else v for k, v in json.loads(text).items()}
        yield seq, _MARKS[kind](**fields)


def _rows(db: Database, table: str, columns: Sequence[str], stored: StoredRun) -> Iterator[Any]:
    query = (
        f"SELECT seq, {', '.join(columns)} FROM {table} WHERE run = ? AND epoch = ? ORDER BY seq"
    )
    return db.stream(query, [stored.key, stored.epoch])


def item_of(db: Database, stored: StoredRun, handle: str) -> Item | None:
    query = f"SELECT {', '.join(_ITEM_COLUMNS)} FROM items WHERE run = ? AND handle = ?"
    row = db.row(query, [stored.key, handle])
    return _item(list(row)) if row else None
