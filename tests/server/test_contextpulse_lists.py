"""The order, the length and the arithmetic of ContextPulse's lists and its diff."""

import time

import pytest

from ctxwatch.compat.contextpulse import budget_runs, shapes
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import alerts
from tests.server.served import SECRET, serving
from tests.support.command import ctxwatch

_CALL_TOKENS = 5  # a one-token name, no arguments, and the 4 that every call costs


@pytest.fixture
def workspace():
    with Workspace() as opened:
        yield opened


def report_run(workspace, run_id, *calls, session_id="s"):
    """Each call is its tool and its tokens, of a limit of 1,000."""
    budget_runs.start_session(workspace, session_id, None, 1_000)
    budget_runs.start_run(workspace, session_id, run_id, None, None)
    for tool, tokens in calls:
        output = " word" * (tokens - _CALL_TOKENS)
        budget_runs.track_call(workspace, run_id, session_id, tool, None, output, 0)
    time.sleep(0.002)  # so that no two begin in the same millisecond


@pytest.mark.sqlite_only("the lengths are the routes' own, and filling takes long")
def test_lists_have_its_order_its_defaults_and_its_caps(workspace, home):
    for number in range(101):
        report_run(workspace, f"r{number}", ("a", 700), ("b", 200), session_id=f"s{number}")
    runs = [f"r{number}" for number in reversed(range(101))]
    fired = [(run, kind) for run in runs for kind in ("critical", "warning")]
    with serving(home, "serve") as server:

        def listed(path, *keys):
            rows = [tuple(map(row.get, keys)) for row in server.get(f"/api/{path}")]
            return [row[0] for row in rows] if len(keys) == 1 else rows

        assert listed("sessions", "sessionId") == [f"s{run[1:]}" for run in runs[:50]]
        for query, count in (("", 20), ("?limit=0", 20), ("?limit=x", 20), ("?limit=999", 100)):
            assert listed(f"runs{query}", "runId") == runs[:count]
        for query, count in (("", 50), ("?limit=-1", 50), ("?limit=3", 3), ("?limit=999", 200)):
            assert listed(f"alerts{query}", "runId", "alertType") == fired[:count]
        assert listed("alerts?type=warning&limit=2", "runId", "alertType") == fired[1:4:2]
        assert listed("runs/r7/tool-calls", "toolName") == ["a", "b"]
        assert listed("runs/r7/timeline", "used", "pct") == [(700, 70), (900, 90)]
        assert listed("runs/r7/alerts", "toolName", "tokensUsed", "percentUsed") == [
            (None, 700, 70),
            (None, 900, 90),
        ]
        for method in ("POST", "PUT", "DELETE"):
            assert server.ask("/api/runs/r7", method=method).status_code == 405


def test_every_figure_of_a_diff(workspace):
    report_run(workspace, "a", ("read", 10), ("read", 10), ("read", 11), ("grep", 269))
    report_run(workspace, "b", *[("read", 10), ("list", 20)] * 3, ("edit", 10))
    answer = shapes.diff(workspace, "a", "b")
    summary = ("toolName", "callCount", "totalTokens", "avgTokens", "isLoop")
    assert answer["runA"]["tools"] == [
        dict(zip(summary, tool, strict=True))
        for tool in (("grep", 1, 269, 269, False), ("read", 3, 31, 10, True))
    ]
    assert not any(tool["isLoop"] for tool in answer["runB"]["tools"])  # three, but not in a row
    sides = [answer[side] for side in ("runA", "runB")]
    assert [(s["percentUsed"], s["alertCount"], s["loopCount"]) for s in sides] == [
        (30, 1, 1),
        (10, 0, 0),
    ]
    change = ("toolName", "countA", "countB", "tokensA", "tokensB", "deltaTokens", "onlyIn")
    assert answer["diff"] == {
        "totalTokensDelta": -200,
        "totalTokensDeltaPercent": -66.7,
        "tokenWinner": "b",
        "toolCallCountDelta": 3,
        "toolCallWinner": "a",
        "percentUsedDelta": -20,
        "budgetWinner": "b",
        "tools": [
            dict(zip(change, tool, strict=True), loopA=tool[0] == "read", loopB=False)
            for tool in (
                ("grep", 1, 0, 269, 0, -269, "a"),
                ("list", 0, 3, 0, 60, 60, "b"),
                ("edit", 0, 1, 0, 10, 10, "b"),
                ("read", 3, 3, 31, 30, -1, "both"),
            )
        ],
        "newLoopsInB": [],
        "resolvedLoopsFromA": ["read"],
        "summary": "Run B used 200 fewer tokens (66.7% more efficient)."
        " Run B resolved 1 loop(s): read.",
    }
    backwards = shapes.diff(workspace, "b", "a")["diff"]
    assert backwards["totalTokensDeltaPercent"] == 200
    assert backwards["summary"].startswith("Run A used 200 fewer tokens (66.7% more efficient).")


def test_a_tie_and_an_empty_first_run(workspace):
    for run_id in ("empty", "as-empty"):
        report_run(workspace, run_id)
    report_run(workspace, "used", ("read", 10))
    tie = shapes.diff(workspace, "empty", "as-empty")["diff"]
    assert {tie[key] for key in ("tokenWinner", "toolCallWinner", "budgetWinner")} == {"tie"}
    assert "same number" in tie["summary"]
    assert shapes.diff(workspace, "empty", "used")["diff"]["totalTokensDeltaPercent"] == 0


def test_each_level_is_stored_once_and_an_overflow_is_told_as_critical(workspace):
    report_run(workspace, "r", ("a", 700), ("b", 10), ("c", 10), ("d", 9_280), ("e", 10))
    assert [each["alertType"] for each in shapes.run_alerts(workspace, "r")] == [
        "warning",
        "overflow",
    ]
    budget = {"used": 10_000, "limit": 1_000, "percentUsed": 1_000}
    assert shapes.socket_event(workspace, alerts.newest(workspace.db, 1)[0]) == (
        "budget_critical",
        {"runId": "r", "budget": budget},
    )
    assert shapes.run(workspace, "r")["budgetStatus"] == "overflow"


def test_what_a_call_held_comes_out_redacted_and_can_be_pruned(workspace):
    report_run(workspace, "r")
    budget_runs.track_call(workspace, "r", "s", "login", {"key": SECRET}, f"kudu {SECRET}", 0)
    exported = ctxwatch("export").out
    assert "kudu [REDACTED]" in exported and SECRET not in exported
    time.sleep(0.002)
    ctxwatch("prune", "--older-than", "0h")
    assert "kudu" not in ctxwatch("export", "--no-redact").out
