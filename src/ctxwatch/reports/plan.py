"""How much of a subscription's limits is used, as the clients last reported it."""

from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core.events import Json, PlanUsage, now
from ctxwatch.core.filter import Filter
from ctxwatch.core.state import has_types
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import runs

_RECENT_RUNS = 10
_NAMES = {300: "5-hour", 1_440: "daily", 10_080: "weekly"}


def limits_of_run(workspace: Workspace, monitor: Monitor) -> list[Json]:
    """Those that have not been reset since, for what is used after a reset is unknown."""
    client = monitor.run.client
    told = workspace.state.note(monitor.run.id, "plan").get("limits")
    rows = [*monitor.plan.values(), *(told if isinstance(told, list) else ())]
    reports = [PlanUsage(*r) for r in rows if has_types(r, int, str, int, float, int)]
    return [
        {
            "client": client,
            "name": workspace.show(f"{each.name} {_window_name(each.minutes)}".strip(), 60),
            "used_percent": each.used_percent,
            "resets_at": iso_time(each.resets_at),
            "reported_at": iso_time(each.at),
        }
        for each in reports
        if each.resets_at > now()
    ]


def plan_limits(workspace: Workspace, live: list[Json]) -> list[Json]:
    """The latest report of each of the user's own limits, from live runs and recent ones."""
    user = workspace.own_user
    own = [entry["run"] for entry in live if user in (None, entry["run"]["user"])]
    found = [limit for run in own for limit in run["plan_limits"]]
    evidence = workspace.evidence()
    for stored in runs.newest(workspace.db, Filter(user=user), _RECENT_RUNS):
        found += limits_of_run(workspace, workspace.monitor_of(stored, evidence))
    found.sort(key=lambda limit: limit["reported_at"])
    latest = {(limit["client"], limit["name"]): limit for limit in found}
    return [latest[key] for key in sorted(latest)]


def _window_name(minutes: int) -> str:
    if minutes in _NAMES or not minutes:
        return _NAMES.get(minutes, "")
    if minutes % 1_440 == 0:
        return f"{minutes // 1_440}-day"
    return f"{minutes}-minute" if minutes % 60 else f"{minutes // 60}-hour"
