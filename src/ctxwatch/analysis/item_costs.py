"""What each item cost: its tokens in every request that carried it, at the prices paid."""

from collections import Counter

from ctxwatch.analysis.cache import RatesFor
from ctxwatch.analysis.ledger import Entry
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.events import Request
from ctxwatch.core.prices import cost_of, cost_of_round


class ItemCost:
    __slots__ = ("dollars", "held", "requests", "tokens")

    def __init__(self) -> None:
        self.dollars = 0.0
        self.requests = 0  # that carried it
        self.tokens = 0  # at its largest
        self.held = 0  # its tokens in the latest request


def item_costs(replay: Replay, rates_for: RatesFor) -> dict[Entry, ItemCost]:
    """They add up to the input cost of the run's requests. Empty if none has a price.

    To stay linear, it keeps a running total of what one token has cost since the run began.
    Tokens are credited with that total when they enter, and charged with it when they leave.
    """
    costs: dict[Entry, ItemCost] = {}
    paid = {request.id: request for request in replay.steps.paid()}
    running, held, start, is_priced = 0.0, 0, 0, False
    for number, (request_id, end) in enumerate(replay.changes_sent.items()):
        changes: Counter[Entry] = Counter()
        for entry, tokens in replay.ledger.changes[start:end]:
            changes[entry] += tokens
        start, held = end, held + changes.total()
        new = sum(tokens for tokens in changes.values() if tokens > 0)
        prices = token_prices(paid[request_id], new, held - new, rates_for)
        is_priced = is_priced or prices is not None
        new_price, old_price = prices or (0, 0)
        for entry, tokens in changes.items():
            cost = costs.get(entry) or costs.setdefault(entry, ItemCost())
            cost.dollars += tokens * (new_price - old_price - running if tokens > 0 else -running)
            cost.requests += number * (bool(cost.held) - bool(cost.held + tokens))
            cost.held += tokens
            cost.tokens = max(cost.tokens, cost.held)
        running += old_price
    for cost in costs.values():
        cost.dollars += cost.held * running
        cost.requests += len(replay.changes_sent) if cost.held else 0
    return costs if is_priced else {}


def token_prices(
    request: Request, new: int, old: int, rates_for: RatesFor
) -> tuple[float, float] | None:
    """What a request paid for each new token, and for each that an earlier request had sent.

    New tokens are the first to have missed the cache. The old ones share the rest of the bill.
    """
    own = cost_of_round(request.rounds()[0], request.at, rates_for(request.model or ""))
    whole = cost_of(request, rates_for) if request.extra_rounds else own
    if own is None or whole is None:
        return None
    bill = whole.total - whole.output
    if not old:
        return bill / max(1, new), 0
    uncached = request.input_tokens + request.cache_creation_tokens
    for_new = (own.input + own.cache_write) * min(new, uncached) / max(1, uncached)
    for_new += own.cache_read * min(1, max(0, new - uncached) / max(1, request.cache_read_tokens))
    return for_new / max(1, new), (bill - for_new) / old
