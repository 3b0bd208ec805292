"""Two runs compared, or two sets of runs."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ctxwatch.analysis.cost_diff import NO_DIFFERENCE, Bill, compare_costs
from ctxwatch.analysis.diff import Side, are_enough, compare, compare_medians, spread_of
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.costs import replayed_cost, stored_costs
from ctxwatch.reports.lookup import History, find_run, stored_history
from ctxwatch.reports.runs import describe, describe_stored
from ctxwatch.reports.usage import Total, total_of
from ctxwatch.sources.discovery import running_sessions
from ctxwatch.store import runs

FIGURES = (
    "startup_tokens", "peak_tokens", "tokens", "cost_usd", "requests", "tool_calls",
    "reread_tokens", "compactions", "loops",
)  # fmt: skip


class _Measured(NamedTuple):
    figures: Json
    side: Side
    spent: Total
    bill: Bill


def sets_diff(workspace: Workspace, a: Iterable[History], b: Iterable[History]) -> Json:
    """With several runs on a side, tools and loops are those of the median run by tokens."""
    sets: tuple[list[_Measured], ...] = ([], [])
    for measured, histories in zip(sets, (a, b), strict=True):
        measured += (_measure(workspace, history) for history in histories)
        measured.sort(key=lambda each: each.side.tokens)
    middle_a, middle_b = (each[(len(each) - 1) // 2] for each in sets)
    all_a, all_b = ([run.figures for run in each] for each in sets)
    for side in (all_a, all_b):
        run_id, times = Counter(each["run"]["id"] for each in side).most_common(1)[0]
        if times > 1:
            raise CtxwatchError(f"the run {one_line(run_id)} is named twice on one side")
    spread = _spread(all_a, all_b)
    costs = NO_DIFFERENCE
    if "cost_usd" in spread:
        bills_a, bills_b = ([run.bill for run in each] for each in sets)
        costs = compare_costs(bills_a, bills_b, cache(workspace.rates_of))
    compared = compare(middle_a.side, middle_b.side, costs["cheaper"])
    if len(all_a + all_b) > 2:
        compared |= compare_medians(*(spread["tokens"][side]["median"] for side in "ab"))
    return {
        "a": middle_a.figures,
        "b": middle_b.figures,
        **compared,
        **costs,
        "left_out": Total.of(run.spent for each in sets for run in each).left_out(),
        "runs_a": len(all_a),
        "runs_b": len(all_b),
        "spread": spread,
        "caution": _caution(all_a, all_b, spread["tokens"]["is_clear"]),
    }


def names_in(workspace: Workspace, side: str) -> list[str]:
    """The runs of one side, which has commas between them. A run's own id may hold one too."""
    if runs.get(workspace.db, side):
        return [side]
    if names := [name for name in map(str.strip, side.split(",")) if name]:
        return names
    raise CtxwatchError(f"a run's name is missing in {side!r}")


def picked_runs(workspace: Workspace, side: str) -> list[Json]:
    """What a picker shows of each name. An unknown one has no run, and can still be removed."""
    picked = []
    for name in names_in(workspace, side):
        try:
            run = describe_stored(workspace, [find_run(workspace, name)])[0]["run"]
        except NotFoundError:
            run = None
        picked.append({"name": name, "run": run})
    return picked


def _spread(a: list[Json], b: list[Json]) -> Json:
    """Without the figures that some run lacks."""
    known = [key for key in FIGURES if all(each[key] is not None for each in a + b)]
    if any(each["unpriced_models"] or not each["requests"] for each in a + b):
        known = [key for key in known if key != "cost_usd"]
    return {key: spread_of([each[key] for each in a], [each[key] for each in b]) for key in known}


def _caution(a: list[Json], b: list[Json], is_clear: bool) -> str:
    sentences = []
    if not are_enough(len(a), len(b)):
        sentences.append(
            f"{plural(len(a), 'run')} against {len(b)} is too few to tell a change from chance."
            " Compare at least four runs with four others."
        )
    elif not is_clear:
        sentences.append("The two sides overlap in tokens, so the difference may be chance.")
    facts = ("client", "model", "project")
    if unlike := [key for key in facts if len({each["run"][key] for each in a + b}) > 1]:
        listed = ", ".join([*unlike[:-2], " and ".join(unlike[-2:])])
        sentences.append(f"The runs differ in {listed}.")
    return " ".join(sentences)


def _measure(workspace: Workspace, history: History) -> _Measured:
    """Every sum includes subagents, or a run that delegates everything would always win."""
    replay, stored = history.replay, history.stored
    family, tracker = _family(workspace, history), replay.monitor.tracker
    total = total_of(workspace, family)
    spent = total.as_json()
    calls = [
        call._replace(name=workspace.show(call.name)) for each in family for call in each.calls
    ]
    looping = [workspace.show(loop["tool"]) for each in family for loop in each.loops]
    # Where nobody reported requests, what entered the window is all that is known.
    tokens = spent["total_tokens"] or (0 if tracker.measured else tracker.used)
    reread = sum(round(file.tokens) for each in family for file in each.rereads)
    cost = (
        stored_costs(workspace, [stored])[0] if stored else replayed_cost(workspace, replay, family)
    )
    entry = describe(
        workspace, replay.monitor, history.project, running_sessions(), stored, cost=cost
    )
    figures = {
        "run": entry["run"],
        "startup_tokens": tracker.startup_load,
        "peak_tokens": tracker.peak or tokens,
        "tokens": tokens,
        "cost_usd": spent["cost_usd"],
        "unpriced_models": spent["unpriced_models"],
        "requests": sum(len(each.steps) for each in family),
        "tool_calls": len(calls),
        "reread_tokens": None if any(each.rereads.lacks_text for each in family) else reread,
        "compactions": sum(len(each.compactions) for each in family),
        "loops": len(looping),
        "growth": [step.request.context_tokens for step in replay.steps],
    }
    return _Measured(figures, Side(tokens, calls, looping), total, Bill.of(family))


def _family(workspace: Workspace, history: History) -> list[Replay]:
    if history.stored is None:
        return [history.replay, *history.subagents]
    descendants = runs.family(workspace.db, history.stored)[1:]
    return [
        history.replay,
        *(stored_history(workspace, each.run.id).replay for each in descendants),
    ]
