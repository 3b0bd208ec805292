"""How much of a run one store has, and how much of that a team's store has been given."""

from typing import NamedTuple

from ctxwatch.store.database import Database


class Extent(NamedTuple):
    reading: str
    events: int
    last_text: int  # its key in the store that the run comes from


def originals(db: Database, project: str, since: int) -> dict[str, Extent]:
    """By id, the runs of a project that have been active since some time, the oldest first."""
    rows = db.rows(
        """SELECT id, reading, events, (SELECT MAX(key) FROM texts WHERE run = runs.key) FROM runs
        WHERE project = ? AND updated_at >= ? ORDER BY key""",
        [project, since],
    )
    return {run_id: Extent(reading, events, last or 0) for run_id, reading, events, last in rows}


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


def note(db: Database, run_id: str, reading: str, last_text: int) -> None:
    db.execute(
        """INSERT INTO copies SELECT key, ?, ? FROM runs WHERE id = ?
        ON CONFLICT (run) DO UPDATE SET reading = excluded.reading,
            last_text = excluded.last_text""",
        [reading, last_text, run_id],
    )


def check_rights(db: Database) -> None:
    """Raises now what the first copy would, in the background."""
    db.execute("INSERT INTO copies SELECT * FROM copies WHERE 1 = 0")
