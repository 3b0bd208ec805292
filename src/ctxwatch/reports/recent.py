"""Answers that a server keeps at hand, for as long as they stay true."""

import threading
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import NamedTuple, TypeVar

from ctxwatch import prices
from ctxwatch.events import Json, now
from ctxwatch.reports.lookup import History, stored_history
from ctxwatch.reports.usage import Total
from ctxwatch.reports.window import run_with_text
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import browse, spending
from ctxwatch.store.database import Database
from ctxwatch.store.runs import Filter

T = TypeVar("T")
_Priced = list[tuple[spending.Spent, float | None]]
_HOUR_MS = 3_600_000
_MOST_FILTERS = 4


class _Kept(NamedTuple):
    version: object
    history: History


class Recent:
    """For any thread. A page asks several things of one run, and a long one is slow to replay."""

    def __init__(self) -> None:
        self._replaying = threading.Lock()
        self._kept: _Kept | None = None
        self._earlier: dict[object, _Priced] = {}

    def of_history(
        self, workspace: Workspace, name: str, report: Callable[[Workspace, History], T]
    ) -> T:
        stored = run_with_text(workspace, name)
        evidence = (workspace.settings, workspace.state.compactions())
        version = (stored.key, stored.changed, stored.text_pruned_before, evidence)
        with self._replaying:
            if self._kept is None or self._kept.version != version:
                self._kept = None  # so that two are never held at once
                self._kept = _Kept(version, stored_history(workspace, stored.run.id))
            return report(workspace, self._kept.history)

    def usage(self, workspace: Workspace, by: str, where: Filter) -> Json:
        """As `usage.usage`. Agents at work change only the latest hours, so the rest is kept."""
        db, cut = workspace.db, (now() // _HOUR_MS - 1) * _HOUR_MS
        before = where._replace(until=cut if where.until is None else min(cut, where.until))
        question = (before, browse.version_before(db, cut))
        earlier = self._earlier.get(question)
        if earlier is None:
            if len(self._earlier) >= _MOST_FILTERS:
                self._earlier = {}
            earlier = self._earlier[question] = _priced(db, before)
        rows: dict[str, Total] = {}
        totals, show, redact = Total(), cache(workspace.show), cache(workspace.redact)
        for spent, cost in earlier + _priced(db, where._replace(since=max(cut, where.since or 0))):
            model = show(spent.model or "unknown")
            day = datetime.fromtimestamp(spent.at / 1000).date().isoformat()  # noqa: DTZ006
            project = redact(spent.project or "")
            keys = {"day": day, "model": model, "project": project, "client": spent.client}
            for total in (rows.setdefault(keys[by], Total()), totals):
                total.add(model, spent.requests, spent.counts, cost)
        listed = [{by: key, **total.as_json()} for key, total in sorted(rows.items())]
        listed.sort(key=lambda row: 0 if by == "day" else -row["total_tokens"])
        return {"by": by, "rows": listed, "totals": totals.as_json()}


def _priced(db: Database, where: Filter) -> _Priced:
    listings = spending.listings(db, [])
    steps = {start for listing in listings.values() for start in prices.step_starts(listing.rates)}
    found = spending.spent(db, where, sorted(steps))
    if unlisted := {each.model for each in found if each.model} - listings.keys():
        spending.listings(db, unlisted)  # they may bring price steps of their own
        return _priced(db, where)
    rates = {model: listing.rates for model, listing in listings.items()}
    return [
        (
            each,
            prices.cost(rates.get(each.model or "", []), each.at, each.prompt_tokens, each.counts),
        )
        for each in found
    ]
