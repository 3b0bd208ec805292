"""The breakdowns of the runs under review: the saved ones where they hold, else new ones."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from ctxwatch.analysis.charges import VERSION, Breakdown, Charge, breakdown_of
from ctxwatch.core import prices
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import charges, history, runs, spending
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_NEVER = 1 << 62


class _Wordless(dict[int, tuple[str, Breakdown]]):
    """By run, with its stamp."""

    def __init__(self, db: Database) -> None:
        super().__init__()

    def close(self) -> None:
        self.clear()


class RunsUnderReview:
    def __init__(self, workspace: Workspace, where: Filter) -> None:
        self._db, self._rates = workspace.db, cache(workspace.rates_of)
        self._evidence = workspace.evidence()
        self._period = range(where.since or -_NEVER, where.until or _NEVER)
        self.runs = runs.without_checkpoints(self._db, where)
        self._copies = charges.copied_requests(self._db)
        self._looped = charges.runs_that_looped(self._db)
        settings = workspace.settings
        # The price table goes by its version: its file's date differs between a team's machines.
        terms = (VERSION, version("genai-prices"), prices.LOOKUP_VERSION)
        self._terms = " ".join(map(str, (*terms, settings.loop_rule, settings.loop_count)))

    def __iter__(self) -> Iterator[tuple[StoredRun, Breakdown]]:
        """Only a run that has changed, or that lies partly outside the period, is replayed."""
        saved = charges.saved(self._db, [stored.key for stored in self.runs])
        for stored in self.runs:
            if stored.is_withheld:
                saved[stored.key] = self._wordless(stored)
            stamp, body = saved.get(stored.key, ("", None))
            breakdown = Breakdown(*body) if stamp == self.stamp_of(stored) else None
            if breakdown and all(at in self._period for at in breakdown.span):
                yield stored, breakdown._replace(charges=[Charge(*c) for c in breakdown.charges])
            else:
                yield stored, self.work_out(stored, self._period)

    def _wordless(self, stored: StoredRun) -> tuple[str, Breakdown]:
        """The saved breakdown names commands and files, so a member's is kept in memory instead."""
        kept, stamp = self._db.companion(_Wordless), self.stamp_of(stored)
        if stored.key not in kept or kept[stored.key][0] != stamp:
            kept[stored.key] = stamp, self.work_out(stored)
        return kept[stored.key]

    def stamp_of(self, stored: StoredRun) -> str:
        """Changes with anything that a run's breakdown depends on."""
        copies = len(self._copies.get(stored.key, ()))
        return f"{self._terms} {stored.generation} {stored.events} {copies}"

    def work_out(self, stored: StoredRun, period: range = range(-_NEVER, _NEVER)) -> Breakdown:
        copies = self._copies.get(stored.key, ())
        requests = spending.requests_of(self._db, stored.key)
        billed = [each for each in requests if each.at in period and each.id not in copies]
        # Looked up now, as the connection is busy while the events stream.
        models = {each.model or "" for request in billed for each in request.rounds()}
        rates = {model: self._rates(model) if model else [] for model in models}
        events = history.events_of(self._db, stored) if billed else ()
        looped = stored.key in self._looped
        return breakdown_of(stored.run, events, billed, self._evidence, rates.__getitem__, looped)
