"""What requests used, and the rates that price it."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from sys import intern
from typing import Any, NamedTuple

from ctxwatch.core import prices
from ctxwatch.core.events import Json, Request, Round
from ctxwatch.core.filter import Filter
from ctxwatch.store.database import Database, DeniedError, Row
from ctxwatch.store.filters import condition_of

# Every time zone's midnight falls on a multiple of this.
_SLOT_MS = 15 * 60 * 1000
_COLUMNS = ("round_of", "at", *Round._fields)


class Spent(NamedTuple):
    """Rounds that are alike in run, time of day, model and price."""

    at: int
    run: int  # its key
    run_id: str
    project: str | None
    client: str
    user: str
    parent_id: str | None
    has_unfinished_output: bool  # its run has
    requests: int  # an extra round is none
    billed: Round  # their sum, with the context of one of them


def add(db: Database, requests: Iterable[tuple[int, Request]]) -> None:
    """Each comes with the key of its run."""
    latest = {(run, request.id): request for run, request in requests if not request.inherited}
    rows = []
    for (run, request_id), request in latest.items():
        for number, billed in enumerate(request.rounds()):
            ids = (f"{request_id} round {number}", request_id) if number else (request_id, None)
            rows.append((run, *ids, request.at, *billed))
    db.execute_many(
        f"""INSERT INTO requests (run, id, {", ".join(_COLUMNS)})
        VALUES (?, ?{", ?" * len(_COLUMNS)}) ON CONFLICT (run, id) DO UPDATE SET
            {", ".join(f"{column} = excluded.{column}" for column in _COLUMNS)}""",
        rows,
    )


def remove_copies(db: Database, requests: Iterable[tuple[int, Request]]) -> None:
    """Take back the inherited requests that an earlier reader took for their run's own.

    Those readers knew no extra rounds, so each is one row.
    """
    copies = {(run, request.id) for run, request in requests if request.inherited}
    db.execute_many("DELETE FROM requests WHERE run = ? AND id = ?", list(copies))


def clear(db: Database, run: int) -> None:
    db.execute("DELETE FROM requests WHERE run = ?", [run])


def requests_of(db: Database, run: int) -> list[Request]:
    query = f"SELECT id, {', '.join(_COLUMNS)} FROM requests WHERE run = ? ORDER BY at, id"
    requests: list[Request] = []
    extra: dict[str, tuple[Round, ...]] = {}
    for request_id, round_of, at, model, *counts, tier in db.stream(query, [run]):
        if round_of is None:
            request = Request(request_id, at, model and intern(model), *counts)
            requests.append(request._replace(tier=tier) if tier else request)
        else:
            extra[round_of] = (*extra.get(round_of, ()), Round._make((model, *counts, tier)))
    return [e._replace(extra_rounds=extra[e.id]) if e.id in extra else e for e in requests]


def rates(db: Database, models: Iterable[str]) -> dict[str, list[Json]]:
    """Each model's prices, cached in the store since the price table is slow to import."""
    catalogue = f"{prices.table_file()[1]} {prices.LOOKUP_VERSION}"
    rows = db.rows("SELECT model, rates FROM rates WHERE catalogue = ?", [catalogue])
    known = {model: db.decode(cached) for model, cached in rows}
    for model in set(models) - known.keys():
        known[model] = prices.rates_of(model)
        if db.in_transaction:  # where it could clash with another process that adds it
            continue
        with suppress(DeniedError):  # it is only a cache, and a team's user may be a mere reader
            db.execute(
                """INSERT INTO rates (model, catalogue, rates) VALUES (?, ?, ?)
                ON CONFLICT DO NOTHING""",
                [model, catalogue, json.dumps(known[model])],
            )
    return known


def models(db: Database) -> list[str]:
    return [m for (m,) in db.rows("SELECT DISTINCT model FROM requests WHERE model IS NOT NULL")]


def children_of(db: Database, run_ids: Sequence[str]) -> list[Row]:
    """Their subagents, each as its parent's id, and its own id, key and `changed`."""
    return db.rows_among("SELECT parent_id, id, key, changed FROM runs WHERE parent_id IN", run_ids)


def runs_version(db: Database) -> object:
    """Changes when a run is added or deleted."""
    return db.file_generation(), db.row("SELECT COUNT(*), MAX(key) FROM runs")


def spent(
    db: Database, where: Filter, price_steps: Sequence[int], run_keys: Sequence[int] = ()
) -> list[Spent]:
    """Older clients copy replies into a resumed session unmarked. Each counts once.

    An id alone does not make a copy, since a gateway may give the same one to every reply.
    """
    condition, values = condition_of(db, where, "at", "at")
    if run_keys:
        condition += f" AND own.run IN ({', '.join(f'{key:d}' for key in run_keys)})"
    step = " + ".join(f"CAST(context_tokens > {int(s)} AS INTEGER)" for s in price_steps) or "0 + 0"
    counts = Round._fields[2:-1]
    rows: list[Any] = db.rows(
        f"""SELECT MIN(at), own.run, runs.id, project, client, user_name,
            parent_id, has_unfinished_output, COUNT(*) - COUNT(round_of), model,
            MIN(context_tokens), {", ".join(f"SUM({count})" for count in counts)}, tier
        FROM requests AS own JOIN runs ON runs.key = own.run
        WHERE {condition} AND NOT EXISTS (
            SELECT 1 FROM requests AS other
            WHERE other.at = own.at AND other.id = own.id AND other.run < own.run
                AND other.context_tokens = own.context_tokens
                AND other.at >= {where.since or 0:d}) -- or PostgreSQL would go through them all
        GROUP BY own.run, runs.id, at / {_SLOT_MS}, model, tier, project, client, user_name,
            parent_id, has_unfinished_output, {step}""",
        values,
    )
    return [Spent._make([*row[:7], bool(row[7]), row[8], Round(*row[9:])]) for row in rows]
