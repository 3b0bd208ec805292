"""Runs whose tool calls an agent reports one by one, against the limit of their session."""

from typing import Any
from uuid import uuid4

from ctxwatch.analysis.gauge import STATUSES, describe_loop
from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import End, Facts, Item, Json, Run, handle_of, now
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.core.wording import iso_time
from ctxwatch.formats.reader import label_of, result_digest
from ctxwatch.formats.values import compact_json
from ctxwatch.ingest.reported import append, opening, own_run
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import budget_sessions, history, runs
from ctxwatch.store.budget_sessions import BudgetSession
from ctxwatch.store.runs import StoredRun

_CALL_TOKENS = 4


def start_session(
    workspace: Workspace, session_id: str | None, label: str | None, limit: int | None
) -> BudgetSession:
    """One that exists stays as it is."""
    label = label and workspace.as_stored(label)
    new = BudgetSession(
        session_id or str(uuid4()), label, limit or workspace.settings.context_limit, now()
    )
    with workspace.db.writing(new.id):
        budget_sessions.add(workspace.db, new)
        return budget_sessions.get(workspace.db, new.id) or new


def start_run(
    workspace: Workspace, session_id: str, run_id: str | None, label: str | None, cwd: str | None
) -> str:
    db, run_id = workspace.db, run_id or str(uuid4())
    with db.writing(session_id, run_id):
        session = budget_sessions.get(db, session_id)
        if session is None:
            raise NotFoundError(f"unknown session {session_id!r}: call cp_start_session first")
        if own_run(workspace, run_id, BUDGET) is None:
            run = opening(workspace, Run(run_id, session_id, BUDGET, now(), cwd=cwd, label=label))
            append(workspace, run_id, [run, Facts(window=session.limit)])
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
        append(
            workspace, run_id, call_items(run_id, call_id, tool, arguments, output, times, tokens)
        )
        stored = _find(workspace, run_id)
    loop = workspace.monitor_of(stored).loops.current
    is_in_loop = loop is not None and loop["tool"] == tool and loop["ended_at"] == at
    return {
        "id": call_id,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "budget": _budget(workspace, stored),
        "loop": describe_loop(loop, workspace.show) if loop and is_in_loop else None,
    }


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


def budget_of(workspace: Workspace, run_id: str) -> Json:
    return _budget(workspace, _find(workspace, run_id))


def run_summary(workspace: Workspace, run_id: str) -> Json:
    totals, timeline = {ev.TOOL_INPUTS: 0, ev.TOOL_RESULTS: 0}, []
    with workspace.db.reading():
        stored = _find(workspace, run_id)
        for event in history.events_of(workspace.db, stored):
            if type(event) is Item and event.kind in totals:
                totals[event.kind] += event.media_tokens
                if event.kind == ev.TOOL_RESULTS:
                    timeline.append({"at": iso_time(event.at), "used": sum(totals.values())})
    return {
        "label": workspace.show(stored.run.label or "") or None,
        "started_at": iso_time(stored.run.at),
        "input_tokens": totals[ev.TOOL_INPUTS],
        "output_tokens": totals[ev.TOOL_RESULTS],
        "budget": _budget(workspace, stored),
        "timeline": timeline,
    }


def end_run(workspace: Workspace, run_id: str) -> None:
    db = workspace.db
    with db.writing(_find(workspace, run_id).run.session_id, run_id):
        stored, at = _find(workspace, run_id), now()
        if workspace.monitor_of(stored).tracker.ended_at:
            return
        append(workspace, run_id, [End(at)])
        siblings = runs.of_session(db, stored.run.session_id, BUDGET)
        if all(workspace.monitor_of(each).tracker.ended_at for each in siblings):
            budget_sessions.set_end(db, stored.run.session_id, at)


def _find(workspace: Workspace, run_id: str) -> StoredRun:
    if stored := own_run(workspace, run_id, BUDGET):
        return stored
    raise NotFoundError(f"Run not found: {run_id!r}; cp_start_run creates one")


def _as_text(value: Any) -> str:
    return value if type(value) is str else "" if value is None else compact_json(value)


def _budget(workspace: Workspace, stored: StoredRun) -> Json:
    tracker, settings = workspace.monitor_of(stored).tracker, workspace.settings
    used, limit = tracker.expected, tracker.facts.window or settings.context_limit
    levels = (settings.warning_percent, settings.critical_percent, 100)
    status = STATUSES[sum(100 * used >= level * limit for level in levels)]
    return {"used": used, "limit": limit, "status": status}
