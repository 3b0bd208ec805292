"""In a team's store, agents' pins and forgotten runs are for every machine to see.

The user's pins stay files: a hook on another machine could not read them from the store.
"""

from collections.abc import Callable, Collection

from ctxwatch.core.state import Pin, PinOwner, State
from ctxwatch.core.viewer import Viewer
from ctxwatch.core.wording import Redact
from ctxwatch.store import runs
from ctxwatch.store.database import Database


def is_any_forgotten(db: Database, run_ids: Collection[str]) -> bool:
    query = f"SELECT 1 FROM forgotten WHERE id IN ({', '.join('?' * len(run_ids))})"
    return db.row(query, list(run_ids)) is not None


def drop_pins(db: Database, run_id: str) -> None:
    db.execute("DELETE FROM pins WHERE run_id = ?", [run_id])


class SharedState(State):
    """It writes this machine's files too, which are all that its hooks read."""

    def __init__(
        self,
        db: Callable[[], Database],
        redact: Redact,
        viewer: Callable[[], Viewer],
        local_user: Callable[[], str],
    ) -> None:
        super().__init__()
        self._viewer, self._local_user = viewer, local_user
        self._db = db
        self._redact = redact

    def pins(self, run_id: str) -> list[Pin]:
        rows = self._db().rows("SELECT at, id, text FROM pins WHERE run_id = ?", [run_id])
        return sorted(map(Pin._make, rows))

    def pin(self, run_id: str, text: str) -> Pin:
        """On another's run it names its author, or the agent would take it for its own."""
        self._check_change(run_id)
        author = self._viewer().user or self._local_user()
        if runs.owner_of(self._db(), run_id) not in (None, author):
            text = f"Pinned by {author}: {text}"
        pin = super().pin(run_id, text)
        self._db().execute(
            """INSERT INTO pins VALUES (?, ?, ?, ?)
            ON CONFLICT (run_id, id) DO UPDATE SET at = excluded.at""",
            [run_id, pin.id, pin.at, self._redact(text)],
        )
        return pin

    def unpin(self, run_id: str, pin_id: str) -> bool:
        self._check_change(run_id)
        was_pinned = super().unpin(run_id, pin_id)
        self._db().execute("DELETE FROM pins WHERE run_id = ? AND id = ?", [run_id, pin_id])
        return was_pinned

    def clear(self, run_id: str) -> None:
        self._check_change(run_id)
        drop_pins(self._db(), run_id)
        super().clear(run_id)

    def forget(self, run_id: str) -> None:
        """The database comes first: if it refuses, the run is not forgotten here either."""
        self._check_change(run_id)
        self._db().execute("INSERT INTO forgotten VALUES (?) ON CONFLICT DO NOTHING", [run_id])
        super().forget(run_id)

    def is_forgotten(self, run_id: str) -> bool:
        return super().is_forgotten(run_id) or is_any_forgotten(self._db(), [run_id])

    def user_pins_of(self, owner: PinOwner) -> list[Pin]:
        return super().user_pins_of(owner) if self._has_user_pins() else []

    def all_user_pins(self) -> list[tuple[Pin, PinOwner]]:
        return super().all_user_pins() if self._has_user_pins() else []

    def add_user_pin(self, owner: PinOwner, text: str) -> Pin:
        self._viewer().check_change(self._local_user(), "this machine's pins")
        return super().add_user_pin(owner, text)

    def _has_user_pins(self) -> bool:
        """On a server, they are those of whoever runs it."""
        return self._viewer().may_change(self._local_user())

    def _check_change(self, run_id: str) -> None:
        if not (db := self._db()).viewer.is_admin:
            db.viewer.check_change(runs.owner_of(db, run_id), run_id)
