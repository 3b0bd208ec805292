"""Runs whose tool calls an agent reports one by one, against the limit of their session."""

from typing import Any
from uuid import uuid4

from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.compat.contextpulse.shapes import budget_of, percent_used, status_of
from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import End, Facts, Item, Json, Run, handle_of, now
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.core.wording import iso_time
from ctxwatch.formats.reader import label_of, result_digest
from ctxwatch.formats.values import compact_json
from ctxwatch.ingest.reported import opening, own_run
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import budget_sessions, history, runs
from ctxwatch.store.budget_sessions import BudgetSession
from ctxwatch.store.runs import StoredRun

_CALL_TOKENS = 4


def start_session(
    workspace: Workspace, session_id: str | None, label: str | None, limit: int | None
) -> BudgetSession:
    """Idempotent: a session that exists is returned unchanged."""
    label = label and workspace.as_stored(label)
    new = BudgetSession(
        session_id or str(uuid4()), label, limit or workspace.settings.context_limit, now()
    )
    with workspace.db.writing(new.id):
        budget_sessions.add(workspace.db, new, workspace.own_user)
        return budget_sessions.get(workspace.db, new.id) or new


def start_run(
    workspace: Workspace, session_id: str, run_id: str | None, label: str | None, cwd: str | None
) -> str:
    db, run_id = workspace.db, run_id or str(uuid4())
    with db.writing(session_id, run_id):
        session = budget_sessions.get(db, session_id)
        if session is None:
            raise NotFoundError(f"unknown session {session_id!r}: call cp_start_session first")
        budget_sessions.check_change(db, session_id)
        if stored := own_run(workspace, run_id, BUDGET):
            workspace.viewer.check_change(stored.origin.user, run_id)
        else:
            run = opening(workspace, Run(run_id, session_id, BUDGET, now(), cwd=cwd, label=label))
            workspace.recorder.write(run_id, [run, Facts(window=session.limit)])
            budget_sessions.set_end(db, session_id, None)
    return run_id


def track_call(
    workspace: Workspace,
    run_id: str,
    session_id: str,
    tool: str,
    arguments: Any,
    output: Any,
    duration_ms: int,
) -> Json:
    call_id = str(uuid4())
    input_tokens = count_tokens(tool) + count_tokens(_as_text(arguments)) + _CALL_TOKENS
    output_tokens = count_tokens(_as_text(output))
    with workspace.db.writing(run_id):
        run, at = _find(workspace, run_id).run, now()
        if run.session_id != session_id:
            raise CtxwatchError(
                f"run {run_id!r} belongs to session {run.session_id!r}, not to {session_id!r}"
            )
        times, tokens = (at - duration_ms, at), (input_tokens, output_tokens)
        workspace.recorder.write(
            run_id, call_items(run_id, call_id, tool, arguments, output, times, tokens)
        )
        stored = _find(workspace, run_id)
    budget = _budget_with_status(workspace, stored)
    tracked = {
        "toolCallId": call_id,
        "inputTokens": input_tokens,
        "outputTokens": output_tokens,
        "totalTokens": input_tokens + output_tokens,
        **budget,
        "alert": None if budget["budgetStatus"] == "ok" else budget["budgetStatus"],
    }
    loop = workspace.monitor_of(stored).loops.current
    if loop and (loop["tool"], loop["ended_at"]) == (tool, at):
        name, count = workspace.show(tool), loop["count"]
        advice = f"Loop detected: {name}, {count} times. Try another approach."
        tracked["loop"] = {"toolName": name, "count": count, "message": advice}
    return tracked


def call_items(
    run_id: str,
    call_id: str,
    tool: str,
    arguments: Any,
    output: Any,
    times: tuple[int, int],
    tokens: tuple[int, int],
) -> list[Item]:
    """The call and its result, each with its time and its tokens."""

    def item(block: int, kind: str, value: Any, label: str = "") -> Item:
        text, handle = _as_text(value), handle_of(run_id, call_id, block)
        bare = Item(handle, call_id, times[block], kind, 0, text, label, tokens[block])
        return bare._replace(tool=tool, call_id=call_id, digest=result_digest(text, False))

    return [
        item(0, ev.TOOL_INPUTS, arguments, label_of(arguments)),
        item(1, ev.TOOL_RESULTS, output),
    ]


def budget_now(workspace: Workspace, run_id: str) -> Json:
    gauge = workspace.monitor_of(_find(workspace, run_id)).gauge()
    return {**budget_of(gauge), "status": status_of(gauge), "remaining": gauge["tokens_left"]}


def run_summary(workspace: Workspace, run_id: str) -> Json:
    totals, timeline = {ev.TOOL_INPUTS: 0, ev.TOOL_RESULTS: 0}, list[Json]()
    with workspace.db.reading():
        stored = _find(workspace, run_id)
        for event in history.events_of(workspace.db, stored):
            if type(event) is Item and event.kind in totals:
                totals[event.kind] += event.media_tokens
                if event.kind == ev.TOOL_RESULTS:
                    timeline.append({"at": iso_time(event.at), "used": sum(totals.values())})
    budget = _budget_with_status(workspace, stored)
    limit = budget["budget"]["limit"]
    return {
        "runId": run_id,
        "label": workspace.show(stored.run.label or "") or None,
        "startedAt": iso_time(stored.run.at),
        "totalInputTokens": totals[ev.TOOL_INPUTS],
        "totalOutputTokens": totals[ev.TOOL_RESULTS],
        "totalTokens": sum(totals.values()),
        "toolCallCount": len(timeline),
        **budget,
        "timeline": [{**point, "pct": percent_used(point["used"], limit)} for point in timeline],
    }


def end_run(workspace: Workspace, run_id: str) -> None:
    db = workspace.db
    with db.writing(_find(workspace, run_id).run.session_id, run_id):
        stored, at = _find(workspace, run_id), now()
        if workspace.monitor_of(stored).tracker.ended_at:
            return
        workspace.recorder.write(run_id, [End(at)])
        siblings = runs.of_session(db, stored.run.session_id, BUDGET)
        if all(workspace.monitor_of(each).tracker.ended_at for each in siblings):
            budget_sessions.set_end(db, stored.run.session_id, at)


def _find(workspace: Workspace, run_id: str) -> StoredRun:
    if stored := own_run(workspace, run_id, BUDGET):
        return stored
    raise NotFoundError(f"Run not found: {run_id!r}; cp_start_run creates one")


def _as_text(value: Any) -> str:
    return value if type(value) is str else "" if value is None else compact_json(value)


def _budget_with_status(workspace: Workspace, stored: StoredRun) -> Json:
    gauge = workspace.monitor_of(stored).gauge()
    return {"budget": budget_of(gauge), "budgetStatus": status_of(gauge)}
