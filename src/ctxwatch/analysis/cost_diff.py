"""Why one run cost more than another."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from ctxwatch.analysis.cache import RatesFor, cost_of_miss
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.events import Json, Request
from ctxwatch.core.prices import cost_of
from ctxwatch.core.wording import money

REASONS = {
    "cache": "cache misses",
    "model": "model prices",
    "output": "output",
    "context": "carrying its context",
}
NO_DIFFERENCE: Json = {
    "cheaper": None,
    "cost_change_usd": None,
    "cost_reasons": None,
    "cost_summary": "",
}
_CENT = 0.005  # what rounds to one


class Bill(NamedTuple):
    """The requests of a run and its subagents."""

    requests: list[tuple[Request, int]]  # each with the tokens that missed the cache
    has_unfinished_output: bool

    @classmethod
    def of(cls, family: Sequence[Replay]) -> "Bill":
        requests = [
            (request, replay.cache_misses.get(request.id, 0))
            for replay in family
            for request in replay.steps.billed()
        ]
        return cls(requests, any(each.monitor.tracker.has_unfinished_output for each in family))

    @property
    def main_model(self) -> str:
        return Counter(request.model or "" for request, _ in self.requests).most_common(1)[0][0]


def compare_costs(a: Sequence[Bill], b: Sequence[Bill], rates_for: RatesFor) -> Json:
    """Every request needs a price. Sets of runs go by their medians."""
    bills = [*a, *b]
    # The cheapest of the runs' main models is the yardstick, whichever side it is on.
    parts = min(
        (
            [_cost_by_reason(bill, model, rates_for) for bill in bills]
            for model in sorted({bill.main_model for bill in bills})
        ),
        key=lambda runs: -round(sum(run["model"] for run in runs), 6),
    )
    parts_a, parts_b = parts[: len(a)], parts[len(a) :]
    cost_a, cost_b = (median(sum(run.values()) for run in side) for side in (parts_a, parts_b))
    change = round(cost_b - cost_a, 6)
    reasons = {
        key: round(median(r[key] for r in parts_b) - median(r[key] for r in parts_a), 6) + 0.0
        for key in REASONS
    }
    cheaper = "tie" if not change else "b" if change < 0 else "a"
    noun = "run" if len(bills) == 2 else "side"
    unfinished = [
        f"{noun} {name}"
        for name, side in (("A", a), ("B", b))
        if any(bill.has_unfinished_output for bill in side)
    ]
    sentences = ["Both cost the same."]
    if change:
        subject = "Run" if noun == "run" else "The median run of side"
        share = abs(change) / max(cost_a, cost_b)
        savings = {key: each if change > 0 else -each for key, each in reasons.items()}
        if unfinished:
            del savings["output"]
        sentences = [
            f"{subject} {cheaper.upper()} cost {money(abs(change))} less ({share:.0%}).",
            *_why(savings),
        ]
    if unfinished:
        sentences.append(
            f"The client logged too few output tokens for {' and '.join(unfinished)}, so output is"
            " not compared, and the difference in cost is uncertain."
        )
    return {
        "cheaper": cheaper,
        "cost_change_usd": change,
        "cost_reasons": reasons,
        "cost_summary": " ".join(sentences),
    }


def _cost_by_reason(bill: Bill, model: str, rates_for: RatesFor) -> dict[str, float]:
    """Parts that add up to the bill. All but `model` are at this model's standard prices."""
    parts = dict.fromkeys(REASONS, 0.0)
    for request, missed in bill.requests:
        repriced = _as_sent_to(model, request)
        actual, cost = cost_of(request, rates_for), cost_of(repriced, rates_for)
        if actual and cost:
            miss = (missed and cost_of_miss(repriced, missed, rates_for)) or 0
            parts["model"] += actual.total - cost.total
            parts["output"] += cost.output
            parts["cache"] += miss
            parts["context"] += cost.total - cost.output - miss
    return parts


def _as_sent_to(model: str, request: Request) -> Request:
    rounds = tuple(each._replace(model=model, tier="") for each in request.extra_rounds)
    return request._replace(model=model, tier="", extra_rounds=rounds)


def _why(savings: dict[str, float]) -> list[str]:
    """Where the cheaper run saved, then where it lost some of that again."""
    ranked = sorted(savings.items(), key=lambda pair: -abs(pair[1]))
    saved = [f"{money(each)} on {REASONS[key]}" for key, each in ranked if each >= _CENT]
    lost = [f"{money(-each)} more on {REASONS[key]}" for key, each in ranked if each <= -_CENT]
    clauses = [
        f"{verb} {' and '.join(filter(None, [', '.join(parts[:-1]), parts[-1]]))}"
        for verb, parts in (("saved", saved), ("spent", lost))
        if parts
    ]
    return [f"It {', but '.join(clauses)}."] if clauses else []
