"""The text of items, as their transcripts have it."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from ctxwatch.core.events import LABELLED, TOOL_INPUTS, Item
from ctxwatch.core.filter import Filter
from ctxwatch.store import spans
from ctxwatch.store.database import Database
from ctxwatch.store.filters import condition_of
from ctxwatch.store.runs import StoredRun

PART_CHARS = 500_000
_PAGE = 100
_ITEMS_AT_ONCE = 500
_SELECT = "SELECT key, handle, run, part, kind, at, tool, call_id, body FROM texts"


class Text(NamedTuple):
    """One part of an item's text."""

    key: int
    handle: str
    run: int
    part: int
    kind: str
    at: int
    tool: str
    call_id: str
    body: str


def add(db: Database, items: Iterable[tuple[StoredRun, Item]]) -> None:
    kept = {
        (item.handle, stored.key): (stored, item)
        for stored, item in items
        if item.text and item.at >= stored.text_pruned_before
    }
    # A rewritten transcript may hold another text under the same handle.
    outdated = []
    for place in _first_keys(db, list(kept)):
        stored, item = kept[place]
        if text_of(db, stored, item.handle) == item.text:
            del kept[place]
        else:
            outdated.append(place)

    def parts() -> Iterator[tuple[str, int, int, str, int, str, str, str]]:
        for stored, item in kept.values():
            text = item.text or ""
            for part, start in enumerate(range(0, len(text), PART_CHARS)):
                about = (item.kind, item.at, item.tool, item.call_id)
                yield item.handle, stored.key, part, *about, text[start : start + PART_CHARS]

    db.execute_many("DELETE FROM texts WHERE handle = ? AND run = ?", outdated)
    db.execute_many(
        """INSERT INTO texts (handle, run, part, kind, at, tool, call_id, body)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        parts(),
    )


def clear(db: Database, stored: StoredRun) -> None:
    db.execute("DELETE FROM texts WHERE run = ?", [stored.key])


def remove(db: Database, stored: StoredRun, handles: Iterable[str]) -> None:
    rows = [(handle, stored.key) for handle in handles]
    db.execute_many("DELETE FROM texts WHERE handle = ? AND run = ?", rows)


def places(db: Database, stored: StoredRun, handles: Sequence[str]) -> dict[str, int]:
    """For each of these items that has text, a number that grows in the order of storing."""
    found = _first_keys(db, [(handle, stored.key) for handle in handles])
    return {handle: key for (handle, _), key in found.items()}


def _first_keys(db: Database, items: Sequence[tuple[str, int]]) -> dict[tuple[str, int], int]:
    """By handle and run."""
    found: dict[tuple[str, int], int] = {}
    for start in range(0, len(items), _ITEMS_AT_ONCE):
        some = items[start : start + _ITEMS_AT_ONCE]
        wanted = ", ".join(f"(?, {run:d})" for _, run in some)
        rows = db.rows(
            f"""WITH wanted (handle, run) AS (VALUES {wanted})
            SELECT texts.handle, texts.run, key FROM wanted CROSS JOIN texts
            WHERE texts.handle = wanted.handle AND texts.run = wanted.run AND part = 0""",
            [handle for handle, _ in some],
        )
        found |= {(handle, run): key for handle, run, key in rows}
    return found


def by_key(db: Database, keys: Sequence[int]) -> dict[int, Text]:
    return {row[0]: Text._make(row) for row in db.rows_among(f"{_SELECT} WHERE key IN", keys)}


def after(db: Database, run: int, key: int = 0) -> Iterator[Text]:
    """A run's texts in the order in which they were stored."""
    while rows := db.rows(
        f"{_SELECT} WHERE run = ? AND key > ? ORDER BY key LIMIT {_PAGE}", [run, key]
    ):
        yield from map(Text._make, rows)
        if len(rows) < _PAGE:
            return
        key = rows[-1][0]


def with_handle(db: Database, start: str, limit: int) -> list[Text]:
    """The first part of each item whose handle starts so."""
    # SQLite's index begins with the run, so the query names them all.
    query = f"""{_SELECT} WHERE run IN (SELECT key FROM runs) AND handle >= ? AND handle < ?
        AND part = 0 ORDER BY key LIMIT ?"""
    return list(map(Text._make, db.rows(query, [start, start + "g", limit])))


def stored_item(db: Database, stored: StoredRun, handle: str) -> Item | None:
    """As `item_of`, by a whole handle."""
    row = db.row(f"{_SELECT} WHERE handle = ? AND run = ? AND part = 0", [handle, stored.key])
    return item_of(db, stored, Text._make(row)) if row else None


def last_keys(db: Database, run: int | None, where: Filter) -> dict[int, int]:
    """The newest text of one run, or else of each that fits, the latest active run first."""
    condition, values = condition_of(db, where) if run is None else ("key = ?", [run])
    rows = db.rows(
        f"""SELECT key, (SELECT MAX(key) FROM texts WHERE run = runs.key) FROM runs
        WHERE {condition} ORDER BY updated_at DESC""",
        values,
    )
    return {key: last for key, last in rows if last}


def has_recent_call(db: Database, stored: StoredRun, call_id: str) -> bool:
    query = f"SELECT call_id FROM texts WHERE run = ? ORDER BY key DESC LIMIT {_PAGE}"
    return (call_id,) in db.rows(query, [stored.key])


def call_of(db: Database, result: Text) -> Text | None:
    """The first part of the call that a result answers."""
    row = db.row(
        f"""{_SELECT} WHERE run = ? AND key < ? AND call_id = ? AND kind = ? AND part = 0
        ORDER BY key DESC LIMIT 1""",
        [result.run, result.key, result.call_id, TOOL_INPUTS],
    )
    return Text._make(row) if row else None


def text_of(db: Database, stored: StoredRun, handle: str, most_parts: int = 1 << 30) -> str | None:
    rows = db.rows(
        "SELECT body FROM texts WHERE handle = ? AND run = ? AND part < ? ORDER BY part",
        [handle, stored.key, most_parts],
    )
    return "".join(body for (body,) in rows) if rows else None


def item_of(db: Database, stored: StoredRun, first: Text) -> Item:
    """The whole text that begins with this part, with what `add` keeps beside it."""
    whole = first.body if len(first.body) < PART_CHARS else text_of(db, stored, first.handle)
    item = Item(first.handle, "", first.at, first.kind, 0, whole)
    return item._replace(tool=first.tool, call_id=first.call_id)


def count_before(db: Database, at: int) -> int:
    return int(db.value("SELECT COUNT(*) FROM texts WHERE at < ? AND part = 0", [at]))


def runs_with_text(db: Database, since: int, before: int) -> set[str]:
    query = "SELECT id FROM runs WHERE key IN (SELECT run FROM texts WHERE at >= ? AND at < ?)"
    return {run_id for (run_id,) in db.rows(query, [since, before])}


def prune(db: Database, before: int, only: Container[str] | None = None) -> None:
    """Drop older text, of all runs or `only` these, and keep it from being read in again."""
    if only is None:
        spans.drop_held_text(db)
    found = [row for row in db.rows("SELECT key, id FROM runs") if only is None or row[1] in only]
    for start in range(0, len(found), _PAGE):
        keys, run_ids = zip(*found[start : start + _PAGE], strict=True)
        listed = ", ".join(map(str, keys))
        with db.writing(*run_ids):  # the recorders' locks, or the two could deadlock on rows
            db.execute(f"DELETE FROM texts WHERE run IN ({listed}) AND at < ?", [before])
            db.execute(
                f"""UPDATE runs SET title = NULL, title_rank = 0
                WHERE key IN ({listed}) AND titled_at < ? AND title_rank <> {LABELLED}""",
                [before],
            )
            db.execute(
                f"""UPDATE runs SET text_pruned_before = ?
                WHERE key IN ({listed}) AND text_pruned_before < ?""",
                [before] * 2,
            )
