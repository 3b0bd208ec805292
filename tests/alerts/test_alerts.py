import hashlib
import hmac
import os
import socket
import subprocess
import sys

import pytest

from ctxwatch.alerts import destinations, sender
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.runs import live_runs
from ctxwatch.store import alerts, history
from ctxwatch.store.database import StoreError
from tests.support.command import COMMAND, ctxwatch, eventually, failure, report
from tests.support.transcripts import LONG_AGO, Claude, iso, prose


def stored_kinds():
    with Workspace() as workspace:
        return [alert.kind for alert in reversed(alerts.newest(workspace.db, 100))]


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_RETRY_MS", 0)


def test_each_level_fires_once_a_stretch(webhook):
    log = Claude(requestedModel="claude-sonnet-4-6").reply(20_000)
    for context in (120_000, 121_000, 100_000, 125_000, 155_000, 156_000):
        log.reply(context)
        report("sync")
    assert webhook.types == ["budget_warning", "budget_critical"]

    log.prompt(prose(200_000))
    log.reply(0, 0, model="<synthetic>").compact(167_000).reply(25_000).reply(120_000)
    report("sync")
    assert webhook.types[2:] == ["budget_overflow", "budget_warning"]

    os.utime(log.path)  # so that it is read anew
    report("sync")
    assert len(webhook.types) == len(stored_kinds()) == 4


def test_a_jump_fires_only_the_highest_level_with_the_documented_body(webhook):
    log = Claude().reply(20_000).reply(155_000, 0, content=[])
    fired_at = iso(log.clock)
    log.reply(156_000)
    report("sync")

    assert webhook.taken == [
        {
            "source": "contextpulse",
            "type": "budget_critical",
            "runId": "s1",
            "sessionId": "s1",
            "tokensUsed": 155_000,
            "tokenLimit": 167_000,
            "percentUsed": pytest.approx(92.8144),
            "firedAt": fired_at,
        }
    ]


def test_a_loop_fires_once_an_episode(webhook):
    log = Claude()
    for _ in range(6):
        log.bash(20_000, "make", "no rule", failed=True)
        report("sync")

    assert [(b["type"], b["toolName"], b["count"]) for b in webhook.taken] == [
        ("loop_detected", "Bash", 3)
    ]


def test_a_loops_request_has_the_documented_form(webhook):
    log = Claude()
    for _ in range(3):
        log.bash(20_000, "make", "no rule", failed=True)
    report("sync")
    [(headers, _)] = webhook.attempts
    assert headers["Content-Type"] == "application/json"
    assert "X-Ctxwatch-Signature" not in headers
    names = {"source": "contextpulse", "type": "loop_detected", "runId": "s1", "sessionId": "s1"}
    assert webhook.taken == [{**names, "toolName": "Bash", "count": 3, "firedAt": iso(log.clock)}]


def test_a_webhook_that_does_not_answer_is_given_up_for_now(webhook, monkeypatch):
    assert destinations.TIMEOUT_S == 5
    monkeypatch.setattr(destinations, "TIMEOUT_S", 0.1)
    webhook.may_answer.clear()
    Claude().reply(120_000)
    report("sync")
    assert "1 alert waiting for the webhook: no answer within" in ctxwatch("status").out


def test_an_old_cause_is_stored_and_not_sent(webhook):
    Claude(start=LONG_AGO).reply(120_000)
    report("sync")

    assert (stored_kinds(), webhook.attempts) == (["warning"], [])


def test_inherited_history_raises_no_alert():
    Claude().reply(160_000, requestSessionId="parent").reply(20_000)
    report("sync")

    assert stored_kinds() == []


def test_an_alert_is_stored_with_its_cause_or_not_at_all(monkeypatch):
    def full_disk(*_):
        raise StoreError("disk full")

    Claude().reply(120_000)
    with monkeypatch.context() as patch:
        patch.setattr(history, "append", full_disk)
        assert "disk full" in failure("sync")
    assert stored_kinds() == []

    report("sync")
    assert stored_kinds() == ["warning"]


