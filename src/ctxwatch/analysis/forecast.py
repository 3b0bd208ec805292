"""What still fits before a compaction: how many requests, and whether a whole turn."""

import math
from collections.abc import Collection, Sequence

from ctxwatch.core import events as ev
from ctxwatch.core.events import Item

MIN_STEPS = 3
_RECENT_STEPS = 12
_USUAL_GROWTH = 1_200  # tokens a request, over many real runs
# When growth is bursty, the usual rate predicts better than the recent mean. So it is a prior, with
# a weight in steps of this times the squared relative variance: zero for steady growth.
_USUAL_WEIGHT = 400
_LOW_SHARE = 0.5
_SPREAD = 5
# The default for a turn's size is log-normal, with this median and 90th percentile in tokens.
_USUAL_TURN, _LARGE_TURN = 3_700, 23_000
_TURN_SIGMA = math.log(_LARGE_TURN / _USUAL_TURN) / 1.2816
_DEFAULT_WEIGHT = 20  # the default counts as this many of the user's own turns
_KEPT_TURNS = 30  # of one run
LIKELY_TO_FIT = 0.9  # below this, a break between turns is a good moment to compact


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


def chance_to_fit(tokens_left: int, turn_sizes: Collection[int]) -> float:
    """The share of turns that are smaller than the room left: the user's own, and the default."""
    if tokens_left <= 0:
        return 0.0
    usual = math.erfc(math.log(_USUAL_TURN / tokens_left) / _TURN_SIGMA / math.sqrt(2)) / 2
    fitting = sum(size < tokens_left for size in turn_sizes)
    return (fitting + _DEFAULT_WEIGHT * usual) / (len(turn_sizes) + _DEFAULT_WEIGHT)


class Turns:
    """What each turn of a run added, from prompt to answer. Its attributes are plain JSON."""

    def __init__(self) -> None:
        self.past: list[list[int]] = []  # when each began, and its tokens
        self.began_at: int | None = None  # None if the current turn's start was not seen
        self.grown = 0
        self.level: int | None = None  # the window's latest size; None until a request tells it
        self.has_reply = False
        self.is_over = False  # the model spoke last, and called nothing

    def add(self, item: Item, level: int | None) -> None:
        """`level` is the window's size before the item, if that is measured."""
        if item.kind in ev.MODEL_OUTPUT:
            self.has_reply, self.is_over = True, item.kind == ev.ASSISTANT
        elif item.kind in (ev.USER, ev.TOOL_RESULTS):
            if item.kind == ev.USER and (self.has_reply or self.began_at is None):
                self.past = [*self.past, *self._current()][-_KEPT_TURNS:]
                self.began_at, self.grown, self.level = item.at, 0, level
                self.has_reply = False
            self.is_over = False

    def measure(self, level: int | None) -> None:
        """Only growth counts, so a turn keeps its size through a compaction."""
        if level and self.level and level > self.level:
            self.grown += level - self.level
        self.level = level

    def skip_ahead(self) -> None:
        self.began_at = None

    def finished(self) -> list[list[int]]:
        return [*self.past, *self._current()] if self.is_over else self.past

    def _current(self) -> list[list[int]]:
        return [[self.began_at, self.grown]] if self.began_at is not None and self.grown else []
