"""Alerts on their way through BullMQ."""

import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis as redis_client

from ctxwatch.alerts import sender
from tests.agents.process import Process
from tests.support.command import COMMAND, ctxwatch, eventually, failure, in_own_process, report
from tests.support.services import PASSWORD, Redis, query
from tests.support.transcripts import Claude


@pytest.fixture
def redis(team, webhook, monkeypatch):
    with Redis() as server:
        monkeypatch.setenv("CTXWATCH_REDIS_URL", server.url)
        yield server


def jobs(redis, state):
    with redis_client.Redis.from_url(redis.url) as client:
        key = f"bull:ctxwatch-alerts:{state}"
        return client.llen(key) if state in ("wait", "active") else client.zcard(key)


@contextmanager
def worker(**variables):
    with Process([*COMMAND, "worker"], Path.home(), os.environ | variables) as process:
        process.expect("Delivering the alerts of postgresql://team@")
        yield process
    assert PASSWORD not in "".join(process.lines)


def raise_alerts(*runs):
    for run in runs:
        Claude(run).reply(125_000)
    report("sync")


def wait_until_delivered(team):
    eventually(lambda: not query(team, "SELECT * FROM outbox"), 120)


def taken(webhook):
    return sorted(body["runId"] for body in webhook.taken)


def test_workers_deliver_each_alert_once(redis, team, webhook, monkeypatch):
    monkeypatch.setattr(sender, "_QUEUE_CHECK_MS", 300)
    names = [f"s{number:02}" for number in range(30)]
    raise_alerts(*names[:20])
    assert (jobs(redis, "wait"), webhook.attempts) == (20, [])

    with worker() as first, worker():
        raise_alerts(*names[20:])
        wait_until_delivered(team)
        first.send_signal(signal.SIGTERM)
        assert first.wait() == 0
    assert (taken(webhook), len(webhook.attempts)) == (names, 30)


def test_a_recorder_needs_neither_redis_nor_the_address(redis, team, webhook, monkeypatch):
    with worker():
        eventually(lambda: query(team, "SELECT * FROM subscriptions"))
        monkeypatch.delenv("CTXWATCH_WEBHOOK_URL"), monkeypatch.delenv("CTXWATCH_REDIS_URL")
        raise_alerts("s1")
        assert eventually(lambda: taken(webhook)) == ["s1"]


def test_a_failure_is_listed_and_tried_again(redis, team, webhook):
    webhook.statuses = [500] * 100
    raise_alerts("s1")
    with worker() as process:
        process.expect("Attempt 2 of job .* failed: the webhook: answered HTTP 500")
        (failed,) = report("worker", "--failed")
        assert (failed["run_id"], failed["error"]) == ("s1", "answered HTTP 500")
        assert "answered HTTP 500" in ctxwatch("worker", "--failed").out
        webhook.statuses = []
        wait_until_delivered(team)

    assert (taken(webhook), report("worker", "--failed")) == (["s1"], [])
    assert len({headers["Idempotency-Key"] for headers, _ in webhook.attempts}) == 1


def test_workers_wait_for_retry_after(redis, team, webhook):
    webhook.statuses, webhook.headers = [429], {"Retry-After": "900"}
    raise_alerts("s1")
    with worker() as process:
        process.expect("Attempt 1 of job .* failed: the webhook: answered HTTP 429")
        raise_alerts("s2")
        eventually(lambda: not any(jobs(redis, state) for state in ("delayed", "wait", "active")))
        assert len(webhook.attempts) == 1

        query(team, "UPDATE outbox SET held_until = held_until - 900000 RETURNING 1")
        wait_until_delivered(team)
    assert (taken(webhook), len(webhook.attempts)) == (["s1", "s2"], 3)


def test_what_the_workers_give_up_on_is_delivered_directly(redis, team, webhook, monkeypatch):
    from ctxwatch.alerts import queue

    monkeypatch.setitem(queue._JOB_OPTIONS, "attempts", 1)
    raise_alerts("s1")
    with worker(CTXWATCH_WEBHOOK_URL=webhook.url + "/other") as process:
        process.expect("its address is not in the settings")
        eventually(lambda: jobs(redis, "failed"))

    eventually(lambda: report("sync") and webhook.taken)
    assert taken(webhook) == ["s1"]


def test_redis_killed(redis, team, webhook):
    raise_alerts("queued")
    assert jobs(redis, "wait") == 1
    redis.kill()

    Claude("direct").reply(125_000)
    log = in_own_process("sync").stderr.decode()
    assert "cannot reach redis://127.0.0.1" in log and PASSWORD not in log
    assert re.search(r"Delivering directly: shop \(.+\): Claude Code is filling up", log)
    assert "direct" in taken(webhook)

    redis.start()  # empty
    with worker():
        wait_until_delivered(team)
        redis.kill()
        redis.start()
        raise_alerts("later")
        wait_until_delivered(team)
    assert taken(webhook) == ["direct", "later", "queued"]


def test_sigterm_stops_a_worker_while_redis_is_away(redis, team, webhook):
    with worker() as process:
        raise_alerts("s1")
        wait_until_delivered(team)
        redis.kill()
        assert "cannot reach redis://127.0.0.1" in ctxwatch("doctor").out
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert "Traceback" not in "".join(process.lines)


def test_sigterm_lets_a_delivery_finish(redis, team, webhook):
    webhook.may_answer.clear()
    raise_alerts("s1")
    with worker() as process:
        eventually(lambda: webhook.attempts)
        process.send_signal(signal.SIGTERM)
        webhook.may_answer.set()
        assert process.wait() == 0
    assert (taken(webhook), query(team, "SELECT * FROM outbox")) == (["s1"], [])
    assert jobs(redis, "active") == 0


def test_a_worker_killed_in_the_middle_of_a_delivery(redis, team, webhook):
    webhook.may_answer.clear()
    webhook.statuses = [503]  # for the attempt that is cut off
    raise_alerts("s1")
    with worker():
        eventually(lambda: webhook.attempts)
    webhook.may_answer.set()

    with worker():
        wait_until_delivered(team)
    assert (taken(webhook), len(webhook.attempts)) == (["s1"], 2)
    assert len({headers["Idempotency-Key"] for headers, _ in webhook.attempts}) == 1


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("redis://:hunter2@127.0.0.1:{port}", "invalid username-password"),
        ("redis://:hunter2/x@127.0.0.1:{port}", "malformed"),
        ("redis://:hunter2#x@127.0.0.1:{port}", "malformed"),
        ("http://:hunter2@127.0.0.1:{port}", "malformed"),
    ],
)
def test_a_wrong_url_gets_one_line_without_its_password(redis, monkeypatch, wrong, cause):
    monkeypatch.setenv("CTXWATCH_REDIS_URL", wrong.format(port=redis.port))
    line = failure("worker")

    assert cause in line and "hunter2" not in line
