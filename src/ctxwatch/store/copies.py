"""The cursors of `share`: how much of a run the local store has, and how much a team's has."""

from typing import NamedTuple

from ctxwatch.store.database import Database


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


def of_project(db: Database, project: str, user: str) -> dict[str, Extent]:
    rows = db.rows(
        """SELECT id, copies.reading, events, last_text FROM copies JOIN runs ON runs.key = run
        WHERE project = ? AND user_name = ?""",
        [project, user],
    )
    return {run_id: Extent(*rest) for run_id, *rest in rows}


def extent_of(db: Database, run_id: str) -> Extent | None:
    row = db.row(
        """SELECT copies.reading, events, last_text FROM copies JOIN runs ON runs.key = run
        WHERE id = ?""",
        [run_id],
    )
    return Extent(*row) if row else None


def note(db: Database, run_id: str, generation: str, last_text: int) -> None:
    db.execute(
        """INSERT INTO copies SELECT key, ?, ? FROM runs WHERE id = ?
        ON CONFLICT (run) DO UPDATE SET reading = excluded.reading,
            last_text = excluded.last_text""",
        [generation, last_text, run_id],
    )


def check_rights(db: Database) -> None:
    """Fail now if the role may not write, rather than later in a background thread."""
    db.execute("INSERT INTO copies SELECT * FROM copies WHERE 1 = 0")
