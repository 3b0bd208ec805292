"""Alerts that have fired."""

from collections.abc import Sequence

from ctxwatch.alerts.messages import headline_of, subject_of, text_of, title_of
from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time, time_of
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run
from ctxwatch.reports.runs import live_runs
from ctxwatch.store import alerts, browse, outbox
from ctxwatch.store.alerts import Alert

_MOST_FAILURES = 1_000


def newest_alerts(
    workspace: Workspace,
    limit: int,
    offset: int = 0,
    run: str | None = None,
    live: Sequence[Json] | None = None,
) -> tuple[list[Json], int]:
    """One page, the latest first, and how many there are in all. `live` is `live_runs`."""
    db = workspace.db
    if run is None:
        page, total = alerts.newest(db, limit, offset), browse.count_alerts(db)
    else:
        every = alerts.of_run(db, find_run(workspace, run).key)[::-1]
        page, total = every[offset : offset + limit], len(every)
    if live is None:
        live = live_runs(workspace) if page else []
    entries = {entry["run"]["id"]: entry for entry in live}
    return [_in_its_tense(workspace, each, entries.get(each.run_id)) for each in page], total


def _in_its_tense(workspace: Workspace, alert: Alert, live: Json | None) -> Json:
    is_past = not _still_holds(alert, live)
    return {
        **_describe(workspace, alert, is_past=is_past),
        "is_current": not is_past,
        "subject": subject_of(alert, workspace.redact),
        "headline": headline_of(alert, workspace.redact, is_past=is_past),
    }


def _still_holds(alert: Alert, entry: Json | None) -> bool:
    """Whether the run is still in the very state that raised it. `entry` is None unless live."""
    if entry is None:  # an hour's cache outlasts the time for which an idle run counts as live
        return alert.kind == "cache" and time_of(alert.details["clock"]["expires_at"]) > now()
    run, gauge = entry["run"], entry["gauge"]
    if alert.kind == "loop":
        return bool(gauge["loop"] and gauge["loop"]["id"] == alert.episode)
    if alert.kind == "cache":
        clock, expires_at = run["cache_clock"], alert.details["clock"]["expires_at"]
        return bool(clock and clock["expires_at"] == expires_at and time_of(expires_at) > now())
    return (gauge["status"], str(run["compaction_count"])) == (alert.kind, alert.episode)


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


def _describe(workspace: Workspace, alert: Alert, *, is_past: bool = False) -> Json:
    return {
        "id": alert.key,
        "run_id": alert.run_id,
        "kind": alert.kind,
        "at": iso_time(alert.at),
        "used": alert.details.get("used", 0),
        "limit": alert.details.get("limit", 0),
        "title": title_of(alert, workspace.redact, is_past=is_past),
        "text": text_of(alert, workspace.redact, is_past=is_past),
    }
