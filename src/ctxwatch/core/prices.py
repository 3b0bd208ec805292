"""Prices and listed windows from genai-prices, which takes a third of a second to import."""

import os
from datetime import UTC, datetime, time
from importlib.util import find_spec
from typing import Any

from ctxwatch.core.events import Json

# The columns of a request that cost money, each with its price, then the price to fall back on.
_PRICE_NAMES = {
    "input_tokens": ("input_mtok",),
    "output_tokens": ("output_mtok",),
    "cache_read_tokens": ("cache_read_mtok", "input_mtok"),
    "cache_creation_tokens": ("cache_write_mtok", "input_mtok"),
    "cache_creation_1h_tokens": ("cache_write_1h_mtok", "cache_write_mtok", "input_mtok"),
}
PRICED_COUNTS = tuple(_PRICE_NAMES)


def table_file() -> tuple[str, int]:
    """The path and time of change of genai-prices, found without importing it, to key caches."""
    spec = find_spec("genai_prices")
    return (spec.origin, os.stat(spec.origin).st_mtime_ns) if spec and spec.origin else ("", 0)


def listed_window(model: str) -> int | None:
    listing = _find(model)
    return listing.context_window if listing else None


def rates_of(model: str) -> list[Json]:
    """A model's prices over time, oldest first; none for a model that is not listed.

    Each has `since`, and for each count the steps `[prompt tokens above, dollars per million]`.
    """
    listing = _find(model)
    if listing is None:
        return []
    dated = listing.prices if isinstance(listing.prices, list) else []
    starts = {getattr(price.constraint, "start_date", None) for price in dated} - {None}
    moments = sorted(datetime.combine(start, time(), UTC) for start in starts if start)
    rates = []
    for moment in (datetime.fromtimestamp(0, UTC), *moments):
        prices = listing.get_prices(moment)
        steps = {count: _steps(prices, names) for count, names in _PRICE_NAMES.items()}
        rates.append({"since": int(moment.timestamp() * 1000), **steps})
    return rates


def step_starts(rates: list[Json]) -> set[int]:
    return {above for rate in rates for count in PRICED_COUNTS for above, _ in rate[count][1:]}


def cost(rates: list[Json], at: int, prompt_tokens: int, counts: dict[str, int]) -> float | None:
    """Dollars for the summed counts of requests that share one rate and one price tier."""
    if not rates:
        return None
    rate = [rate for rate in rates if rate["since"] <= max(at, 0)][-1]
    billed = dict(counts)
    billed["cache_creation_tokens"] -= billed["cache_creation_1h_tokens"]
    dollars = 0.0
    for count in PRICED_COUNTS:
        price = [price for above, price in rate[count] if above < prompt_tokens][-1]
        dollars += max(0, billed[count]) * price / 1e6
    return dollars


def _steps(prices: Any, names: tuple[str, ...]) -> list[list[float]]:
    price: Any = next((p for n in names if (p := getattr(prices, n, None)) is not None), 0)
    if not hasattr(price, "tiers"):
        return [[-1, float(price)]]
    tiers = sorted([tier.start, float(tier.price)] for tier in price.tiers)
    return [[-1, float(price.base)], *tiers]


def _find(model: str) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, None, None)[1]
    except LookupError:
        return None
