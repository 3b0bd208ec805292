"""Shares the input cost of a run's requests among whatever holds tokens in its window."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

from ctxwatch.analysis.cache import RatesFor
from ctxwatch.core.events import Request
from ctxwatch.core.prices import cost_of, cost_of_round

_Key = TypeVar("_Key", bound=Hashable)


class TokenPrices(NamedTuple):
    """What one request paid for a token, in dollars."""

    new: float  # one that it was the first to send
    old: float  # one that an earlier request had sent


FREE = TokenPrices(0, 0)


class CostMeter(Generic[_Key]):
    """Works like an electricity meter, so that a request need not visit everything in the window.

    The reading is what one token would have cost, had every request so far carried it. A token
    costs the reading when it leaves the window, minus the reading when it entered.
    """

    def __init__(self) -> None:
        self.held: defaultdict[_Key, int] = defaultdict(int)  # tokens in the window now
        self.total_held = 0
        self._reading = 0.0
        self._offsets: defaultdict[_Key, float] = defaultdict(float)

    def change(self, key: _Key, tokens: int) -> None:
        """Add tokens between two requests, or with a negative count, take them out."""
        self.held[key] += tokens
        self.total_held += tokens
        self._offsets[key] -= tokens * self._reading

    def charge(self, prices: TokenPrices, entering: Iterable[tuple[_Key, int]]) -> None:
        """Charge one request: for the tokens held, and for those that enter with it."""
        self._reading += prices.old
        for key, tokens in entering:
            self.change(key, tokens)
            self._offsets[key] += tokens * prices.new

    def cost_of(self, key: _Key) -> float:
        return self._offsets[key] + self.held[key] * self._reading


def token_prices(request: Request, new: int, old: int, rates_for: RatesFor) -> TokenPrices | None:
    """For a request with so many new and old tokens. None if its model has no price.

    New tokens are the first to have missed the cache. The old ones share the rest of the bill.
    """
    own = cost_of_round(request.rounds()[0], request.at, rates_for(request.model or ""))
    whole = cost_of(request, rates_for) if request.extra_rounds else own
    if own is None or whole is None:
        return None
    bill = whole.total - whole.output
    if not old:
        return TokenPrices(new=bill / max(1, new), old=0)
    uncached = request.input_tokens + request.cache_creation_tokens
    for_new = (own.input + own.cache_write) * min(new, uncached) / max(1, uncached)
    for_new += own.cache_read * min(1, max(0, new - uncached) / max(1, request.cache_read_tokens))
    return TokenPrices(new=for_new / max(1, new), old=(bill - for_new) / old)
