"""Lists of runs with their gauges."""

from collections.abc import Callable, Iterable, Sequence

from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients.proxy import PROXY, idle_ms
from ctxwatch.core.events import Json, now
from ctxwatch.core.filter import Filter
from ctxwatch.core.gauge import AwaitedCall
from ctxwatch.core.gauge_words import ending
from ctxwatch.core.origin import own_origin
from ctxwatch.core.projects import ProjectNames
from ctxwatch.core.wording import iso_time, one_line
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.costs import RunCost, stored_costs
from ctxwatch.reports.names import names_of
from ctxwatch.reports.plan import limits_of_run
from ctxwatch.reports.urgency import urgency
from ctxwatch.sources.discovery import LIVE_MS, running_sessions
from ctxwatch.sources.projects import place_of_run, project_of_run, with_parents_projects
from ctxwatch.store import browse, runs
from ctxwatch.store.runs import StoredRun

_PROMPT_CHARS = 160
_LONG_WAIT_MS = 3 * 60 * 1000


def live_runs(workspace: Workspace, previews: Sequence[Monitor] = ()) -> list[Json]:
    """The most urgent first, each followed by its subagents."""
    db, running = workspace.db, running_sessions()
    since = now() - max(LIVE_MS, idle_ms(workspace.settings))
    active = runs.active_since(db, since, running)
    described = describe_stored(workspace, active)
    projects = with_parents_projects(
        [(each.run, each.project) for each in active]
        + [(each.run, project_of_run(each.run)) for each in previews]
    )
    for monitor in previews:
        run = monitor.run
        if not workspace.state.is_any_forgotten(run.id, run.session_id):
            described.append(describe(workspace, monitor, projects[run.id], running))
    entries = {entry["run"]["id"]: entry for entry in described if entry["run"]["live"]}
    # A parent that waits for its subagent is at work too.
    waiting = {entry["run"]["parent_id"] for entry in entries.values()} - entries.keys()
    parents = (runs.get(db, run_id) for run_id in waiting if run_id)
    for entry in describe_stored(workspace, filter(None, parents)):
        entry["run"] |= {"live": True, "ending": None}
        entries[entry["run"]["id"]] = entry
    return _most_urgent_first(entries)


def all_runs(workspace: Workspace, where: Filter, limit: int | None, offset: int = 0) -> list[Json]:
    """The latest active first."""
    return describe_stored(workspace, runs.newest(workspace.db, where, limit, offset))


def count_runs(workspace: Workspace, where: Filter) -> int:
    return runs.count(workspace.db, where)


def describe_stored(workspace: Workspace, stored: Iterable[StoredRun]) -> list[Json]:
    evidence, running = workspace.evidence().for_many_runs(), running_sessions()
    listed, projects = list(stored), workspace.project_names()
    return [
        describe(
            workspace,
            workspace.monitor_of(each, evidence),
            each.project,
            running,
            each,
            cost=cost,
            projects=projects,
        )
        for each, cost in zip(listed, stored_costs(workspace, listed), strict=True)
    ]


