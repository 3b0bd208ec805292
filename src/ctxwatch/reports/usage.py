"""Tokens and cost, by day, model or project."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import cache

from ctxwatch.core import prices
from ctxwatch.core.events import Json, Request
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import spending
from ctxwatch.store.database import Database

Priced = tuple[spending.Spent, float | None]  # in dollars, where the price is known
TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_creation_tokens", "cache_read_tokens")


class Total:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._picodollars = 0  # whole, so that the sum is the same in any order
        self._unpriced: set[str] = set()
        self._requests = 0

    def add(self, model: str, requests: int, counts: dict[str, int], cost: float | None) -> None:
        self._counts.update(counts)
        self._requests += requests
        self._picodollars += round((cost or 0) * 1e12)
        if cost is None:
            self._unpriced.add(model)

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
        if not (unlisted := {each.model for each in found if each.model} - rates.keys()):
            break
        rates |= spending.rates(db, unlisted)  # they may bring price steps of their own
    return [
        (
            each,
            prices.cost(rates.get(each.model or "", []), each.at, each.prompt_tokens, each.counts),
        )
        for each in found
    ]


def summed(workspace: Workspace, by: str, spendings: Iterable[Priced]) -> Json:
    rows: dict[str, Total] = {}
    totals, show, redact = Total(), cache(workspace.show), cache(workspace.redact)
    for spent, cost in spendings:
        model = show(spent.model or "unknown")
        day = datetime.fromtimestamp(spent.at / 1000).date().isoformat()  # noqa: DTZ006
        project = redact(spent.project or "")
        key = {"day": day, "model": model, "project": project, "client": spent.client}[by]
        for total in (rows.setdefault(key, Total()), totals):
            total.add(model, spent.requests, spent.counts, cost)
    listed = [{by: key, **total.as_json()} for key, total in sorted(rows.items())]
    if by != "day":
        listed.sort(key=lambda row: -row["total_tokens"])
    return {"by": by, "rows": listed, "totals": totals.as_json()}


def total_of(workspace: Workspace, requests: Iterable[Request]) -> Json:
    total = Total()
    rates: dict[str, list[Json]] = {}
    for request in requests:
        model = request.model or "unknown"
        if model not in rates:
            rates[model] = workspace.rates_of(model)
        counts = {name: getattr(request, name) for name in prices.PRICED_COUNTS}
        cost = prices.cost(rates[model], request.at, request.context_tokens, counts)
        total.add(workspace.show(model), 1, counts, cost)
    return total.as_json()
