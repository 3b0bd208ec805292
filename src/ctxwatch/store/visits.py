"""The folders that a run has worked in, by which a share tells another project's text."""

from collections.abc import Iterable

from ctxwatch.store.database import Database


def add(db: Database, visits: Iterable[tuple[int, int, str]]) -> None:
    """Each is a run's key, the time of arriving, and the folder."""
    db.execute_many(
        "INSERT INTO visits VALUES (?, ?, ?) ON CONFLICT DO NOTHING", dict.fromkeys(visits)
    )


def of_run(db: Database, run: int) -> list[tuple[int, str]]:
    rows = db.rows("SELECT at, folder FROM visits WHERE run = ? ORDER BY at", [run])
    return [(at, folder) for at, folder in rows]
