"""Two runs compared."""

from ctxwatch.analysis.diff import Side, compare
from ctxwatch.events import Json, Request
from ctxwatch.ingest.discovery import running_sessions
from ctxwatch.reports.lookup import History
from ctxwatch.reports.runs import describe
from ctxwatch.reports.usage import total_of
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import runs, spending


def run_diff(workspace: Workspace, a: History, b: History) -> Json:
    (figures_a, side_a), (figures_b, side_b) = _side(workspace, a), _side(workspace, b)
    caution = _caution(figures_a["run"], figures_b["run"])
    return {"a": figures_a, "b": figures_b, **compare(side_a, side_b), "caution": caution}


def _caution(a: Json, b: Json) -> str:
    sentences = [
        "One run on each side is too few to tell a change from chance: runs of one task vary."
        " Repeat both before you conclude."
    ]
    if unlike := [key for key in ("client", "model", "project") if a[key] != b[key]]:
        sentences.append(f"These two differ in {' and '.join(unlike)}.")
    return " ".join(sentences)


def _side(workspace: Workspace, history: History) -> tuple[Json, Side]:
    replay = history.replay
    tracker = replay.monitor.tracker
    spent = total_of(workspace, [*replay.paid.values(), *_subagent_requests(workspace, history)])
    calls = [call._replace(name=workspace.show(call.name)) for call in replay.calls]
    # Where nobody reported requests, what entered the window is all that is known.
    tokens = spent["total_tokens"] or (0 if tracker.measured else tracker.used)
    figures = {
        "run": describe(
            workspace, replay.monitor, history.project, running_sessions(), history.stored
        )["run"],
        "startup_tokens": tracker.startup_load,
        "peak_tokens": tracker.peak or tokens,
        "tokens": tokens,
        "cost_usd": spent["cost_usd"],
        "unpriced_models": spent["unpriced_models"],
        "requests": len(replay.steps),
        "tool_calls": len(calls),
        "compactions": len(replay.compactions),
        "loops": len(replay.loops),
        "growth": [step.request.context_tokens for step in replay.steps],
    }
    looping = [workspace.show(loop["tool"]) for loop in replay.loops]
    return figures, Side(tokens, calls, looping)


def _subagent_requests(workspace: Workspace, history: History) -> list[Request]:
    """Spending includes subagents, or a run that delegates everything would always win."""
    if history.stored is None:
        return [request for replay in history.subagents for request in replay.paid.values()]
    descendants = runs.family(workspace.db, history.stored)[1:]
    return [r for each in descendants for r in spending.requests_of(workspace.db, each.key)]
