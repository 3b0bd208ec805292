"""Prices and listed windows from genai-prices, which takes a third of a second to import."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import product
from typing import Any, NamedTuple

from ctxwatch.core.events import Json, Request, Round

# Part of every cache's key. Raise it when a lookup here gives another answer from the same table.
LOOKUP_VERSION = 3
# The counts that cost money, each with its price, then the prices to fall back on.
_PRICE_NAMES = {
    "input_tokens": ("input_mtok",),
    "output_tokens": ("output_mtok",),
    "cache_read_tokens": ("cache_read_mtok", "input_mtok"),
    "cache_creation_tokens": ("cache_write_mtok", "input_mtok"),
    "cache_creation_1h_tokens": ("cache_write_1h_mtok", "cache_write_mtok", "input_mtok"),
}
PRICED_COUNTS = tuple(_PRICE_NAMES)
_MAIN_COUNTS = ("input_tokens", "output_tokens")
_TIER_KEYS = ("speed", "service_tier", "processing")  # by which the table tells its variants apart
# Anthropic's fast mode as a multiple of the standard price, for the models that the table lacks.
_FAST_MULTIPLES = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}
# OpenAI's listed windows of these sizes include 128,000 tokens that only the output may use.
_INPUT_CAPS = {400_000: 272_000, 1_050_000: 922_000}
_DAY_MS = 86_400_000


class Cost(NamedTuple):
    """In dollars."""

    input: float  # neither read from the cache nor written to it
    cache_write: float
    cache_read: float
    output: float

    @property
    def total(self) -> float:
        return sum(self)


def table_file() -> tuple[str, int]:
    """The path and time of change of genai-prices, found without importing it, to key caches."""
    from importlib.util import find_spec  # slow, and a hook with a warm cache never gets here

    spec = find_spec("genai_prices")
    return (spec.origin, os.stat(spec.origin).st_mtime_ns) if spec and spec.origin else ("", 0)


def listed_window(model: str) -> int | None:
    """The most tokens that a request to this model may send."""
    for listing in _listings(model):
        if window := listing.context_window:
            return int(_INPUT_CAPS.get(window, window) if "gpt-" in listing.id else window)
    return None


def rates_of(model: str) -> list[Json]:
    """A model's prices over time, oldest first; none for a model that is not listed.

    Each holds from the day `since` on, and on each day from `daily_from` (UTC) until the next one.
    Its `tiers` give, for each count, the steps `[prompt tokens above, dollars per million]`.
    """
    listings = list(_listings(model))
    if not listings:
        return []
    listing, makers = listings[0], listings[-1]
    is_free = model.endswith(":free")  # a router's offer, which the table may list as the paid one
    rules = [*_constraints(listing), *_constraints(makers)]
    days = {getattr(rule, "start_date", date(1970, 1, 1)) for rule in (None, *rules)}
    hours = {
        getattr(rule, end, time(tzinfo=UTC))
        for rule in (None, *rules)
        for end in ("start_time", "end_time")
    }
    rates = []
    for moment in sorted(datetime.combine(*pair) for pair in product(days, hours)):
        at = int(moment.timestamp() * 1000)
        since, daily_from = at - at % _DAY_MS, at % _DAY_MS
        tiers, makers_tiers = _tiers(listing, moment), _tiers(makers, moment)
        if is_free:
            tiers = {"": {count: [[-1, 0.0]] for count in PRICED_COUNTS}}
        elif all(tiers[""][count][0] == makers_tiers[""][count][0] for count in _MAIN_COUNTS):
            tiers = makers_tiers | tiers  # a seller that passes the price on does so for each tier
        rates.append({"since": since, "daily_from": daily_from, "tiers": tiers})
    return rates


def step_starts(rates: list[Json]) -> set[int]:
    tiers = (tier for rate in rates for tier in rate["tiers"].values())
    return {above for tier in tiers for steps in tier.values() for above, _ in steps[1:]}


def cost_of(request: Request, rates_for: Callable[[str], list[Json]]) -> Cost | None:
    """What a request cost, in parts, with each of its rounds at the price of its own model.

    None if the request's own model has no price. An extra round without one adds nothing.
    """
    own, *extra = (
        cost_of_round(each, request.at, rates_for(each.model) if each.model else [])
        for each in request.rounds()
    )
    return own and Cost(*map(sum, zip(own, *filter(None, extra), strict=True)))


def cost_of_round(billed: Round, at: int, rates: list[Json]) -> Cost | None:
    """Also for the summed counts of rounds that share their price. None without `rates`."""
    if not rates:
        return None
    tiers = _tiers_at(rates, at)
    steps = tiers.get(billed.tier) or tiers[""]

    def dollars(count: str, tokens: int) -> float:
        price: float = [price for above, price in steps[count] if above < billed.context_tokens][-1]
        return max(0, tokens) * price / 1e6

    long_lived = billed.cache_creation_1h_tokens
    return Cost(
        dollars("input_tokens", billed.input_tokens),
        dollars("cache_creation_tokens", billed.cache_creation_tokens - long_lived)
        + dollars("cache_creation_1h_tokens", long_lived),
        dollars("cache_read_tokens", billed.cache_read_tokens),
        dollars("output_tokens", billed.output_tokens),
    )


def lacks_tier(billed: Round, at: int, rates: list[Json]) -> bool:
    """Whether a round gets the standard price only because its tier has none."""
    return bool(rates) and billed.tier not in _tiers_at(rates, at)


def _tiers_at(rates: list[Json], at: int) -> Json:
    at = max(at, 0)
    begun = (r for r in reversed(rates) if r["since"] <= at and r["daily_from"] <= at % _DAY_MS)
    tiers: Json = next(begun)["tiers"]
    return tiers


def _constraints(listing: Any) -> list[Any]:
    """When each of its prices holds."""
    dated = listing.prices if isinstance(listing.prices, list) else []
    return [each.constraint for each in (*dated, *(listing.price_variants or ()))]


def _tiers(listing: Any, moment: datetime) -> Json:
    """The steps of each count, by tier. The standard tier is ""."""

    def steps(context: dict[str, str], multiple: int = 1) -> Json:
        prices = listing.get_prices(moment, context)
        return {count: _steps(prices, names, multiple) for count, names in _PRICE_NAMES.items()}

    tiers = {"": steps({})}
    if multiple := _FAST_MULTIPLES.get(listing.id):
        tiers["fast"] = steps({}, multiple)
    for variant in listing.price_variants or ():
        if variant.constraint is None or variant.constraint.active(moment):
            for key in variant.when.keys() & _TIER_KEYS:
                tiers[variant.when[key]] = steps({key: variant.when[key]})
    return tiers


def _steps(prices: Any, names: tuple[str, ...], multiple: int) -> list[list[float]]:
    price: Any = next((p for n in names if (p := getattr(prices, n, None)) is not None), 0)
    if not hasattr(price, "tiers"):
        return [[-1, float(price * multiple)]]
    tiers = sorted([tier.start, float(tier.price * multiple)] for tier in price.tiers)
    return [[-1, float(price.base * multiple)], *tiers]


def _listings(model: str) -> Iterator[Any]:
    """The table's entries for a name, the best first: the seller's own, then the maker's."""
    from genai_prices.data_snapshot import get_snapshot

    model = model.lower()
    # Clouds and gateways put their prefixes before the maker's name, one after the other.
    starts = (prefix.end() for prefix in re.finditer(r"^|/|(?<=[a-z])\.|-(?=claude-)", model))
    for name in (model[start:] for start in starts):
        is_bedrock = re.match(r"[a-z-]+\.[a-z]", name)
        for seller in ("aws" if is_bedrock else "openrouter" if "/" in name else None, None):
            with suppress(LookupError):
                yield get_snapshot().find_provider_model(name, None, seller, None)[1]
