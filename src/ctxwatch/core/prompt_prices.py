"""What a prompt's tokens cost now, in a form that the status line can keep and use unaided."""

from ctxwatch.core import prices
from ctxwatch.core.events import Json, Round

_DAY_MS = 86_400_000
_LONGEST_VALID_MS = 7 * _DAY_MS


def prompt_prices(model: str, tier: str, at: int) -> Json:
    """`steps` hold `until` a time, and are none for a model without a price.

    Each is the prompt size above which it applies, then the dollars for a token that is read from
    the cache, written to it, and written for an hour.
    """
    rates, steps = prices.rates_of(model), []
    for above in sorted({-1, *prices.step_starts(rates)}):
        token = Round(model, context_tokens=above + 1, output_tokens=0, tier=tier)
        written = token._replace(cache_creation_tokens=1)
        kinds = (
            token._replace(cache_read_tokens=1),
            written,
            written._replace(cache_creation_1h_tokens=1),
        )
        if costs := [
            cost.total for kind in kinds if (cost := prices.cost_of_round(kind, at, rates))
        ]:
            steps.append([above, *costs])
    changes = [rate["since"] for rate in rates]
    if any(rate["daily_from"] for rate in rates):
        today = at - at % _DAY_MS
        changes += [today + _DAY_MS, *(today + rate["daily_from"] for rate in rates)]
    until = min([at + _LONGEST_VALID_MS, *(change for change in changes if change > at)])
    return {"table": prices.table_file(), "until": until, "steps": steps}
