"""A few figures about the whole store, for monitoring."""

from collections import Counter

from ctxwatch.analysis.gauge import STATUSES
from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.runs import live_runs
from ctxwatch.store import browse
from ctxwatch.store.runs import last_change


def check_store(workspace: Workspace) -> None:
    """The cheapest query. It raises `StoreError` if the store does not answer."""
    last_change(workspace.db)


def store_metrics(workspace: Workspace) -> Json:
    db, gauges = workspace.db, [entry["gauge"] for entry in live_runs(workspace)]
    statuses, (runs, events) = Counter(gauge["status"] for gauge in gauges), browse.size(db)
    alerts, waiting = browse.alerts_by_kind(db), browse.undelivered_by_channel(db)
    return {
        "runs": runs,
        "events": events,
        "live": {status: statuses[status] for status in STATUSES},
        "looping": sum(gauge["loop"] is not None for gauge in gauges),
        "alerts": {kind: alerts.get(kind, 0) for kind in (*STATUSES[1:], "loop")},
        "waiting": {"webhook": 0, **waiting},
    }