def test_several_processes_send_it_once(webhook):
    Claude().reply(120_000).reply(155_000)
    processes = [subprocess.Popen([*COMMAND, "sync"], stdout=subprocess.DEVNULL) for _ in range(4)]

    assert [process.wait() for process in processes] == [0] * 4
    assert sorted(webhook.types) == ["budget_critical", "budget_warning"]


@pytest.mark.sqlite_only("a team may have several webhooks, so each is known by its address")
def test_a_mended_address_gets_what_was_waiting(webhook, monkeypatch, no_waiting):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CTXWATCH_WEBHOOK_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        Claude().reply(120_000)
        report("sync")
    assert "1 alert waiting for the webhook: cannot connect" in ctxwatch("status").out

    monkeypatch.setenv("CTXWATCH_WEBHOOK_URL", webhook.url)
    report("sync")
    assert webhook.types == ["budget_warning"]


def test_a_failing_webhook_loses_nothing_and_shows_as_a_backlog(webhook, monkeypatch, no_waiting):
    monkeypatch.setenv("CTXWATCH_WEBHOOK_SECRET", "shared")
    Claude().reply(120_000)
    webhook.statuses = [500, 302]
    report("sync")
    assert "answered HTTP 500" in ctxwatch("status", "--json").err
    report("sync"), report("sync"), report("sync")

    assert (webhook.types, len(webhook.attempts)) == (["budget_warning"], 3)
    assert "waiting" not in ctxwatch("status").out
    assert len({headers["Idempotency-Key"] for headers, _ in webhook.attempts}) == 1
    headers, body = webhook.attempts[-1]
    signature = hmac.new(b"shared", body, hashlib.sha256).hexdigest()
    assert headers["X-Ctxwatch-Signature"] == f"sha256={signature}"


def test_the_wait_between_attempts_doubles(webhook, monkeypatch):
    webhook.statuses = [500] * 9
    Claude().reply(120_000)
    attempts = []
    for second in range(9):
        monkeypatch.setattr(sender, "now", lambda second=second: 1_000 * second)
        report("sync")
        attempts.append(len(webhook.attempts))

    assert attempts == [1, 2, 2, 3, 3, 3, 3, 4, 4]


NOON = {"Date": "Sun, 06 Nov 1994 12:00:00 GMT"}


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "1200"}, 1_200),
        ({"Retry-After": "9" * 5_000}, 3_600),
        ({"Retry-After": "Thu, 01 Jan 1970 00:01:30 GMT"}, 90),
        ({"Retry-After": "Sun, 06 Nov 1994 12:02:00 GMT", **NOON}, 120),
        ({"Retry-After": "Sunday, 06-Nov-94 12:02:00 GMT", **NOON}, 120),
        ({"Retry-After": "Sun Nov  6 12:02:00 1994", **NOON}, 120),
        ({"Retry-After": "Sun, 06 Nov 1994 11:00:00 GMT", **NOON}, 1),
        ({"Retry-After": "0"}, 1),
        ({"Retry-After": "-5"}, 1),
        ({"Retry-After": "soon"}, 1),
    ],
)
def test_retry_after_is_waited_for(headers, wait_s, webhook, monkeypatch):
    webhook.statuses, webhook.headers = [429], headers
    Claude().reply(120_000)
    attempts = []
    for at in (0, wait_s * 1_000 - 1, wait_s * 1_000):
        for module in (sender, destinations):
            monkeypatch.setattr(module, "now", lambda at=at: at)
        report("sync")
        attempts.append(len(webhook.attempts))

    assert (attempts, webhook.types) == ([1, 1, 2], ["budget_warning"])


