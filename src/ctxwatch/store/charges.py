"""Each run's charges (see analysis/charges.py), kept so that a review need not replay the run.

It is a cache: a row counts only while its stamp matches, and any may be deleted.
"""

from collections.abc import Sequence
from typing import Any

from ctxwatch.store.database import Database, encode


def stamps(db: Database) -> dict[int, str]:
    return dict(db.rows("SELECT run, stamp FROM charges"))


def saved(db: Database, runs: Sequence[int]) -> dict[int, tuple[str, Any]]:
    rows = db.rows_among("SELECT run, stamp, body FROM charges WHERE run IN", runs)
    return {run: (stamp, db.decode(body)) for run, stamp, body in rows}


def save(db: Database, rows: Sequence[tuple[str, str, Any]]) -> None:
    """Each is a run's id, a stamp and a body. A run that was forgotten meanwhile is left out."""
    with db.writing(*(run_id for run_id, _, _ in rows)):
        db.execute_many(
            """INSERT INTO charges (run, stamp, body) SELECT key, ?, ? FROM runs WHERE id = ?
            ON CONFLICT (run) DO UPDATE SET stamp = excluded.stamp, body = excluded.body""",
            [(stamp, encode(body), run_id) for run_id, stamp, body in rows],
        )


def runs_that_looped(db: Database) -> set[int]:
    return {run for (run,) in db.rows("SELECT DISTINCT run FROM alerts WHERE kind = 'loop'")}


def copied_requests(db: Database) -> dict[int, set[str]]:
    """By run, the ids of the requests that `spending.spent` counts under an earlier run."""
    copies: dict[int, set[str]] = {}
    for run, request_id in db.rows(
        """SELECT own.run, own.id FROM requests AS own JOIN requests AS other
            ON other.at = own.at AND other.id = own.id AND other.run < own.run
                AND other.context_tokens = own.context_tokens"""
    ):
        copies.setdefault(run, set()).add(request_id)
    return copies
