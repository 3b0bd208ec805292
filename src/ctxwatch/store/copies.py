"""The cursors of `share`: how much of a run the local store has, and how much a team's has."""

from collections.abc import Iterable
from typing import NamedTuple

from ctxwatch.store.database import Database

_COPIES = "SELECT id, copies.reading, events, last_text FROM copies JOIN runs ON runs.key = run"


class Extent(NamedTuple):
    generation: str
    events: int
    last_text: int  # its key in the store that the run comes from


def originals(db: Database, project: str, since: int) -> dict[str, Extent]:
    """By id, the runs of a project that have been active since some time, the oldest first.

    A run counts for the folder that it began in, so that renaming one never shares anything.
    """
    rows = db.rows(
        """SELECT id, reading, events, (SELECT MAX(key) FROM texts WHERE run = runs.key) FROM runs
        WHERE ? IN (COALESCE(moved_from, project), worktree) AND updated_at >= ? ORDER BY key""",
        [project, since],
    )
    return {
        run_id: Extent(generation, events, last or 0) for run_id, generation, events, last in rows
    }


def of_project(db: Database, project: str, folder: str, user: str) -> dict[str, Extent]:
    """Also those that were sent from this folder while it had another remote."""
    query = f"{_COPIES} WHERE (project = ? OR folder = ?) AND user_name = ?"
    return {run_id: Extent(*rest) for run_id, *rest in db.rows(query, [project, folder, user])}


def extents(db: Database, run_ids: Iterable[str]) -> dict[str, Extent]:
    rows = db.rows_among(f"{_COPIES} WHERE id IN", [*run_ids])
    return {run_id: Extent(*rest) for run_id, *rest in rows}


def note(db: Database, cursors: Iterable[tuple[str, str, int]]) -> None:
    """Each is a run's id, its generation and its last text."""
    db.execute_many(
        """INSERT INTO copies VALUES ((SELECT key FROM runs WHERE id = ?), ?, ?)
        ON CONFLICT (run) DO UPDATE SET reading = excluded.reading,
            last_text = excluded.last_text""",
        cursors,
    )


def check_rights(db: Database) -> None:
    """Fail now if the role may not write, rather than later in a background thread."""
    db.execute("INSERT INTO copies SELECT * FROM copies WHERE 1 = 0")