def test_retry_after_holds_back_later_alerts_too(webhook, monkeypatch):
    webhook.statuses, webhook.headers = [503], {"Retry-After": "120"}
    monkeypatch.setattr(sender, "now", lambda: 0)
    for run in ("s1", "s2"):
        Claude(run).reply(120_000)
        report("sync")
    assert len(webhook.attempts) == 1
    assert "2 alerts waiting for the webhook: answered HTTP 503" in ctxwatch("status").out

    monkeypatch.setattr(sender, "now", lambda: 120_000)
    report("sync")
    assert [body["runId"] for body in webhook.taken] == ["s1", "s2"]


def test_a_slow_webhook_does_not_hold_up_the_watcher(webhook):
    webhook.may_answer.clear()
    log = Claude().reply(120_000)
    with Workspace() as workspace, Follower(SettingsWatch()):
        eventually(lambda: webhook.attempts)
        log.reply(155_000)
        eventually(lambda: live_runs(workspace)[0]["gauge"]["used"] == 155_000)
        assert webhook.taken == []

        webhook.may_answer.set()
        eventually(lambda: set(webhook.types) == {"budget_warning", "budget_critical"})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # its own, as it loads its plugins
def test_other_services_get_redacted_text_through_apprise(webhook, monkeypatch):
    monkeypatch.delenv("CTXWATCH_WEBHOOK_URL")
    monkeypatch.setenv("CTXWATCH_NOTIFY_URLS", webhook.url.replace("http", "json"))
    monkeypatch.setenv("CTXWATCH_USER_NAME", "ana")
    log = Claude()
    for _ in range(3):
        log.bash(20_000, "login --password hunter2x9", "denied", failed=True)
    report("sync")

    [sent] = webhook.taken
    user = " (ana)" if os.environ.get("CTXWATCH_DATABASE_URL") else ""
    assert sent["title"] == f"shop{user}: Claude Code is looping"
    assert sent["message"].startswith("Bash login --password [REDACTED]: 3 calls")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other programs")
def test_a_desktop_notification_takes_its_text_as_text(home, monkeypatch):
    program = home / "notify-send"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$HOME/said"\n', encoding="utf-8")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    monkeypatch.setenv("CTXWATCH_DESKTOP_NOTIFICATIONS", "true")
    log = Claude(cwd="/code/--help")
    for _ in range(3):
        log.bash(20_000, "cat <b>$(id)", "no", failed=True)
    report("sync")

    *_, end_of_options, title, text = (home / "said").read_text(encoding="utf-8").splitlines()
    assert (end_of_options, title) == ("--", "--help: Claude Code is looping")
    assert text.startswith("Bash cat &lt;b&gt;$(id): 3 calls")


def test_config_sends_a_test_alert(webhook, monkeypatch):
    assert ctxwatch("config", "test-alert").out == "webhook: sent\n"
    assert webhook.taken[0]["runId"] == "ctxwatch-test"

    webhook.statuses = [500]
    assert "answered HTTP 500" in failure("config", "test-alert")
    monkeypatch.delenv("CTXWATCH_WEBHOOK_URL")
    assert "nowhere to go" in failure("config", "test-alert")


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_a_title_reaches_a_destination_only_if_asked_for(webhook, monkeypatch, is_asked_for):
    shown = []
    monkeypatch.setattr(destinations.desktop, "is_available", lambda: True)
    monkeypatch.setattr(destinations.desktop, "notify", lambda title, *_: shown.append(title))
    monkeypatch.setenv("CTXWATCH_DESKTOP_NOTIFICATIONS", "true")
    if is_asked_for:
        monkeypatch.setenv("CTXWATCH_ALERT_TITLES", "true")
    Claude("other", cwd="/play/shop").reply(900)
    report("sync")
    Claude(cwd="/code/shop/.worktrees/2").prompt("Plan the okapi launch").reply(130_000)
    report("sync")

    title = " · Plan the okapi launch" if is_asked_for else ""
    assert shown == [f"code/shop (worktree 2){title}: Claude Code is filling up"]
    assert ("okapi" in str(webhook.taken)) == is_asked_for
