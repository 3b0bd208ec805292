"""How many more requests fit."""

import math
from collections.abc import Sequence

MIN_STEPS = 3
_RECENT_STEPS = 12
_USUAL_GROWTH = 1_200  # tokens a request, over many real runs
# Real growth comes in bursts, and then the usual growth predicts better than the recent does. It
# counts as this many steps times the square of their relative variance: none when they are steady.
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
    # However uneven the steps, a run in which three of four are large is a fast one.
    expected = tokens_left / max(rate, sorted(steps)[len(steps) // 4])
    if expected < 2:
        return 0, min(_SPREAD, 2 + math.ceil(2 * expected))
    low = math.ceil(expected * _LOW_SHARE)
    return low, low * _SPREAD
