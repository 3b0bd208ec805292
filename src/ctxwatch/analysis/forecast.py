"""How many more requests fit."""

import math
from collections.abc import Sequence

MIN_STEPS = 3
_RECENT_STEPS = 12
_USUAL_GROWTH = 1_200  # tokens a request, over many real runs
# When growth is bursty, the usual rate predicts better than the recent mean. So it is a prior, with
# a weight in steps of this times the squared relative variance: zero for steady growth.
_USUAL_WEIGHT = 400
_LOW_SHARE = 0.5
_SPREAD = 5


def requests_left(tokens_left: int, growth: Sequence[int]) -> tuple[int, int] | None:
    if len(growth) < MIN_STEPS:
        return None
    if tokens_left <= 0:
        return 0, 1
    steps = [max(0, step) for step in growth[-_RECENT_STEPS:]]
    mean = sum(steps) / len(steps)
    if not mean:
        return None
    variance = sum((step / mean - 1) ** 2 for step in steps) / len(steps)
    weight = _USUAL_WEIGHT * variance**2
    rate = (sum(steps) + weight * _USUAL_GROWTH) / (len(steps) + weight)
    # The rate is at least the lower quartile: a run whose steps are mostly large is a fast one.
    expected = tokens_left / max(rate, sorted(steps)[len(steps) // 4])
    if expected < 2:
        return 0, min(_SPREAD, 2 + math.ceil(2 * expected))
    low = math.ceil(expected * _LOW_SHARE)
    return low, low * _SPREAD
