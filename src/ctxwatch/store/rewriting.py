"""Changes the words that the store already holds of a run, wherever they are."""

from typing import Any

from ctxwatch.core.events import InnerCall, Item
from ctxwatch.core.wording import Redact
from ctxwatch.store import texts
from ctxwatch.store.database import Database, encode
from ctxwatch.store.runs import StoredRun

_LABEL, _INNER_CALLS = Item._fields.index("label"), Item._fields.index("inner_calls")
_INNER_LABEL = InnerCall._fields.index("label")


def rewrite_words(db: Database, stored: StoredRun, change: Redact) -> bool:
    """Returns whether anything changed. The caller holds the run's lock."""

    def in_batch(batch: list[Any]) -> list[Any]:
        # As plain lists, so that the fields and kinds of a newer ctxwatch stay.
        for fields in (fields for kind, fields in batch if kind == "Item"):
            fields[_LABEL] = change(fields[_LABEL])
            for call in fields[_INNER_CALLS]:
                call[_INNER_LABEL] = change(call[_INNER_LABEL])
        return batch

    def in_strings(value: Any) -> Any:
        if type(value) is dict:
            return {key: in_strings(each) for key, each in value.items()}
        if type(value) is list:
            return list(map(in_strings, value))
        return change(value) if type(value) is str else value

    def in_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
        return checkpoint | {"loops": in_strings(checkpoint["loops"])} if checkpoint else {}

    def rewrite(table: str, key: str, column: str, where: str, owner: Any, how: Any = None) -> bool:
        rows = db.rows(f"SELECT {key}, {column} FROM {table} WHERE {where} = ?", [owner])
        changed = []
        for row_key, old in rows:
            new = old and (encode(how(db.decode(old))) if how else change(old))
            if new != (encode(db.decode(old)) if how else old):
                changed.append((new, owner, row_key))
        update = f"UPDATE {table} SET {column} = ? WHERE {where} = ? AND {key} = ?"
        db.execute_many(update, changed)
        return bool(changed)

    key = stored.key
    has_changed = [
        _rewrite_texts(db, stored, change),
        rewrite("events", "seq", "batch", "run", key, in_batch),
        rewrite("alerts", "key", "details", "run", key, in_strings),
        rewrite("runs", "key", "checkpoint", "key", key, in_checkpoint),
        *(rewrite("runs", "key", column, "key", key) for column in ("label", "title", "branch")),
        rewrite("pins", "id", "text", "run_id", stored.run.id),
    ]
    if any(has_changed):
        db.execute("DELETE FROM charges WHERE run = ?", [key])  # a cache, which names commands
        db.mark_changed(key)
    return any(has_changed)


def _rewrite_texts(db: Database, stored: StoredRun, change: Redact) -> bool:
    has_changed = False
    for first in texts.after(db, stored.key):
        item = texts.item_of(db, stored, first) if first.part == 0 else None
        if item and item.text and (text := change(item.text)) != item.text:
            texts.add(db, [(stored, item._replace(text=text))])
            has_changed = True
    return has_changed
