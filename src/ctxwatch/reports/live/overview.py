"""The whole store at one moment: all that a live view shows, and figures for monitoring."""

from collections import Counter

from ctxwatch.analysis.gauge import STATUSES
from ctxwatch.clients import client_titles
from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.core.projects import NO_PROJECT
from ctxwatch.core.wording import plural
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.alerts import newest_alerts
from ctxwatch.reports.live.feed import Feed
from ctxwatch.reports.live.outlook import outlook_of
from ctxwatch.reports.plan import plan_limits
from ctxwatch.reports.problems import (
    alert_backlog,
    recent_drops,
    searched_folders,
    transcript_problems,
)
from ctxwatch.reports.runs import count_runs, live_runs
from ctxwatch.store import browse, filters, runs
from ctxwatch.store.runs import last_change

_ALERTS = 20


def overview(workspace: Workspace, follower: Follower, feed: Feed) -> Json:
    status, settings = follower.status, workspace.settings
    done = status.done_bytes / max(1, status.done_bytes + status.left_bytes)
    stage = status.stage if status.has_looked else "Looking for agents"
    events, live = feed.log(), live_runs(workspace, status.previews)
    return {
        "runs": live,
        "outlooks": {entry["run"]["id"]: outlook_of(entry) for entry in live},
        "plan_limits": plan_limits(workspace, live),
        "trends": feed.trends(),
        "alerts": newest_alerts(workspace, _ALERTS, live=live)[0],
        "events": events,
        "run_count": count_runs(workspace, Filter()),
        "change": runs.last_change(workspace.db),
        "progress": {"stage": stage, "percent": round(100 * done)} if stage else None,
        "troubles": [
            *follower.errors,
            *_troubles(workspace),
            *recent_drops(workspace),
        ],
        "folders": searched_folders(follower.folders),
        "client_titles": client_titles(),
        "warning_percent": settings.warning_percent,
        "critical_percent": settings.critical_percent,
        "team_user": workspace.own_user,
    }


def filter_choices(workspace: Workspace) -> Json:
    projects = dict.fromkeys(map(workspace.redact, filters.projects(workspace.db)))
    clients, users, hosts = browse.choices(workspace.db)
    return {
        "projects": list(projects),
        "project_names": project_choices(workspace),
        "clients": clients,
        "users": users,
        "hosts": hosts,
    }


def project_choices(workspace: Workspace) -> dict[str, str]:
    """For each project, what a filter takes and what it is called. In the order of the names."""
    db, names = workspace.db, workspace.project_names()
    named = {workspace.redact(each): names.name(each) for each in filters.projects(db)}
    ordered = sorted(named.items(), key=lambda each: each[1].casefold())
    choices = {project: name for project, name in ordered if name != NO_PROJECT}
    return choices | ({NO_PROJECT: NO_PROJECT} if runs.count(db, Filter(NO_PROJECT)) else {})


def _troubles(workspace: Workspace) -> list[str]:
    lines = [
        f"{plural(each['alerts'], 'alert')} waiting for the {each['channel']}: {each['error']}"
        for each in alert_backlog(workspace)
        if each["error"]
    ]
    if unread := sum(each["unread"] for each in transcript_problems(workspace)):
        lines.append(f"{plural(unread, 'file')} could not be read; `ctxwatch sync` says why.")
    return lines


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