def describe(
    workspace: Workspace,
    monitor: Monitor,
    project: str | None,
    running: dict[str, str],
    stored: StoredRun | None = None,
    *,
    cost: RunCost | None = None,
    projects: ProjectNames | None = None,
) -> Json:
    """For many runs, pass one `workspace.project_names()` to all calls."""
    place = stored.place if stored else place_of_run(monitor.run, project)
    names = stored.names if stored else monitor.names
    origin = stored.origin if stored else own_origin(workspace.settings)
    run, tracker, show = monitor.run, monitor.tracker, workspace.show
    lasts_ms = idle_ms(workspace.settings) if run.client == PROXY else LIVE_MS
    is_recent = not tracker.ended_at and tracker.updated_at >= now() - lasts_ms
    is_live = run.id in running or is_recent
    gauge = monitor.gauge(show)
    return {
        "run": {
            "id": run.id,
            "session_id": run.session_id,
            "parent_id": run.parent_id,
            "client": run.client,
            "client_version": show(tracker.facts.version or "") or None,
            **names_of(workspace, names, place, projects or workspace.project_names()),
            "label": show(run.label or "") or None,
            "model": show(tracker.facts.model or tracker.facts.requested_model or "") or None,
            "user": one_line(origin.user),
            "host": one_line(origin.host),
            "text_withheld": bool(stored and stored.is_withheld),
            "started_at": iso_time(run.at),
            "updated_at": iso_time(tracker.updated_at),
            "ended_at": iso_time(tracker.ended_at) if tracker.ended_at else None,
            "live": is_live,
            "ending": None if is_live else ending(gauge),
            "activity": _activity(monitor, running) if is_live else None,
            "waiting_on": _waiting_on(monitor, running, show) if is_live else None,
            "cache_clock": monitor.cache_clock(workspace.state) if is_live else None,
            "plan_limits": limits_of_run(workspace, monitor) if is_live else [],
            "peak_tokens": tracker.peak,
            "request_count": tracker.requests,
            "compaction_count": tracker.compactions,
            **(cost or RunCost()).brief(),
        },
        "gauge": gauge,
    }


def _activity(monitor: Monitor, running: dict[str, str]) -> str | None:
    """What the client says that it is doing. Else only an open question in its transcript tells."""
    said = one_line(running.get(monitor.run.id, ""))
    return said or ("waiting" if monitor.loops.is_asking else None)


def _waiting_on(
    monitor: Monitor, running: dict[str, str], show: Callable[[str], str]
) -> AwaitedCall | None:
    """The call that has had no answer for minutes, unless its client is waiting for the user."""
    call, run = monitor.loops.awaited, monitor.run
    if call is None or monitor.tracker.ended_at or now() - call.at < _LONG_WAIT_MS:
        return None
    # A subagent's prompt for permission shows in its session's status.
    if running.get(run.id) in ("idle", "waiting") or running.get(run.session_id) == "waiting":
        return None
    return {
        "tool": show(call.tool),
        "label": show(call.label),
        "since": iso_time(call.at),
        "minutes": (now() - call.at) // 60_000,
    }


def _most_urgent_first(entries: dict[str, Json]) -> list[Json]:
    """A run is as urgent as the most urgent of itself and its subagents."""
    children: dict[str | None, list[Json]] = {}
    for run_id, entry in entries.items():
        parent = entry["run"]["parent_id"]
        is_under = parent in entries and parent != run_id
        children.setdefault(parent if is_under else None, []).append(entry)
    return _descendants(None, children)


def _descendants(parent: str | None, children: dict[str | None, list[Json]]) -> list[Json]:
    """Not nested in its caller: a recursive closure is a cycle, and would delay freeing these."""
    families = [[e, *_descendants(e["run"]["id"], children)] for e in children.get(parent, ())]
    families.sort(key=lambda family: min(map(urgency, family)))
    return [entry for family in families for entry in family]


def captions_of(workspace: Workspace, run_ids: Iterable[str]) -> list[Json]:
    """What a person knows a run by: its names, and what was first asked of it.

    Unknown runs are left out. No transcript is read for it, so a prompt may be missing.
    """
    db, found, projects = workspace.db, [], workspace.project_names()
    for stored in filter(None, (runs.get(db, run_id) for run_id in run_ids)):
        # Once old text is pruned, the first prompt that is left may not be the first.
        is_whole = stored.run.at >= stored.text_pruned_before
        prompts = map(str.strip, browse.early_prompts(db, stored) if is_whole else ())
        found.append(
            {
                "run_id": stored.run.id,
                **names_of(workspace, stored.names, stored.place, projects),
                "prompt": workspace.show(next(filter(None, prompts), ""), _PROMPT_CHARS) or None,
            }
        )
    return found
