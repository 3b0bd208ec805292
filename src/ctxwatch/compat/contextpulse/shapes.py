"""Runs of any source in ContextPulse's shapes. Its token totals are those of the tool calls."""

from collections import Counter
from typing import NamedTuple

from ctxwatch.analysis.calls import ToolCall
from ctxwatch.analysis.diff import Side, compare
from ctxwatch.analysis.gauge import STATUSES
from ctxwatch.analysis.replay import Replay
from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Item, Json
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.projects import ProjectNames
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live.feed import News
from ctxwatch.reports.runs import live_runs
from ctxwatch.store import alerts, browse, budget_sessions, history, runs
from ctxwatch.store.alerts import Alert
from ctxwatch.store.runs import StoredRun

ALERT_KINDS = {
    "warning": "warning",
    "critical": "critical",
    "overflow": "overflow",
    "loop_detected": "loop",
}
_SESSIONS = 50
_EVERY = 1 << 30


class _Calls(NamedTuple):
    calls: list[ToolCall]
    points: list[Json]
    looping_tools: list[str]


class _Totals(NamedTuple):
    of_change: int
    input_tokens: int
    output_tokens: int
    calls: int


# A cache, valid until the run changes: a list of runs would otherwise replay each of them.
_totals: dict[tuple[str, int], _Totals] = {}


def sessions(workspace: Workspace) -> list[Json]:
    begun = browse.latest_sessions(workspace.db, _SESSIONS)
    begun |= {each.id: each.started_at for each in budget_sessions.newest(workspace.db, _SESSIONS)}
    newest = sorted(begun, key=begun.__getitem__, reverse=True)[:_SESSIONS]
    return [session(workspace, session_id) for session_id in newest]


def session(workspace: Workspace, session_id: str) -> Json:
    if reported := budget_sessions.get(workspace.db, session_id):
        return {
            "sessionId": session_id,
            "startedAt": iso_time(reported.started_at),
            "endedAt": iso_time(reported.ended_at) if reported.ended_at else None,
            "contextLimit": reported.limit,
            "label": workspace.show(reported.label or "") or None,
            "runCount": len(runs.of_session(workspace.db, session_id, BUDGET)),
        }
    members = browse.latest_begun(workspace.db, session_id, _EVERY)
    if not members:
        raise NotFoundError(f"Session {session_id} not found")
    evidence = workspace.evidence()
    monitors = [workspace.monitor_of(each, evidence) for each in members]
    ends = [monitor.tracker.ended_at or 0 for monitor in monitors]
    return {
        "sessionId": session_id,
        "startedAt": iso_time(members[-1].run.at),
        "endedAt": iso_time(max(ends)) if all(ends) else None,
        "contextLimit": monitors[-1].limits.limit,
        "label": _label(workspace, members[-1]),
        "runCount": len(members),
    }


def run_list(workspace: Workspace, session_id: str | None, limit: int) -> list[Json]:
    return [_run(workspace, each) for each in browse.latest_begun(workspace.db, session_id, limit)]


def active_runs(workspace: Workspace) -> list[Json]:
    return [
        {"runId": e["run"]["id"], "budget": budget_of(e["gauge"])} for e in live_runs(workspace)
    ]


def run(workspace: Workspace, run_id: str) -> Json:
    return _run(workspace, _stored(workspace, run_id))


def timeline(workspace: Workspace, run_id: str) -> list[Json]:
    stored = runs.get(workspace.db, run_id)
    return _replay(workspace, stored).points if stored else []


def tool_calls(workspace: Workspace, run_id: str) -> list[Json]:
    stored = runs.get(workspace.db, run_id)
    calls = sorted(_replay(workspace, stored).calls, key=lambda call: call.at) if stored else []
    return [_tool_call(workspace, run_id, call) for call in calls]


def run_alerts(workspace: Workspace, run_id: str) -> list[Json]:
    stored = runs.get(workspace.db, run_id)
    return [_alert(workspace, a) for a in alerts.of_run(workspace.db, stored.key)] if stored else []


def alert_list(workspace: Workspace, alert_type: str | None, limit: int) -> list[Json]:
    if alert_type and alert_type not in ALERT_KINDS:
        return []
    found = alerts.newest(workspace.db, limit, kind=ALERT_KINDS.get(alert_type or ""))
    return [_alert(workspace, alert) for alert in found]


