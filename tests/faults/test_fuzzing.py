"""A taste of benchmarks/fuzz.py, and all that it has found."""

import random
from pathlib import Path

import pytest

from tests.faults.targets import TARGETS
from tests.support.services import store_in

FINDS = sorted((Path(__file__).parents[1] / "fixtures" / "finds").iterdir())


@pytest.fixture
def target(name, home, request, monkeypatch):
    if TARGETS[name].needs_postgres:
        url = request.getfixturevalue("postgres").new_database()
        for variable, value in store_in(url, home).items():
            monkeypatch.setenv(variable, value)
    return TARGETS[name]


@pytest.mark.parametrize(
    ("name", "path"),
    [pytest.param(path.name.partition("-")[0], path, id=path.stem) for path in FINDS],
)
def test_a_find_stays_fixed(target, path):
    target.run(path.read_bytes())


@pytest.mark.parametrize("name", TARGETS)
def test_seeded_mutations_break_nothing(target):
    seeds, chance = target.seeds(), random.Random(1)
    for _ in range(2):
        target.run(target.mutated(chance.choice(seeds), chance, chance.choice(seeds)))
