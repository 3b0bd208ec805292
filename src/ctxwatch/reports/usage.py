"""Tokens and cost, by day, model or project."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import NamedTuple

from ctxwatch.clients import client_named
from ctxwatch.core import prices
from ctxwatch.core.events import Json, Request, Round
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import spending
from ctxwatch.store.database import Database

TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_creation_tokens", "cache_read_tokens")
_NEVER_PRICED = (
    "fees for web searches and other tools that the provider runs",
    "regional surcharges that a model's name does not show",
)


class Priced(NamedTuple):
    spent: spending.Spent
    cost: prices.Cost | None  # where the model has a price
    lacks_tier: bool  # it is priced at the standard tier, since its own has no price


class Total:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._picodollars = 0  # whole, so that the sum is the same in any order
        self._unpriced: set[str] = set()
        self._requests = 0

    def add(self, model: str, requests: int, billed: Round, cost: prices.Cost | None) -> None:
        self._counts.update({name: getattr(billed, name) for name in TOKEN_COUNTS})
        self._requests += requests
        if cost is None:
            self._unpriced.add(model)
        else:
            self._picodollars += round(cost.total * 1e12)

    def as_json(self) -> Json:
        counts = {name: self._counts[name] for name in TOKEN_COUNTS}
        return {
            **counts,
            "total_tokens": sum(counts.values()),
            "requests": self._requests,
            "cost_usd": round(self._picodollars / 1e12, 6),
            "unpriced_models": sorted(self._unpriced),  # their tokens count, and their cost not
        }


def filter_of(
    project: str | None,
    client: str | None,
    since: date | None,
    until: date | None,
    user: str | None = None,
    host: str | None = None,
) -> Filter:
    """Both days count in full, in local time."""
    start = None if since is None else _midnight(since)
    end = None if until is None else _midnight(min(until, date(3000, 1, 1)) + timedelta(days=1))
    return Filter(project, client, start, end, user, host)


def _midnight(day: date) -> int:
    within_reach = min(max(day, date(1971, 1, 1)), date(3000, 1, 1))  # of every system's clock
    return int(datetime.combine(within_reach, time()).timestamp() * 1000)


def usage(workspace: Workspace, by: str, where: Filter) -> Json:
    return summed(workspace, by, priced(workspace.db, where))


def priced(db: Database, where: Filter) -> list[Priced]:
    rates = spending.rates(db, [])
    while True:
        steps = {start for each in rates.values() for start in prices.step_starts(each)}
        found = spending.spent(db, where, sorted(steps))
        if not (unlisted := {each.billed.model or "" for each in found} - {"", *rates}):
            break
        rates |= spending.rates(db, unlisted)  # they may bring price steps of their own
    terms = ((each.billed, each.at, rates.get(each.billed.model or "", [])) for each in found)
    return [
        Priced(spent, prices.cost_of_round(*each), prices.lacks_tier(*each))
        for spent, each in zip(found, terms, strict=True)
    ]


def summed(workspace: Workspace, by: str, spendings: Iterable[Priced]) -> Json:
    rows: dict[str, Total] = {}
    clients, tiers = set[str](), set[str]()
    totals, show, redact = Total(), cache(workspace.show), cache(workspace.redact)
    for spent, cost, lacks_tier in spendings:
        model = show(spent.billed.model or "unknown")
        day = datetime.fromtimestamp(spent.at / 1000).date().isoformat()  # noqa: DTZ006
        project = redact(spent.project or "")
        key = {"day": day, "model": model, "project": project, "client": spent.client}[by]
        for total in (rows.setdefault(key, Total()), totals):
            total.add(model, spent.requests, spent.billed, cost)
        clients.add(spent.client)
        if lacks_tier:
            tiers.add(f"the price difference of the {show(spent.billed.tier)} tier of {model}")
    listed = [{by: key, **total.as_json()} for key, total in sorted(rows.items())]
    if by != "day":
        listed.sort(key=lambda row: -row["total_tokens"])
    unlogged = sorted({client_named(name).unlogged_calls for name in clients} - {""})
    left_out = [*sorted(tiers), *unlogged, *_NEVER_PRICED] if rows else []
    return {"by": by, "rows": listed, "totals": totals.as_json(), "left_out": left_out}


def total_of(workspace: Workspace, requests: Iterable[Request]) -> Json:
    total, rates_of, show = Total(), cache(workspace.rates_of), cache(workspace.show)
    for request in requests:
        for number, billed in enumerate(request.rounds()):
            model = billed.model or "unknown"
            cost = prices.cost_of_round(billed, request.at, rates_of(model))
            total.add(show(model), 0 if number else 1, billed, cost)
    return total.as_json()
