"""The figures that a benchmark hands to `python -m benchmarks`, and their table."""

import json
import os
from typing import NamedTuple

VARIABLE = "BENCHMARK_FIGURES"


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    peer: tuple[str, float] | None = None  # measured in the same run, in the same unit
    at_most: float | None = None
    at_least: float | None = None
    most_times_peer: float | None = None

    def cells(self):
        peer = ratio = target = ""
        verdicts = []
        if self.peer:
            peer = f"{self.peer[0]}: {_amount(self.peer[1], self.unit)}"
            ratio = _amount(self.value / self.peer[1], "") if self.peer[1] else ""
        if self.most_times_peer:
            target = f"ratio ≤ {self.most_times_peer:g}"
            verdicts.append(self.value <= self.most_times_peer * self.peer[1])
        if self.at_most:
            target = f"≤ {_amount(self.at_most, self.unit)}"
            verdicts.append(self.value <= self.at_most)
        if self.at_least:
            target = f"≥ {_amount(self.at_least, self.unit)}"
            verdicts.append(self.value >= self.at_least)
        target += "" if all(verdicts) else ", **missed**"
        return self.name, _amount(self.value, self.unit), peer, ratio, target


def figure(*arguments, **keywords):
    """Does nothing when a benchmark is run by itself."""
    line = json.dumps(Figure(*arguments, **keywords))
    if path := os.environ.get(VARIABLE):
        with open(path, "a", encoding="utf-8") as file:
            print(line, file=file)


def table(path):
    rows = [Figure(*json.loads(line)).cells() for line in path.read_text("utf-8").splitlines()]
    head = ["| | ctxwatch | Beside | Ratio | Target |", "|---|--:|---|--:|---|"]
    return "\n".join(head + [f"| {' | '.join(cells)} |" for cells in rows])


def _amount(value, unit):
    number = f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"
    return number + (unit if unit in ("", "%") else f" {unit}")