def diff(workspace: Workspace, id_a: str, id_b: str) -> Json:
    (a, side_a), (b, side_b) = (_side(workspace, _stored(workspace, i)) for i in (id_a, id_b))
    compared = compare(side_a, side_b)
    tokens, calls = (b[key] - a[key] for key in ("totalTokens", "toolCallCount"))
    percent = round(b["percentUsed"] - a["percentUsed"], 2)
    tools = [
        {
            "toolName": tool["name"],
            "countA": tool["calls_a"],
            "countB": tool["calls_b"],
            "tokensA": tool["tokens_a"],
            "tokensB": tool["tokens_b"],
            "deltaTokens": tool["tokens_b"] - tool["tokens_a"],
            "onlyIn": tool["only_in"] or "both",
            "loopA": tool["name"] in side_a.looping_tools,
            "loopB": tool["name"] in side_b.looping_tools,
        }
        for tool in compared["tools"]
    ]
    difference = {
        "totalTokensDelta": tokens,
        "totalTokensDeltaPercent": round(100 * tokens / side_a.tokens, 1) if side_a.tokens else 0,
        "tokenWinner": _winner(tokens),
        "toolCallCountDelta": calls,
        "toolCallWinner": _winner(calls),
        "percentUsedDelta": percent,
        "budgetWinner": _winner(percent),
        "tools": tools,
        "newLoopsInB": compared["new_loops"],
        "resolvedLoopsFromA": compared["resolved_loops"],
        "summary": compared["summary"],
    }
    return {"runA": a, "runB": b, "diff": difference}


def socket_event(workspace: Workspace, news: News) -> tuple[str, Json] | None:
    """Its name and payload, if ContextPulse has such an event."""
    if isinstance(news, Alert):
        details = news.details
        if news.kind == "loop":
            loop = {"toolName": workspace.show(details["tool"]), "count": details["count"]}
            return "loop_detected", {"runId": news.run_id, **loop}
        if news.kind not in STATUSES:  # from a newer ctxwatch
            return None
        name = "budget_warning" if news.kind == "warning" else "budget_critical"
        return name, {"runId": news.run_id, "budget": _budget(details["used"], details["limit"])}
    if news.call and news.gauge:
        return "tool_call_end", {
            **_tool_call(workspace, news.run.id, news.call),
            "budget": budget_of(news.gauge),
            "budgetStatus": status_of(news.gauge),
        }
    if news.kind == "run_started" and (stored := runs.get(workspace.db, news.run.id)):
        begun = {"sessionId": news.run.session_id, "label": _label(workspace, stored)}
        return news.kind, {"runId": news.run.id, **begun}
    return (news.kind, {"runId": news.run.id}) if news.kind == "run_ended" else None


def _stored(workspace: Workspace, run_id: str) -> StoredRun:
    if stored := runs.get(workspace.db, run_id):
        return stored
    raise NotFoundError(f"Run {run_id} not found")


def _replay(workspace: Workspace, stored: StoredRun) -> _Calls:
    replay = Replay(stored.run, workspace.evidence_for(stored))
    monitor, after = replay.monitor, {}
    for event in history.events_of(workspace.db, stored):
        replay.feed(event)
        if type(event) is Item and event.call_id:
            after[event.handle] = (event.at, monitor.tracker.expected, monitor.limits.limit)
    calls = list(replay.calls)
    levels = sorted(
        (after[call.result_handle or call.handle] for call in calls), key=lambda p: p[0]
    )
    points = [
        {"at": iso_time(at), "used": used, "pct": percent_used(used, limit)}
        for at, used, limit in levels
    ]
    return _Calls(calls, points, [loop["tool"] for loop in replay.loops if loop["tool"]])


