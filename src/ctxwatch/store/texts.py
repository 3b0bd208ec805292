"""The text of items, as their transcripts have it."""

from collections.abc import Iterable, Iterator

from ctxwatch.events import Item
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

PART_CHARS = 500_000


def add(db: Database, stored: StoredRun, items: Iterable[Item]) -> None:
    kept = [item for item in items if item.text and item.at >= stored.text_pruned_before]
    if not kept:
        return

    def parts() -> Iterator[tuple[str, int, int, str, int, str]]:
        for item in kept:
            text = item.text or ""
            for part, start in enumerate(range(0, len(text), PART_CHARS)):
                body = text[start : start + PART_CHARS]
                yield item.handle, stored.key, part, item.kind, item.at, body

    # A rewritten transcript may hold another, shorter text under the same handle.
    if db.row("SELECT 1 FROM texts WHERE run = ? AND part > 0 LIMIT 1", [stored.key]):
        db.execute_many(
            "DELETE FROM texts WHERE handle = ? AND run = ? AND part > 0",
            ((item.handle, stored.key) for item in kept),
        )
    db.execute_many(
        """INSERT INTO texts (handle, run, part, kind, at, body) VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (handle, run, part) DO UPDATE SET kind = excluded.kind, body = excluded.body
        WHERE texts.body <> excluded.body""",
        parts(),
    )


def text_of(db: Database, stored: StoredRun, handle: str, most_parts: int = 1 << 30) -> str | None:
    rows = db.rows(
        "SELECT body FROM texts WHERE handle = ? AND run = ? AND part < ? ORDER BY part",
        [handle, stored.key, most_parts],
    )
    return "".join(body for (body,) in rows) if rows else None


def count_before(db: Database, at: int) -> int:
    return int(db.value("SELECT COUNT(*) FROM texts WHERE at < ? AND part = 0", [at]))


def prune(db: Database, before: int) -> None:
    """Drop older text, and keep it from coming back when a transcript is read again."""
    db.execute("DELETE FROM texts WHERE at < ?", [before])
    db.execute("UPDATE runs SET text_pruned_before = ? WHERE text_pruned_before < ?", [before] * 2)
