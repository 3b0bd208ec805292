"""The prices of two things that did not happen: a compaction, and a cache that lasts an hour."""

from ctxwatch.analysis.cache import RatesFor
from ctxwatch.core.events import Request, Round
from ctxwatch.core.prices import cost_of_round

KEPT_TOKENS = 20_000  # of the history, by a compaction
_SUMMARY_TOKENS = 4_000


def compaction_cost(before: Request, window_tokens: int, rates_for: RatesFor) -> float:
    """Of compacting just before a request: read the window, write a summary, cache what is kept."""
    compaction = Round(
        model=before.model,
        context_tokens=window_tokens,
        output_tokens=_SUMMARY_TOKENS,
        cache_creation_tokens=KEPT_TOKENS,
        cache_read_tokens=window_tokens,
        tier=before.tier,
    )
    return _dollars(compaction, before.at, rates_for)


def hour_cache_surcharge(request: Request, rates_for: RatesFor) -> float:
    """How much more its writes to the cache would have cost, had they all been for an hour."""
    if request.cache_creation_tokens == request.cache_creation_1h_tokens:
        return 0
    actual = request.rounds()[0]
    for_an_hour = actual._replace(cache_creation_1h_tokens=actual.cache_creation_tokens)
    return _dollars(for_an_hour, request.at, rates_for) - _dollars(actual, request.at, rates_for)


def _dollars(counts: Round, at: int, rates_for: RatesFor) -> float:
    cost = cost_of_round(counts, at, rates_for(counts.model) if counts.model else [])
    return cost.total if cost else 0