def _run(workspace: Workspace, stored: StoredRun) -> Json:
    place = (workspace.db.name, stored.key)
    totals = _totals.get(place)
    if totals is None or totals.of_change != stored.changed:
        calls = _replay(workspace, stored).calls
        output = sum(call.result_tokens for call in calls)
        asked = sum(call.tokens for call in calls) - output
        totals = _totals[place] = _Totals(stored.changed, asked, output, len(calls))
    monitor = workspace.monitor_of(stored)
    gauge, ended_at = monitor.gauge(), monitor.tracker.ended_at
    return {
        "runId": stored.run.id,
        "sessionId": stored.run.session_id,
        "label": _label(workspace, stored),
        "startedAt": iso_time(stored.run.at),
        "endedAt": iso_time(ended_at) if ended_at else None,
        "totalInputTokens": totals.input_tokens,
        "totalOutputTokens": totals.output_tokens,
        "totalTokens": totals.input_tokens + totals.output_tokens,
        "toolCallCount": totals.calls,
        "budget": budget_of(gauge),
        "budgetStatus": status_of(gauge),
    }


def _side(workspace: Workspace, stored: StoredRun) -> tuple[Json, Side]:
    whole, replayed = _run(workspace, stored), _replay(workspace, stored)
    calls = [call._replace(name=workspace.show(call.name)) for call in replayed.calls]
    looping = [workspace.show(tool) for tool in replayed.looping_tools]
    counts, tokens = Counter(call.name for call in calls), Counter[str]()
    for call in calls:
        tokens[call.name] += call.tokens
    fired = alerts.of_run(workspace.db, stored.key)
    left_out = ("sessionId", "endedAt", "budget")
    figures = {
        **{key: value for key, value in whole.items() if key not in left_out},
        "contextLimit": whole["budget"]["limit"],
        "percentUsed": whole["budget"]["percentUsed"],
        "alertCount": len(fired),
        "loopCount": sum(alert.kind == "loop" for alert in fired),
        "tools": [
            {
                "toolName": name,
                "callCount": counts[name],
                "totalTokens": total,
                "avgTokens": int(total / counts[name] + 0.5),
                "isLoop": name in looping,
            }
            for name, total in tokens.most_common()
        ],
    }
    return figures, Side(whole["totalTokens"], calls, looping)


def _label(workspace: Workspace, stored: StoredRun) -> str | None:
    """A transcript's run has no label of its own, and is known by its project."""
    is_known_by_project = stored.source and stored.project
    label = stored.run.label or (ProjectNames().name(stored.project) if is_known_by_project else "")
    return workspace.show(label) or None


def _tool_call(workspace: Workspace, run_id: str, call: ToolCall) -> Json:
    return {
        "toolCallId": call.id,
        "runId": run_id,
        "toolName": workspace.show(call.name),
        "inputTokens": call.tokens - call.result_tokens,
        "outputTokens": call.result_tokens,
        "totalTokens": call.tokens,
        "durationMs": call.duration_ms,
        "startedAt": iso_time(call.at),
        "completedAt": None if call.duration_ms is None else iso_time(call.at + call.duration_ms),
    }


def _alert(workspace: Workspace, alert: Alert) -> Json:
    details, is_loop = alert.details, alert.kind == "loop"
    return {
        "id": alert.key,
        "runId": alert.run_id,
        "alertType": "loop_detected" if is_loop else alert.kind,
        "toolName": workspace.show(details["tool"]) if is_loop else None,
        "tokensUsed": details.get("used", 0),
        "percentUsed": percent_used(details.get("used", 0), details.get("limit", 1)),
        "firedAt": iso_time(alert.at),
    }


def budget_of(gauge: Gauge) -> Json:
    """The figures that the status is computed from, as in a webhook's body."""
    return _budget(gauge["used"] + gauge["pending"], gauge["compacts_at"] or gauge["window"])


def status_of(gauge: Gauge) -> str:
    """The gauge's, except that ContextPulse overflows at the budget's limit, not the window's."""
    return "overflow" if gauge["tokens_left"] <= 0 else gauge["status"]


def percent_used(used: int, limit: int) -> float:
    """A whole number is an int, so that JSON has no decimal point, as in JavaScript."""
    percent = round(100 * used / limit, 2)
    return int(percent) if percent.is_integer() else percent


def _budget(used: int, limit: int) -> Json:
    return {"used": used, "limit": limit, "percentUsed": percent_used(used, limit)}


def _winner(change: float) -> str:
    return "tie" if not change else "b" if change < 0 else "a"
