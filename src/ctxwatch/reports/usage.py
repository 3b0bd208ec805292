"""Tokens and cost, by day, model, project, client, run or user."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from operator import add
from typing import NamedTuple

from ctxwatch.analysis.replay import Replay
from ctxwatch.clients import client_named
from ctxwatch.core import prices
from ctxwatch.core.events import Json, Round
from ctxwatch.core.filter import Filter
from ctxwatch.core.names import Names
from ctxwatch.core.projects import Place
from ctxwatch.core.wording import Redact, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.names import names_of
from ctxwatch.store import runs, spending
from ctxwatch.store.database import Database

TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_creation_tokens", "cache_read_tokens")
UNKNOWN_MODEL = "unknown"  # stands in for the name of a model that a request does not give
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
        self._counts = [0] * len(TOKEN_COUNTS)
        # In the order of `Cost`. Whole, so that the sum is the same in any order.
        self._picodollars = [0] * len(prices.Cost._fields)
        self._requests = 0
        self._has_price = False
        self._unpriced: set[str] = set()
        self._unpriced_tiers: set[str] = set()
        self._clients: set[str] = set()
        self._unfinished: set[str] = set()  # the runs whose output counts are too low

    @classmethod
    def of(cls, totals: Iterable["Total"]) -> "Total":
        whole = cls()
        for each in totals:
            whole._counts = list(map(add, whole._counts, each._counts))
            whole._picodollars = list(map(add, whole._picodollars, each._picodollars))
            whole._requests += each._requests
            whole._has_price |= each._has_price
            whole._unpriced |= each._unpriced
            whole._unpriced_tiers |= each._unpriced_tiers
            whole._clients |= each._clients
            whole._unfinished |= each._unfinished
        return whole

    def add(self, model: str, requests: int, billed: Round, cost: prices.Cost | None) -> None:
        self._counts = list(map(add, self._counts, (getattr(billed, n) for n in TOKEN_COUNTS)))
        self._requests += requests
        if cost is None:
            self._unpriced.add(model)
        else:
            self._has_price = True
            self._picodollars = list(map(add, self._picodollars, (round(d * 1e12) for d in cost)))

    def add_priced(self, each: Priced, show: Redact) -> None:
        billed = each.spent.billed
        model = show(billed.model or UNKNOWN_MODEL)
        self.add(model, each.spent.requests, billed, each.cost)
        self._clients.add(each.spent.client)
        if each.spent.has_unfinished_output:
            self._unfinished.add(each.spent.run_id)
        if each.lacks_tier:
            self._unpriced_tiers.add(f"the {show(billed.tier)} tier of {model}")

    @property
    def dollars(self) -> float:
        return _dollars(sum(self._picodollars))

    def brief(self) -> Json:
        """The cost alone: null where nothing has a price."""
        cost = self.dollars if self._has_price else None
        return {"cost_usd": cost, "unpriced_models": sorted(self._unpriced)}

    def as_json(self) -> Json:
        parts = map(_dollars, self._picodollars)
        return {
            **dict(zip(TOKEN_COUNTS, self._counts, strict=True)),
            "total_tokens": sum(self._counts),
            "requests": self._requests,
            "cost_usd": self.dollars,
            "cost_parts": dict(zip(prices.Cost._fields, parts, strict=True)),
            "unpriced_models": sorted(self._unpriced),  # their tokens count, and their cost not
            "unfinished_output_runs": len(self._unfinished),
        }

    def left_out(self) -> list[str]:
        """What was paid for, and is missing from the cost."""
        gaps = [f"the price difference of {tier}" for tier in sorted(self._unpriced_tiers)]
        unlogged = sorted({client_named(name).unlogged_calls for name in self._clients} - {""})
        if self._unfinished:
            logged = f"{plural(len(self._unfinished), 'run')} whose client logged too few tokens"
            gaps.insert(0, f"part of the output of {logged}")
        return [*gaps, *unlogged, *_NEVER_PRICED] if self._clients else []


def _dollars(picodollars: int) -> float:
    return round(picodollars / 1e12, 6)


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


def priced(db: Database, where: Filter, run_keys: Sequence[int] = ()) -> list[Priced]:
    rates = spending.rates(db, [])
    while True:
        steps = {start for each in rates.values() for start in prices.step_starts(each)}
        found = spending.spent(db, where, sorted(steps), run_keys)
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
    firsts: dict[str, spending.Spent] = {}
    show, redact = cache(workspace.show), cache(workspace.redact)
    keys: dict[str, Callable[[spending.Spent], str]] = {
        "day": lambda spent: datetime.fromtimestamp(spent.at / 1000).date().isoformat(),  # noqa: DTZ006
        "model": lambda spent: show(spent.billed.model or UNKNOWN_MODEL),
        "project": lambda spent: redact(spent.project or ""),
        "client": lambda spent: spent.client,
        "run": lambda spent: spent.run_id,
        "user": lambda spent: show(spent.user),
    }
    for each in spendings:
        if (key := keys[by](each.spent)) not in rows:
            rows[key], firsts[key] = Total(), each.spent
        rows[key].add_priced(each, show)
    if by == "run":
        listed = _run_rows(workspace, rows, firsts)
    else:
        listed = [{by: key, **total.as_json()} for key, total in sorted(rows.items())]
    if by not in ("day", "run"):
        listed.sort(key=lambda row: -row["total_tokens"])
    if by == "project":
        names = workspace.project_names()
        listed = [{**row, "project_name": names.name(firsts[row[by]].project)} for row in listed]
    totals = Total.of(rows.values())
    return {"by": by, "rows": listed, "totals": totals.as_json(), "left_out": totals.left_out()}


def _run_rows(
    workspace: Workspace, totals: dict[str, Total], firsts: dict[str, spending.Spent]
) -> list[Json]:
    """Each run is followed by its subagents, and ranks by what it cost with them."""
    names, known = workspace.project_names(), runs.names_by_id(workspace.db, list(totals))
    families: dict[str, list[str]] = {}
    for run_id in sorted(totals, key=lambda each: (-totals[each].dollars, each)):
        line = [run_id]  # it and its ancestors; a damaged transcript can make them a circle
        while (parent := firsts[line[-1]].parent_id) in totals and parent not in line:
            line.append(parent)
        families.setdefault(line[-1], []).append(run_id)
    wholes = {head: Total.of(totals[each] for each in family) for head, family in families.items()}
    rows = []
    for head in sorted(families, key=lambda each: (-wholes[each].dollars, each)):
        for run_id in sorted(families[head], key=lambda each: each != head):
            own, place = known.get(run_id) or (Names(), Place(firsts[run_id].project))
            has_subagents = run_id == head and len(families[head]) > 1
            row = {"run": run_id, **totals[run_id].as_json()}
            row |= names_of(workspace, own, place, names)
            row["project"] = row["project"] or ""
            row["parent_id"] = firsts[run_id].parent_id
            row["with_subagents"] = wholes[head].brief() if has_subagents else None
            rows.append(row)
    return rows


def total_of(workspace: Workspace, replays: Iterable[Replay]) -> Total:
    """As `usage` adds it up, for runs that need not be in the store."""
    total, rates_of, show = Total(), cache(workspace.rates_of), cache(workspace.show)
    for replay in replays:
        run = replay.monitor.run
        for request in replay.steps.billed():
            for number, billed in enumerate(request.rounds()):
                spent = spending.Spent(
                    at=request.at,
                    run=0,
                    run_id=run.id,
                    project=None,
                    client=run.client,
                    user="",
                    parent_id=run.parent_id,
                    has_unfinished_output=replay.monitor.tracker.has_unfinished_output,
                    requests=int(not number),
                    billed=billed,
                )
                terms = (billed, request.at, rates_of(billed.model or ""))
                total.add_priced(
                    Priced(spent, prices.cost_of_round(*terms), prices.lacks_tier(*terms)), show
                )
    return total
