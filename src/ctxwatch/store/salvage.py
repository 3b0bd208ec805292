"""Copies what can still be read of a damaged SQLite store into a new one.

Transcripts are then read again from their start. But they do not hold everything: not the runs
that programs reported, nor deleted transcripts, nor which alerts were sent and what was pruned.
"""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from ctxwatch.core.wording import plural
from ctxwatch.formats.source import file_of
from ctxwatch.store.damage import is_damage
from ctxwatch.store.database import Database, Row, StoreError

_OF_RUNS = ("events", "requests", "texts", "alerts", "visits", "batch_ids", "span_runs")
_TABLES = ("runs", *_OF_RUNS, "outbox", "budget_sessions")
_JSON_COLUMNS = ("checkpoint", "batch", "details")
_TYPES = {"INTEGER": int, "BIGINT": int, "TEXT": str, "BLOB": bytes}
_PAGE_ROWS = 32
_LAST_ROW = 1 << 34
_SINGLE_STEPS = 1_000  # through a gap, before the steps grow: more than a page has rows


def salvage(old: sqlite3.Connection, new: Database, old_bytes: int) -> str:
    """Keys stay the same. Returns what was saved and what was lost, in words."""
    if shutil.disk_usage(os.path.dirname(new.name)).free < old_bytes:
        raise StoreError(f"the disk is too full for a new one of {old_bytes / 1e6:,.1f} MB")
    with new.writing("salvage"):
        holed = {table for table in _TABLES if not _copy(old, new, table)}
        for table in _OF_RUNS:
            new.execute(f"DELETE FROM {table} WHERE run NOT IN (SELECT key FROM runs)")
        new.execute("DELETE FROM outbox WHERE alert NOT IN (SELECT key FROM alerts)")
        new.execute("UPDATE runs SET reading = lower(hex(randomblob(8)))")
        is_whole = [
            _close_gaps(new, key, events)
            for key, events in new.rows("SELECT key, events FROM runs ORDER BY key")
        ]
        sources = new.rows("SELECT source FROM runs ORDER BY key")
    only_here = [
        whole
        for whole, (source,) in zip(is_whole, sources, strict=True)
        if source is None or not os.path.exists(file_of(os.fsdecode(source)))
    ]
    return _in_words(len(only_here), only_here.count(False), holed)


def _in_words(saved: int, partial: int, holed: set[str]) -> str:
    start = "Transcripts are read again. "
    others = "without a transcript (from MCP, the proxy, the SDK, imports or deleted files)"
    if not saved:
        is_unknown = "runs" in holed
        return start + (f"Any runs {others} are lost." if is_unknown else "No run lacks one.")
    losses = [f"{partial:,} of them in part"] if partial else []
    losses += (
        ["some of their text or usage may be missing"] if holed & {"texts", "requests"} else []
    )
    losses += ["any others are lost"] if "runs" in holed else []
    return start + "; ".join([f"Saved {plural(saved, 'run')} {others}", *losses]) + "."


def _copy(old: sqlite3.Connection, new: Database, table: str) -> bool:
    """Returns whether every row could be read."""
    columns = new.rows(f"PRAGMA table_info({table})")
    names = ", ".join(name for _, name, *_ in columns)
    is_whole = True

    def sound_rows() -> Iterator[Row]:
        nonlocal is_whole
        for row in _rows(old, f"SELECT rowid, {names} FROM {table}"):
            if row and all(map(_fits, row, columns)):
                yield row
            else:
                is_whole = False

    marks = ", ".join("?" * len(columns))
    new.execute_many(f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks})", sound_rows())
    return is_whole


def _rows(old: sqlite3.Connection, select: str) -> Iterator[Row | None]:
    """None marks a gap. Each query starts at the tree's root, so it can land beyond a bad page."""
    start, gap, limit = 0, 0, _PAGE_ROWS
    if _try(old, f"{select} LIMIT 0") is None:  # the header or the schema is gone
        yield None
        return
    while start < _LAST_ROW:
        rows = _try(old, f"{select} WHERE rowid >= ? ORDER BY rowid LIMIT {limit}", start)
        if rows == []:
            return
        if rows and start <= rows[-1][0] < _LAST_ROW:
            yield from (row[1:] for row in rows)
            start, gap, limit = rows[-1][0] + 1, 0, min(2 * limit, _PAGE_ROWS)
        elif limit > 1:
            limit = 1
        else:
            yield None
            step = 1 + gap // _SINGLE_STEPS
            start, gap = start + step, gap + step


def _try(old: sqlite3.Connection, query: str, *values: int) -> list[Row] | None:
    try:
        return old.execute(query, values).fetchall()
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if is_damage(error) or str(error).startswith("no such"):
            return None
        raise


def _fits(value: object, column: Row) -> bool:
    _, name, kind, is_required, *_ = column
    if type(value) is not _TYPES[kind]:
        return value is None and not is_required
    if name not in _JSON_COLUMNS:
        return True
    with suppress(ValueError):
        return type(json.loads(str(value))) in (dict, list)
    return False


def _close_gaps(new: Database, run: int, events: int) -> bool:
    """Number a run's batches anew. Returns whether none was missing. Its gauge stays as it was."""
    query = "SELECT seq, json_array_length(batch) FROM events WHERE run = ? ORDER BY seq"
    total = 0
    for seq, length in new.rows(query, [run]):
        if seq < total:
            new.execute("DELETE FROM events WHERE run = ? AND seq = ?", [run, seq])
            continue
        if seq > total:
            new.execute("UPDATE events SET seq = ? WHERE run = ? AND seq = ?", [total, run, seq])
        total += length
    new.execute("UPDATE runs SET events = ? WHERE key = ?", [total, run])
    return total == events
