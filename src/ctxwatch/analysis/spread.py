"""Whether two sets of runs differ by more than their runs differ among themselves."""

from collections.abc import Sequence
from math import comb
from statistics import median

from ctxwatch.core.events import Json

_MOST_CHANCE = 0.05


def are_enough(count_a: int, count_b: int) -> bool:
    """Of all orders that like runs can fall in, two put one set wholly below the other."""
    return 2 / comb(count_a + count_b, count_a) <= _MOST_CHANCE


def spread_of(a: Sequence[float], b: Sequence[float]) -> Json:
    is_apart = max(a) < min(b) or max(b) < min(a)
    return {"a": _range(a), "b": _range(b), "is_clear": is_apart and are_enough(len(a), len(b))}


def _range(values: Sequence[float]) -> Json:
    return {"low": min(values), "median": median(values), "high": max(values)}
