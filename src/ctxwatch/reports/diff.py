"""Two runs compared, or two sets of runs."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from ctxwatch.analysis.diff import Side, are_enough, compare, compare_medians, spread_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, Request
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import History
from ctxwatch.reports.runs import describe
from ctxwatch.reports.usage import total_of
from ctxwatch.sources.discovery import running_sessions
from ctxwatch.store import runs, spending

FIGURES = (
    "startup_tokens", "peak_tokens", "tokens", "cost_usd", "requests", "tool_calls",
    "reread_tokens", "compactions", "loops",
)  # fmt: skip


def sets_diff(workspace: Workspace, a: Iterable[History], b: Iterable[History]) -> Json:
    """With several runs on a side, tools and loops are those of the median run by tokens."""
    sets = [
        sorted((_side(workspace, each) for each in side), key=lambda pair: pair[1].tokens)
        for side in (a, b)
    ]
    (figures_a, side_a), (figures_b, side_b) = (each[(len(each) - 1) // 2] for each in sets)
    all_a, all_b = ([figures for figures, _ in each] for each in sets)
    for side in (all_a, all_b):
        run_id, times = Counter(each["run"]["id"] for each in side).most_common(1)[0]
        if times > 1:
            raise CtxwatchError(f"the run {one_line(run_id)} is named twice on one side")
    spread = _spread(all_a, all_b)
    compared = compare(side_a, side_b)
    if len(all_a + all_b) > 2:
        compared |= compare_medians(*(spread["tokens"][side]["median"] for side in "ab"))
    return {
        "a": figures_a,
        "b": figures_b,
        **compared,
        "runs_a": len(all_a),
        "runs_b": len(all_b),
        "spread": spread,
        "caution": _caution(all_a, all_b, spread["tokens"]["is_clear"]),
    }


def _spread(a: list[Json], b: list[Json]) -> Json:
    """Without the figures that some run lacks."""
    known = [key for key in FIGURES if all(each[key] is not None for each in a + b)]
    if any(each["unpriced_models"] for each in a + b):
        known = [key for key in known if key != "cost_usd"]
    return {key: spread_of([each[key] for each in a], [each[key] for each in b]) for key in known}


def _caution(a: list[Json], b: list[Json], is_clear: bool) -> str:
    sentences = []
    if not are_enough(len(a), len(b)):
        sentences.append(
            f"{plural(len(a), 'run')} against {len(b)} is too few to tell a change from chance."
            " Give four a side: ctxwatch diff A1,A2,A3,A4 B1,B2,B3,B4."
        )
    elif not is_clear:
        sentences.append("The two sides overlap in tokens, so the difference may be chance.")
    facts = ("client", "model", "project")
    if unlike := [key for key in facts if len({each["run"][key] for each in a + b}) > 1]:
        sentences.append(f"The runs differ in {' and '.join(unlike)}.")
    return " ".join(sentences)


def _side(workspace: Workspace, history: History) -> tuple[Json, Side]:
    replay = history.replay
    tracker = replay.monitor.tracker
    spent = total_of(workspace, chain(replay.steps.paid(), _subagent_requests(workspace, history)))
    calls = [call._replace(name=workspace.show(call.name)) for call in replay.calls]
    # Where nobody reported requests, what entered the window is all that is known.
    tokens = spent["total_tokens"] or (0 if tracker.measured else tracker.used)
    reread = sum(round(each.tokens) for each in replay.rereads)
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
        "reread_tokens": None if replay.rereads.lacks_text else reread,
        "compactions": len(replay.compactions),
        "loops": len(replay.loops),
        "growth": [step.request.context_tokens for step in replay.steps],
    }
    looping = [workspace.show(loop["tool"]) for loop in replay.loops if loop["tool"]]
    return figures, Side(tokens, calls, looping)


def _subagent_requests(workspace: Workspace, history: History) -> list[Request]:
    """Spending includes subagents, or a run that delegates everything would always win."""
    if history.stored is None:
        return [request for replay in history.subagents for request in replay.steps.paid()]
    descendants = runs.family(workspace.db, history.stored)[1:]
    return [r for each in descendants for r in spending.requests_of(workspace.db, each.key)]
