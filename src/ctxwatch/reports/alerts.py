"""Alerts that have fired."""

from ctxwatch.alerts.messages import text_of, title_of
from ctxwatch.core.events import Json
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run
from ctxwatch.store import alerts, browse, outbox
from ctxwatch.store.alerts import Alert

_MOST_FAILURES = 1_000


def newest_alerts(
    workspace: Workspace, limit: int, offset: int = 0, run: str | None = None
) -> tuple[list[Json], int]:
    """One page, the latest first, and how many there are in all."""
    db = workspace.db
    if run is None:
        page, total = alerts.newest(db, limit, offset), browse.count_alerts(db)
    else:
        every = alerts.of_run(db, find_run(workspace, run).key)[::-1]
        page, total = every[offset : offset + limit], len(every)
    return [_describe(workspace, alert) for alert in page], total


def failed_deliveries(workspace: Workspace) -> list[Json]:
    """The oldest first. Each is tried again for as long as its destination is set."""
    return [
        {
            **_describe(workspace, each.alert),
            "channel": each.destination.channel,
            "attempts": each.attempts,
            "error": each.error,
        }
        for each in outbox.failing(workspace.db, _MOST_FAILURES)
    ]


def _describe(workspace: Workspace, alert: Alert) -> Json:
    return {
        "id": alert.key,
        "run_id": alert.run_id,
        "kind": alert.kind,
        "at": iso_time(alert.at),
        "used": alert.details.get("used", 0),
        "limit": alert.details.get("limit", 0),
        "title": title_of(alert, workspace.redact),
        "text": text_of(alert, workspace.redact),
    }
