"""The clock jumps: after sleep, a restored virtual machine, or a time server's correction."""

import time

import pytest

from ctxwatch.core.settings import SettingsWatch
from ctxwatch.ingest.follower import Follower
from tests.support.command import contexts, ctxwatch, eventually, report
from tests.support.store import stored
from tests.support.transcripts import Claude

DAY_S = 86_400


@pytest.fixture
def jump(monkeypatch):
    """Moves the wall clock, for ctxwatch and for the client that writes a log."""
    real_ns, ahead_s = time.time_ns, [0]
    monkeypatch.setattr(time, "time_ns", lambda: real_ns() + ahead_s[0] * 10**9)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)

    def move(seconds, *logs):
        ahead_s[0] += seconds
        for log in logs:
            log.clock += seconds

    return move


@pytest.mark.parametrize("seconds", [-600, 400 * DAY_S])
def test_a_watched_run_goes_on_and_each_alert_comes_once(jump, seconds, webhook, monkeypatch):
    monkeypatch.setenv("CTXWATCH_WEBHOOK_URL", webhook.url)
    log = Claude().bash(120_000, "ls")
    webhook.statuses.append(500)
    with Follower(SettingsWatch()):
        eventually(lambda: stored("SELECT 1 FROM outbox WHERE error IS NOT NULL") or webhook.taken)
        jump(seconds, log)
        log.bash(155_000, "pwd")
        eventually(lambda: len(webhook.taken) == 2, 30)

    assert sorted(body["type"] for body in webhook.taken) == ["budget_critical", "budget_warning"]
    assert [entry["gauge"]["used"] for entry in report("status")] == [155_000]
    assert contexts("s1") == [120_000, 155_000]
    assert report("usage")["totals"]["total_tokens"] == 275_020


def test_a_call_that_spans_a_jump_back_takes_no_negative_time(jump):
    use = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ntpdate"}}
    log = Claude().reply(20_000, content=[use])
    jump(-DAY_S, log)
    log.prompt([{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]).reply(21_000)

    assert report("show", "s1")["tool_calls"][0]["duration_ms"] == 0
    assert ctxwatch("show", "s1").code == 0


def test_an_alert_whose_cause_the_clock_has_left_behind_is_not_sent(jump, webhook, monkeypatch):
    monkeypatch.setenv("CTXWATCH_WEBHOOK_URL", webhook.url)
    Claude().reply(155_000)
    jump(DAY_S)
    report("sync")

    assert (report("status"), webhook.taken) == ([], [])
    assert stored("SELECT kind FROM alerts") == [("critical",)]
