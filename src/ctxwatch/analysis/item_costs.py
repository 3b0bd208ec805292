"""What each item cost: its tokens in every request that carried it, at the prices paid."""

from collections import defaultdict

from ctxwatch.analysis.cache import RatesFor
from ctxwatch.analysis.cost_meter import FREE, CostMeter, token_prices
from ctxwatch.analysis.ledger import Entry
from ctxwatch.analysis.replay import Replay


class ItemCost:
    __slots__ = ("dollars", "requests", "tokens")

    def __init__(self) -> None:
        self.dollars = 0.0
        self.requests = 0  # that carried it
        self.tokens = 0  # at its largest


def item_costs(replay: Replay, rates_for: RatesFor) -> dict[Entry, ItemCost]:
    """They add up to the input cost of the run's requests. Empty if none has a price."""
    costs: defaultdict[Entry, ItemCost] = defaultdict(ItemCost)
    meter: CostMeter[Entry] = CostMeter()
    billed = {request.id: request for request in replay.steps.billed()}
    start, is_priced = 0, False
    for number, (request_id, end) in enumerate(replay.changes_sent.items()):
        changes: dict[Entry, int] = {}
        for entry, tokens in replay.ledger.changes[start:end]:
            changes[entry] = changes.get(entry, 0) + tokens
        start, remaining = end, len(replay.changes_sent) - number
        for entry, tokens in changes.items():
            cost, before = costs[entry], meter.held[entry]
            # On entering, it counts all remaining requests. On leaving, it gives back the rest.
            cost.requests += remaining * (bool(before + tokens) - bool(before))
            cost.tokens = max(cost.tokens, before + tokens)
            if tokens < 0:
                meter.change(entry, tokens)
        entering = {entry: tokens for entry, tokens in changes.items() if tokens > 0}
        new = sum(entering.values())
        prices = token_prices(billed[request_id], new, meter.total_held, rates_for)
        meter.charge(prices or FREE, entering.items())
        is_priced = is_priced or prices is not None
    for entry, cost in costs.items():
        cost.dollars = meter.cost_of(entry)
    return dict(costs) if is_priced else {}
