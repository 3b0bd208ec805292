"""How many more requests fit."""

import math
from collections.abc import Sequence

MIN_STEPS = 3
_RECENT_STEPS = 20
_USUAL_GROWTH = 1_200  # tokens a request, over many real runs
# Real growth comes in bursts, so a few steps say little about the next ones. The usual growth
# counts as this many steps times the recent ones' relative variance: none when they are steady.
_USUAL_WEIGHT = 12
_LOW_SHARE = 0.55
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
    weight = _USUAL_WEIGHT * sum((step / mean - 1) ** 2 for step in steps) / len(steps)
    expected = tokens_left * (len(steps) + weight) / (sum(steps) + weight * _USUAL_GROWTH)
    if expected < 2:
        return 0, min(_SPREAD, 2 + math.ceil(2 * expected))
    low = round(expected * _LOW_SHARE)
    return low, low * _SPREAD
