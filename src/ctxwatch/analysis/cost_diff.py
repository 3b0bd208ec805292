"""Why one run cost more than another."""

from collections.abc import Iterable, Sequence
from statistics import median

from ctxwatch.analysis.cache import RatesFor, Rebuild
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.events import Json, Request
from ctxwatch.core.prices import cost_of
from ctxwatch.core.wording import money

REASONS = {
    "cache": "cache misses",
    "model": "the model's prices",
    "output": "output",
    "context": "carried context",
}
NO_DIFFERENCE: Json = {
    "cheaper": None,
    "cost_change_usd": None,
    "cost_reasons": None,
    "cost_summary": "",
}
_CENT = 0.005  # what rounds to one


def cost_by_reason(family: Iterable[Replay], model: str, rates_for: RatesFor) -> dict[str, float]:
    """The cost of a run and its subagents, in parts that add up to it.

    All parts but `model` are at this model's standard prices, so that they compare between runs.
    """
    parts = dict.fromkeys(REASONS, 0.0)
    for replay in family:
        missed = _missed_tokens(replay)
        for request in replay.steps.paid():
            alike = _as_sent_to(model, request)
            paid, cost = cost_of(request, rates_for), cost_of(alike, rates_for)
            if paid and cost:
                miss = Rebuild(alike, missed.get(request.id, 0), "", 0).cost(rates_for) or 0
                parts["model"] += paid.total - cost.total
                parts["output"] += cost.output
                parts["cache"] += miss
                parts["context"] += cost.total - cost.output - miss
    return parts


def _as_sent_to(model: str, request: Request) -> Request:
    rounds = tuple(each._replace(model=model, tier="") for each in request.extra_rounds)
    return request._replace(model=model, tier="", extra_rounds=rounds)


def _missed_tokens(replay: Replay) -> dict[str, int]:
    """What a perfect cache would have served too. Unlike rebuilds, it covers having no cache."""
    starts = {record.after_requests for record in replay.compactions}
    missed, before = {}, 0
    for number, (request, _) in enumerate(replay.steps):
        repeated = 0 if number in starts else min(before, request.context_tokens)
        uncached = request.input_tokens + request.cache_creation_tokens
        missed[request.id] = max(0, min(uncached, repeated - request.cache_read_tokens))
        before = request.context_tokens
    return missed


def compare_costs(a: Sequence[dict[str, float]], b: Sequence[dict[str, float]]) -> Json:
    """Each run comes as its `cost_by_reason`. Sets of runs go by their medians."""
    cost_a, cost_b = (median(sum(run.values()) for run in side) for side in (a, b))
    change = round(cost_b - cost_a, 6)
    reasons = {
        key: round(median(run[key] for run in b) - median(run[key] for run in a), 6) + 0.0
        for key in REASONS
    }
    cheaper = "tie" if not change else "b" if change < 0 else "a"
    summary = "Both cost the same."
    if change:
        subject = "Run" if len(a) + len(b) == 2 else "The median run of side"
        share = abs(change) / max(cost_a, cost_b)
        summary = f"{subject} {cheaper.upper()} cost {money(abs(change))} less ({share:.0%})"
        savings = {key: each if change > 0 else -each for key, each in reasons.items()}
        ranked = sorted(savings.items(), key=lambda pair: -pair[1])
        why = [
            f"{money(abs(saved))} {'less' if saved > 0 else 'more'} for {REASONS[key]}"
            for key, saved in ranked
            if abs(saved) >= _CENT
        ]
        summary += f": {', '.join(why)}." if why else "."
    return {
        "cheaper": cheaper,
        "cost_change_usd": change,
        "cost_reasons": reasons,
        "cost_summary": summary,
    }
