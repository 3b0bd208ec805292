"""Lists of runs with their gauges."""

from collections.abc import Iterable, Sequence

from ctxwatch.analysis.gauge import STATUSES
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.events import Json, now
from ctxwatch.files import project_of
from ctxwatch.ingest.discovery import LIVE_MS, running_sessions
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import runs
from ctxwatch.store.runs import Filter, StoredRun
from ctxwatch.wording import iso_time, one_line


def live_runs(workspace: Workspace, glances: Sequence[Monitor] = ()) -> list[Json]:
    """The most urgent first, each followed by its subagents."""
    running = running_sessions()
    with workspace.db.reading():
        stored = {s.run.id: s for s in runs.active_since(workspace.db, now() - LIVE_MS, running)}
        # A parent that waits for its subagent is at work too.
        for parent_id in {s.run.parent_id for s in stored.values()} - stored.keys():
            if parent_id and (parent := runs.get(workspace.db, parent_id)):
                stored[parent_id] = parent
    entries = {entry["run"]["id"]: entry for entry in describe_stored(workspace, stored.values())}
    for monitor in glances:
        run = monitor.run
        entry = describe(workspace, monitor, project_of(run.cwd) if run.cwd else None, running)
        if entry["run"]["live"] and not workspace.state.is_forgotten(run.session_id):
            entries[entry["run"]["id"]] = entry
    for entry in entries.values():
        entry["run"]["live"] = True
    return _most_urgent_first(entries)


def all_runs(workspace: Workspace, where: Filter, limit: int | None, offset: int = 0) -> list[Json]:
    """The latest active first."""
    return describe_stored(workspace, runs.newest(workspace.db, where, limit, offset))


def count_runs(workspace: Workspace, where: Filter) -> int:
    return runs.count(workspace.db, where)


def describe_stored(workspace: Workspace, stored: Iterable[StoredRun]) -> list[Json]:
    evidence, running = workspace.evidence(), running_sessions()
    return [
        describe(workspace, Monitor(each.run, evidence, each.checkpoint), each.project, running)
        for each in stored
    ]


def describe(
    workspace: Workspace, monitor: Monitor, project: str | None, running: dict[str, str]
) -> Json:
    run, tracker, show = monitor.run, monitor.tracker, workspace.show
    loop = monitor.loops.current
    return {
        "run": {
            "id": run.id,
            "session_id": run.session_id,
            "parent_id": run.parent_id,
            "client": run.client,
            "client_version": show(tracker.facts.version or "") or None,
            "project": project,
            "label": show(run.label or "") or None,
            "model": show(tracker.facts.model or tracker.facts.requested_model or "") or None,
            "started_at": iso_time(run.at),
            "updated_at": iso_time(tracker.updated_at),
            "live": run.id in running or tracker.updated_at >= now() - LIVE_MS,
            "activity": one_line(running.get(run.id, "")) or None,
            "peak_tokens": tracker.peak,
            "request_count": tracker.requests,
            "compaction_count": tracker.compactions,
        },
        "gauge": {**monitor.gauge(), "loop": describe_loop(workspace, loop) if loop else None},
    }


def describe_loop(workspace: Workspace, loop: Json) -> Json:
    return {
        "id": loop["id"],
        "rule": loop["rule"],
        "tool": workspace.show(loop["tool"]),
        "label": workspace.show(loop["label"]),
        **{key: loop[key] for key in ("failed", "count", "tokens")},
        "started_at": iso_time(loop["started_at"]),
        "ended_at": iso_time(loop["ended_at"]),
        "calls": [describe_evidence(workspace, call) for call in loop["calls"]],
    }


def describe_evidence(workspace: Workspace, call: Json) -> Json:
    texts = {key: workspace.show(call[key]) for key in ("name", "label")}
    return {**call, **texts, "at": iso_time(call["at"])}


def _most_urgent_first(entries: dict[str, Json]) -> list[Json]:
    """A run is as urgent as the most urgent of itself and its subagents."""
    children: dict[str | None, list[str]] = {}
    for run_id, entry in entries.items():
        parent = entry["run"]["parent_id"]
        is_under = parent in entries and parent != run_id
        children.setdefault(parent if is_under else None, []).append(run_id)

    def with_descendants(parent: str | None) -> list[Json]:
        families = [[entries[each], *with_descendants(each)] for each in children.get(parent, ())]
        families.sort(key=lambda family: min(map(_urgency, family)))
        return [entry for family in families for entry in family]

    return with_descendants(None)


def _urgency(entry: Json) -> tuple[bool, int, int, str]:
    gauge = entry["gauge"]
    status = -STATUSES.index(gauge["status"])
    return gauge["loop"] is None, status, gauge["tokens_left"], entry["run"]["id"]
