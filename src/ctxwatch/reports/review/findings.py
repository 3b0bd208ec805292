"""What all findings have in common, and the charges that they are made from."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from ctxwatch.analysis.charges import Breakdown, Charge
from ctxwatch.clients import client_named
from ctxwatch.clients.remedies import Paste, Remedies
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.runs import StoredRun

_MOST_CHARS = 120
_Key = TypeVar("_Key", bound=Hashable)


class RunCharge(NamedTuple):
    stored: StoredRun
    charge: Charge


class Proposal(NamedTuple):
    """A change to make. Each charge belongs to one proposal at most."""

    kind: str
    title: str
    charges: Sequence[RunCharge]  # all of one client
    finding: str
    action: str
    paste: Paste | None = None
    details: Sequence[str] = ()
    is_estimate: bool = False


class Scope:
    """One client's runs under review, the latest first."""

    def __init__(
        self, workspace: Workspace, client: str, runs: Sequence[tuple[StoredRun, Breakdown]]
    ) -> None:
        self.workspace, self.runs = workspace, runs
        self.client, self._projects = client_named(client), workspace.project_names()
        self.remedies = self.client.remedies or Remedies()

    def charges(self, kind: str) -> list[RunCharge]:
        return [
            RunCharge(stored, charge)
            for stored, breakdown in self.runs
            for charge in breakdown.charges
            if charge.kind == kind
        ]

    def show(self, text: str) -> str:
        return self.workspace.show(text, _MOST_CHARS)

    def name_of(self, project: str | None) -> str:
        return self._projects.name(project)


def grouped(
    charges: Iterable[RunCharge], key: Callable[[RunCharge], _Key]
) -> dict[_Key, list[RunCharge]]:
    """The dearest group first."""
    groups: dict[_Key, list[RunCharge]] = {}
    for each in charges:
        groups.setdefault(key(each), []).append(each)
    return dict(sorted(groups.items(), key=lambda group: -cost_of(group[1])))


def by_subject(each: RunCharge) -> str:
    return each.charge.subject


def by_project(each: RunCharge) -> str | None:
    return each.stored.project


def cost_of(charges: Iterable[RunCharge]) -> float:
    return sum(each.charge.cost for each in charges)


def times_of(charges: Iterable[RunCharge]) -> int:
    return sum(each.charge.times for each in charges)


def tokens_of(charges: Iterable[RunCharge]) -> int:
    return sum(each.charge.tokens for each in charges)


def mean_tokens(charges: Sequence[RunCharge]) -> int:
    return tokens_of(charges) // max(1, times_of(charges))


def cost_by_run(charges: Iterable[RunCharge]) -> dict[str, float]:
    """The dearest first."""
    costs: dict[str, float] = {}
    for stored, charge in charges:
        costs[stored.run.id] = costs.get(stored.run.id, 0) + charge.cost
    return dict(sorted(costs.items(), key=lambda run: (-run[1], run[0])))
