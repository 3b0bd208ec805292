"""Where summing costs is slow, the live view's lag behind its gauges for a moment."""

from itertools import count
from types import SimpleNamespace

import pytest

from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports import costs
from ctxwatch.reports.runs import live_runs
from tests.server.served import transcripts
from tests.server.session import Session
from tests.support.command import report


def live_costs(workspace):
    workspace.catch_up()
    return {entry["run"]["id"]: entry["run"]["cost_usd"] for entry in live_runs(workspace)}


def true_costs():
    return {row["run"]: row["cost_usd"] for row in report("usage", "--by", "run")["rows"]}


@pytest.mark.parametrize(
    ("is_paced", "summing_s", "lags"),
    [(True, 0.1, True), (True, 0.001, False), (False, 0.1, False)],
)
def test_a_known_runs_cost_lags_only_if_paced_and_slow(
    home, monkeypatch, is_paced, summing_s, lags
):
    clock = SimpleNamespace(monotonic=count(1, summing_s).__next__)
    monkeypatch.setattr(costs, "time", clock)
    known, new = (Session(transcripts(home), name) for name in ("known", "new"))
    known.call("ls", 20_000)
    with Workspace() as workspace:
        totals = workspace.db.companion(costs.RunTotals)
        totals.is_paced = is_paced
        before = live_costs(workspace)
        known.call("pwd", 30_000)
        new.call("ls", 20_000)
        assert live_costs(workspace) == true_costs() | (before if lags else {})
        assert totals.is_behind == lags
        clock.monotonic = count(60, summing_s).__next__
        assert live_costs(workspace) == true_costs() != before
