"""A page of runs in the order of any column of History."""

from collections.abc import Sequence
from typing import Literal

from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.costs import stored_costs
from ctxwatch.reports.runs import describe_stored
from ctxwatch.store import runs
from ctxwatch.store.runs import StoredRun

Column = Literal["title", "active", "window", "cost", "peak", "requests", "compactions"]

_BATCH = 500  # checkpoints in memory at once
_MOST_CACHED_RUNS = 50_000
# By a run's id and generation: its number of events, and its figures at that point.
_figures: dict[tuple[str, str], tuple[int, dict[str, int]]] = {}


def sorted_runs(
    workspace: Workspace, where: Filter, column: Column, ascending: bool, limit: int, offset: int
) -> list[Json]:
    """Runs without a value come last either way. Of equals, the latest active comes first."""
    listed = runs.without_checkpoints(workspace.db, where)
    values = _values(workspace, listed, column)
    known = [(value, each) for value, each in zip(values, listed, strict=True) if value is not None]
    known.sort(key=lambda pair: pair[0], reverse=not ascending)
    ordered = [each for _, each in known]
    ordered += (each for value, each in zip(values, listed, strict=True) if value is None)
    ids = [each.run.id for each in ordered[offset : offset + limit]]
    found = runs.by_id(workspace.db, ids)
    return describe_stored(workspace, (found[run_id] for run_id in ids if run_id in found))


def _values(
    workspace: Workspace, listed: Sequence[StoredRun], column: Column
) -> Sequence[float | None] | Sequence[str | None]:
    if column == "title":
        titles = (each.names.shown(workspace.redact).title for each in listed)
        return [title.casefold() if title else None for title in titles]
    if column == "active":
        return [each.updated_at for each in listed]
    if column == "cost":
        return [cost.own.brief()["cost_usd"] for cost in stored_costs(workspace, listed)]
    return [figures.get(column) for figures in _figures_of(workspace, listed)]


def _figures_of(workspace: Workspace, listed: Sequence[StoredRun]) -> list[dict[str, int]]:
    """They lie in the checkpoints, which are slow to restore, so only changed ones are read."""
    found, stale = {}, []
    for each in listed:
        events, figures = _figures.get((each.run.id, each.generation), (None, {}))
        if events == each.events:
            found[each.run.id] = figures
        else:
            stale.append(each.run.id)
    if len(_figures) > _MOST_CACHED_RUNS:
        _figures.clear()
    evidence = workspace.evidence().for_many_runs()
    for start in range(0, len(stale), _BATCH):
        for run_id, each in runs.by_id(workspace.db, stale[start : start + _BATCH]).items():
            tracker = workspace.monitor_of(each, evidence).tracker
            found[run_id] = {
                "window": tracker.used,
                "peak": tracker.peak,
                "requests": tracker.requests,
                "compactions": tracker.compactions,
            }
            _figures[run_id, each.generation] = (each.events, found[run_id])
    return [found.get(each.run.id, {}) for each in listed]
