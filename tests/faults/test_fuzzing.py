"""A taste of benchmarks/fuzz.py, and all that it has found."""

import random
from pathlib import Path

import pytest

from tests.faults.mutation import mutated
from tests.faults.targets import TARGETS

FINDS = sorted((Path(__file__).parents[1] / "fixtures" / "finds").iterdir())


@pytest.mark.parametrize("path", FINDS, ids=lambda path: path.stem)
def test_a_find_stays_fixed(path):
    target, _ = TARGETS[path.name.partition("-")[0]]
    target(path.read_bytes())


@pytest.mark.parametrize("name", TARGETS)
def test_seeded_mutations_break_nothing(name):
    (target, make_seeds), chance = TARGETS[name], random.Random(1)
    seeds = make_seeds()
    for _ in range(6):
        target(mutated(chance.choice(seeds), chance, chance.choice(seeds)))
