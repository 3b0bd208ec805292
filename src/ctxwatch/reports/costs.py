"""What each run cost, by itself and with its subagents."""

import time
from collections.abc import Sequence
from functools import cache

from ctxwatch.analysis.replay import Replay
from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.usage import Total, priced, total_of
from ctxwatch.store import spending
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_MOST_CACHED_RUNS = 20_000
_SLOW_S = 0.02  # summing that takes longer is paced
_REST_PER_WORK, _LONGEST_REST_S = 20, 5


class RunCost:
    """A run's own spending, and that of each of its subagents at any depth."""

    def __init__(self, own: Total | None = None, subagents: Sequence[Total] = ()) -> None:
        self.own = own or Total()
        self.subagents = subagents

    def brief(self) -> Json:
        """The fields that a run has in every list."""
        whole = Total.of([self.own, *self.subagents]).brief() if self.subagents else None
        return {**self.own.brief(), "with_subagents": whole}

    def in_full(self) -> Json:
        whole = Total.of([self.own, *self.subagents])
        return {
            "own": self.own.as_json(),
            "subagents": Total.of(self.subagents).as_json() if self.subagents else None,
            "total": whole.as_json(),
            "left_out": whole.left_out(),
        }


class RunTotals:
    """Each run's own spending. A live view asks again and again, so it is kept until it changes.

    With a fleet at work, all runs change all the time. A view that sets `is_paced` then gets sums
    that are a moment old, and must ask again while `is_behind`.
    """

    def __init__(self, db: Database) -> None:
        self.is_paced = self.is_behind = False
        self._kept: dict[int, tuple[object, Total]] = {}  # by key, with what it was summed from
        self._rests_until = 0.0

    def close(self) -> None:
        self._kept.clear()

    def of(self, workspace: Workspace, versions: dict[int, int]) -> dict[int, Total]:
        """`versions` and the result are by the keys of runs."""
        # A run that comes or goes can change which copy of a request counts.
        terms = (spending.runs_version(workspace.db), workspace.settings)
        kept, began = self._kept, time.monotonic()
        if len(kept) > _MOST_CACHED_RUNS:
            kept.clear()
        stale = [key for key, at in versions.items() if kept.get(key, [None])[0] != (at, terms)]
        if self.is_paced and began < self._rests_until:
            self.is_behind |= any(key in kept for key in stale)
            stale = [key for key in stale if key not in kept]
        totals, show = {key: Total() for key in stale}, cache(workspace.show)
        for each in priced(workspace.db, Filter(), stale) if stale else ():
            totals[each.spent.run].add_priced(each, show)
        kept |= {key: ((versions[key], terms), total) for key, total in totals.items()}
        if (took := time.monotonic() - began) > _SLOW_S and began >= self._rests_until:
            self._rests_until = began + min(_REST_PER_WORK * took, _LONGEST_REST_S)
        return {key: kept[key][1] for key in versions}


def stored_costs(workspace: Workspace, listed: Sequence[StoredRun]) -> list[RunCost]:
    """From the same sums as `usage`, so the two agree."""
    if not listed:
        return []
    versions = {each.key: each.changed for each in listed}
    children: dict[str, list[tuple[str, int]]] = {}
    parents = [each.run.id for each in listed]
    while parents:
        children |= {parent: [] for parent in parents}
        found = spending.children_of(workspace.db, parents)
        for parent, run_id, key, changed in found:
            children[parent].append((run_id, key))
            versions[key] = changed
        parents = [run_id for _, run_id, _, _ in found if run_id not in children]
    totals = workspace.db.companion(RunTotals).of(workspace, versions)
    costs = []
    for each in listed:
        family, keys = [each.run.id], [each.key]
        for member in family:  # it grows on the way
            for run_id, key in children[member]:
                if key != each.key:  # a damaged transcript can make a run its own ancestor
                    family.append(run_id)
                    keys.append(key)
        costs.append(RunCost(totals[each.key], [totals[key] for key in keys[1:]]))
    return costs


def replayed_cost(workspace: Workspace, replay: Replay, others: Sequence[Replay]) -> RunCost:
    """For runs read from their files. Those of `others` that descend from it are its subagents."""
    family, members = [replay], {replay.monitor.run.id}
    for other in others:  # parents come first
        if (run := other.monitor.run).parent_id in members and run.id not in members:
            members.add(run.id)
            family.append(other)
    own, *subagents = (total_of(workspace, [each]) for each in family)
    return RunCost(own, subagents)
