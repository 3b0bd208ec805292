import random
from bisect import bisect_left
from itertools import accumulate

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ctxwatch.analysis.forecast import requests_left


@given(
    st.integers(-50_000, 1_000_000),
    st.integers(0, 100_000),
    st.lists(st.integers(-20_000, 90_000), max_size=40),
)
def test_the_range_is_in_order_and_never_falls_with_more_room(tokens_left, more, growth):
    assume(roomier := requests_left(tokens_left + more, growth))
    low, high = requests_left(tokens_left, growth)

    assert 0 <= low <= high <= roomier[1]
    assert low <= roomier[0]


@given(st.integers(1, 60_000), st.integers(50, 20_000))
def test_steady_growth_is_held_by_a_range_that_is_narrow_enough_to_act_on(tokens_left, step):
    low, high = requests_left(tokens_left, [step] * 10)
    truth = len(range(0, tokens_left, step))

    assert truth // 3 <= low <= truth <= high <= 3 * truth + 1


@pytest.mark.parametrize(
    "step",
    [
        lambda chance: round(chance.lognormvariate(6.5, 1.25)),
        lambda chance: chance.randint(1_000, 9_000),
        lambda chance: chance.randint(100, 300),
    ],
    ids=["bursty", "fast", "slow"],
)
def test_uneven_growth_is_held_most_of_the_time(step):
    chance = random.Random(1)
    held = 0
    for _ in range(200):
        steps = [step(chance) for _ in range(1_000)]
        left = chance.randint(1, 60_000)
        low, high = requests_left(left, steps[:20])
        truth = 1 + bisect_left(list(accumulate(steps[20:])), left)
        held += low <= truth <= high

    assert held / 200 >= 0.75
