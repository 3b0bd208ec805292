"""In a team's store, agents' pins and forgotten runs are for every machine to see.

The user's pins stay files: a hook on another machine could not read them from the store.
"""

from collections.abc import Callable, Collection

from ctxwatch.core.state import Pin, State
from ctxwatch.core.wording import Redact
from ctxwatch.store.database import Database


def is_any_forgotten(db: Database, run_ids: Collection[str]) -> bool:
    query = f"SELECT 1 FROM forgotten WHERE id IN ({', '.join('?' * len(run_ids))})"
    return db.row(query, list(run_ids)) is not None


class SharedState(State):
    """It writes this machine's files too, which are all that its hooks read."""

    def __init__(self, db: Callable[[], Database], redact: Redact) -> None:
        super().__init__()
        self._db = db
        self._redact = redact

    def pins(self, run_id: str) -> list[Pin]:
        rows = self._db().rows("SELECT at, id, text FROM pins WHERE run_id = ?", [run_id])
        return sorted(map(Pin._make, rows))

    def pin(self, run_id: str, text: str) -> Pin:
        pin = super().pin(run_id, text)
        self._db().execute(
            """INSERT INTO pins VALUES (?, ?, ?, ?)
            ON CONFLICT (run_id, id) DO UPDATE SET at = excluded.at""",
            [run_id, pin.id, pin.at, self._redact(text)],
        )
        return pin

    def unpin(self, run_id: str, pin_id: str) -> bool:
        was_pinned = super().unpin(run_id, pin_id)
        self._db().execute("DELETE FROM pins WHERE run_id = ? AND id = ?", [run_id, pin_id])
        return was_pinned

    def clear(self, run_id: str) -> None:
        self._db().execute("DELETE FROM pins WHERE run_id = ?", [run_id])
        super().clear(run_id)

    def forget(self, run_id: str) -> None:
        """The database comes first: if it refuses, the run is not forgotten here either."""
        self._db().execute("INSERT INTO forgotten VALUES (?) ON CONFLICT DO NOTHING", [run_id])
        super().forget(run_id)

    def is_forgotten(self, run_id: str) -> bool:
        return super().is_forgotten(run_id) or is_any_forgotten(self._db(), [run_id])
