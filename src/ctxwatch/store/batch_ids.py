"""The ids of the batches stored lately, by which a repeated batch is recognised."""

from collections.abc import Iterable, Sequence

from ctxwatch.store.database import Database

KEPT_DAYS = 7


def known(db: Database, batch_ids: Iterable[str]) -> set[tuple[str, str]]:
    """Those that are stored, as pairs of a run's id and a batch's."""
    query = "SELECT runs.id, batch FROM batch_ids JOIN runs ON runs.key = run WHERE batch IN"
    return {(run_id, batch_id) for run_id, batch_id in db.rows_among(query, [*batch_ids])}


def add(db: Database, pairs: Sequence[tuple[str, str]], at: int) -> None:
    """Also deletes expired ids. One of an unknown run is left out, since nothing was stored."""
    if not pairs:
        return
    db.execute_many(
        "INSERT INTO batch_ids (run, batch, at) SELECT key, ?, ? FROM runs WHERE id = ?",
        [(batch_id, at, run_id) for run_id, batch_id in pairs],
    )
    # Waiting for the rows that another writer is deleting could deadlock.
    skipping = " FOR UPDATE SKIP LOCKED" if db.is_shared else ""
    db.execute(
        f"""DELETE FROM batch_ids
        WHERE (batch, run) IN (SELECT batch, run FROM batch_ids WHERE at < ?{skipping})""",
        [at - KEPT_DAYS * 86_400_000],
    )
