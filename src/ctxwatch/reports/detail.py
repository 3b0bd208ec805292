"""Everything about one run."""

from collections.abc import Iterable

from ctxwatch import events as ev
from ctxwatch.analysis.advice import Advice, advice_for
from ctxwatch.analysis.calls import ToolCall
from ctxwatch.analysis.ledger import Entry, totals_of
from ctxwatch.analysis.replay import CompactionRecord, Step
from ctxwatch.events import Json
from ctxwatch.ingest.discovery import running_sessions
from ctxwatch.reports.lookup import History
from ctxwatch.reports.proxy_losses import losses_of
from ctxwatch.reports.proxy_runs import saved_tokens
from ctxwatch.reports.runs import describe, describe_loop, describe_stored
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import runs
from ctxwatch.wording import iso_time

LARGEST_ITEMS = 15


def run_detail(workspace: Workspace, history: History) -> Json:
    replay, stored = history.replay, history.stored
    running = running_sessions()
    detail = describe(workspace, replay.monitor, history.project, running)
    contents, calls = replay.ledger.contents(), list(replay.calls)
    if stored:
        children = describe_stored(workspace, runs.children(workspace.db, stored.run.id))
        earlier = runs.earlier_startup_loads(workspace.db, stored)
    else:
        monitors = sorted(
            (r.monitor for r in history.subagents), key=lambda m: (m.run.at, m.run.id)
        )
        own = (monitor for monitor in monitors if monitor.run.parent_id == replay.monitor.run.id)
        children, earlier = [describe(workspace, m, history.project, running) for m in own], []
    note = detail["gauge"]["note"]
    losses = losses_of(workspace, stored) if stored else []
    return {
        **detail,
        "startup_tokens": replay.monitor.tracker.startup_load,
        "saved_tokens": saved_tokens(workspace, stored) if stored else 0,
        "requests": [_request(step) for step in replay.steps],
        "tool_calls": [_tool_call(workspace, call) for call in calls],
        "ledger": totals_of(contents),
        "largest": _largest(workspace, contents),
        "largest_pending": _largest(workspace, replay.ledger.unsent()),
        "compactions": [_compaction(workspace, record) for record in replay.compactions],
        "loops": [describe_loop(workspace, loop) for loop in replay.loops],
        "advice": [_advice(workspace, each) for each in advice_for(replay, calls, earlier)],
        "children": children,
        "problems": [*map(workspace.show, history.problems), *losses, *([note] if note else [])],
    }


def describe_entry(workspace: Workspace, entry: Entry, tokens: int) -> Json:
    return {
        "handle": entry.item.handle if entry.item else None,
        "kind": entry.kind,
        "tool": workspace.show(entry.tool) or None,
        "label": workspace.show(entry.label),
        "tokens": tokens,
    }


def _request(step: Step) -> Json:
    request = step.request
    return {
        "id": request.id,
        "at": iso_time(request.at),
        "context_tokens": request.context_tokens,
        "output_tokens": request.output_tokens,
        "ledger": {kind: n for kind, n in zip(ev.COMPONENTS, step.ledger, strict=True) if n},
    }


def _tool_call(workspace: Workspace, call: ToolCall) -> Json:
    return {
        "id": call.id,
        "name": workspace.show(call.name),
        "label": workspace.show(call.label),
        "at": iso_time(call.at),
        "duration_ms": call.duration_ms,
        "tokens": call.tokens,
        "result_tokens": call.result_tokens,
        "failed": call.failed,
        "handle": call.handle,
        "result_handle": call.result_handle,
        "script_id": call.script,
    }


def _largest(workspace: Workspace, contents: Iterable[tuple[Entry, int]]) -> list[Json]:
    """Items of one file or command count together, under the handle of the largest."""
    groups: dict[object, list[tuple[Entry, int]]] = {}
    for entry, tokens in contents:
        if entry.item and tokens:
            key = (entry.kind, entry.tool, entry.label) if entry.tool else entry
            groups.setdefault(key, []).append((entry, tokens))
    sized = [(sum(tokens for _, tokens in group), group) for group in groups.values()]
    sized.sort(key=lambda pair: -pair[0])
    return [
        {**describe_entry(workspace, max(group, key=lambda e: e[1])[0], total), "count": len(group)}
        for total, group in sized[:LARGEST_ITEMS]
    ]


def _compaction(workspace: Workspace, record: CompactionRecord) -> Json:
    event, note = record.event, None
    if event.encrypted:
        note = "The summary is encrypted, so what it left out cannot be told."
    elif record.lost is None:
        note = "The summary's text is not at hand, so what it left out cannot be told."
    return {
        "at": iso_time(event.at),
        "trigger": workspace.show(event.trigger or "") or None,
        "after_requests": record.after_requests,
        "tokens_before": record.tokens_before,
        "tokens_after": record.tokens_after,
        "encrypted": event.encrypted,
        "summary_handle": record.summary_handle,
        "lost": [
            {"kind": lost.kind, "text": workspace.show(lost.text), "handle": lost.handle}
            for lost in record.lost or ()
        ],
        "note": note,
    }


def _advice(workspace: Workspace, advice: Advice) -> Json:
    return {**advice._asdict(), "item": workspace.show(advice.item)}
