"""What requests used, and the rates that price it."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ctxwatch.core import prices
from ctxwatch.core.events import Json, Request
from ctxwatch.core.filter import Filter
from ctxwatch.store.database import Database, DeniedError
from ctxwatch.store.runs import condition_of

# Every time zone's midnight falls on a multiple of this.
_SLOT_MS = 15 * 60 * 1000
_COLUMNS = Request._fields[: Request._fields.index("late_items")]


class Spent(NamedTuple):
    """Requests that are alike in time of day, model, project and price."""

    at: int
    model: str | None
    project: str | None
    client: str
    prompt_tokens: int  # of one of them
    requests: int
    counts: dict[str, int]


def add(db: Database, requests: Iterable[tuple[int, Request]]) -> None:
    """Each comes with the key of its run."""
    latest = {(run, request.id): request for run, request in requests if not request.inherited}
    db.execute_many(
        f"""INSERT INTO requests (run, {", ".join(_COLUMNS)}) VALUES (?{", ?" * len(_COLUMNS)})
        ON CONFLICT (run, id) DO UPDATE SET
            {", ".join(f"{column} = excluded.{column}" for column in _COLUMNS[1:])}""",
        [(run, *request[: len(_COLUMNS)]) for (run, _), request in latest.items()],
    )


def requests_of(db: Database, run: int) -> list[Request]:
    rows = db.rows(f"SELECT {', '.join(_COLUMNS)} FROM requests WHERE run = ?", [run])
    return [Request(*row) for row in rows]


def rates(db: Database, models: Iterable[str]) -> dict[str, list[Json]]:
    """Each model's prices, cached in the store since the price table is slow to import."""
    catalogue = str(prices.table_file()[1])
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


def spent(db: Database, where: Filter, price_steps: Sequence[int]) -> list[Spent]:
    """Older clients copy replies into a resumed session unmarked. Each counts once."""
    condition, values = condition_of(db, where, "at", "at")
    step = " + ".join(f"CAST(context_tokens > {int(s)} AS INTEGER)" for s in price_steps) or "0 + 0"
    rows: list[Any] = db.rows(
        f"""SELECT MIN(at), model, project, client, MIN(context_tokens), COUNT(*),
            {", ".join(f"SUM({count})" for count in prices.PRICED_COUNTS)}
        FROM requests AS own JOIN runs ON runs.key = own.run
        WHERE {condition} AND NOT EXISTS (
            SELECT 1 FROM requests AS other
            WHERE other.at = own.at AND other.id = own.id AND other.run < own.run
                AND other.at >= {where.since or 0:d}) -- or PostgreSQL would go through them all
        GROUP BY at / {_SLOT_MS}, model, project, client, {step}""",
        values,
    )
    counts = (dict(zip(prices.PRICED_COUNTS, row[6:], strict=True)) for row in rows)
    return [Spent._make([*row[:6], summed]) for row, summed in zip(rows, counts, strict=True)]
