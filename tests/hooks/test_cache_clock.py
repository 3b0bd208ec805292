"""Sonnet 4.5 lists $0.30 a million tokens to read the cache, and $3.75 or $6 to write it."""

import time
from functools import partial

import pytest

from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.expiry import alert_on_expiring_caches
from ctxwatch.ingest.workspace import Workspace
from tests.hooks.calls import run
from tests.hooks.test_statusline import line, told
from tests.server.served import serving
from tests.support.command import ctxwatch, eventually, report
from tests.support.transcripts import Claude, Codex, iso

PRESENT = "██████░░░░│░  50%  100k/200k  compacts in 67k"


def cached(age_s, session="s1", tokens=100_000, hour=False, model="claude-sonnet-4-5", words=""):
    log = Claude(session, start=int(time.time()) - age_s - 2, model=model).prompt()
    usage = {"input_tokens": 0, "cache_read_input_tokens": 0, "cache_creation_input_tokens": tokens}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": tokens * hour}
    return log.reply(tokens, 0, content=words, usage=usage)


def live_run():
    return report("status")[0]["run"]


@pytest.mark.parametrize(
    ("hour", "tokens", "warm", "cold"),
    [(False, 100_000, 0.03, 0.375), (True, 100_000, 0.03, 0.6), (False, 300_000, 0.18, 2.25)],
)
def test_usage_shows_the_lifetime_and_the_price(hour, tokens, warm, cold):
    log, lifetime = cached(10, tokens=tokens, hour=hour), 3600 if hour else 300
    assert live_run()["cache_clock"] == {
        "expires_at": iso(log.clock + lifetime),
        "lifetime_s": lifetime,
        "tokens": tokens,
        "warm_cost_usd": warm,
        "cold_cost_usd": cold,
    }
    log.compact(tokens)
    assert live_run()["cache_clock"] is None


def test_the_clients_word_wins_everywhere_and_takes_only_spare_room():
    log, expires = cached(400), int(time.time()) + 1_255
    payload = told(log, 100_000, 50)
    assert line(payload) == f"{PRESENT}  cache cold: next prompt $0.38\n"
    payload["prompt_cache"] = {"ttl": "1h", "expires_at": expires}
    assert line(payload) == f"{PRESENT}  cache cold in 20 min, then next prompt $0.60\n"
    assert line(payload, COLUMNS="80") == f"{PRESENT}  cold in 20 min: $0.60\n"
    assert line(payload, COLUMNS="60") == f"{PRESENT}\n"
    assert live_run()["cache_clock"]["expires_at"] == iso(expires)
    for junk in (None, "soon", 1e300, -1):
        assert (
            line({**payload, "prompt_cache": {"ttl": "5m", "expires_at": junk}}) == f"{PRESENT}\n"
        )


def test_a_model_without_a_price_shows_tokens():
    log = cached(400, model="claude-homemade")
    assert line(told(log, 100_000, 50)).endswith("cache cold: next prompt 100k uncached\n")


def test_the_alert_is_for_a_large_cache_that_waits_and_is_about_to_expire(home, webhook):
    waiting = partial(cached, words="Done.")
    waiting(3_400, "due", hour=True)
    waiting(3_400, "small", tokens=20_000, hour=True)
    waiting(600, "early", hour=True)
    waiting(400, "cold")
    waiting(3_400, "at-work", hour=True).prompt()
    ctxwatch("sync")
    with Workspace() as workspace:
        alert_on_expiring_caches(workspace.db, Settings(), workspace.state)
    with serving(home, "serve") as server:
        assert server.get("/api/v1/alerts") == []
    variables = {"CTXWATCH_CACHE_ALERT_TOKENS": "50k", "CTXWATCH_WEBHOOK_URL": webhook.url}
    with serving(home, "serve", **variables) as server:
        eventually(lambda: webhook.taken)
        with Workspace() as workspace:
            settings = workspace.settings._replace(cache_alert_tokens=50_000)
            alert_on_expiring_caches(workspace.db, settings, workspace.state)
        [alert] = server.get("/api/v1/alerts")
    assert (alert["run_id"], webhook.types) == ("due", ["cache_expiring"])
    assert "about $0.60 instead of $0.03" in alert["text"]


def test_codex_logs_its_plan_limits_and_one_that_was_reset_is_left_out():
    start = int(time.time()) - 7_230
    limits = {
        "limit_id": "codex",
        "primary": {"used_percent": 99.0, "window_minutes": 300, "resets_at": start + 60},
        "secondary": {"used_percent": 41, "window_minutes": 10_080, "resets_at": start + 200_000},
    }
    log = (
        Codex(start=start).tokens(9_000, 9_000).event("token_count", info=None, rate_limits=limits)
    )
    log.event("token_count", rate_limits={"primary": {"used_percent": "x"}, "secondary": None})
    ctxwatch("sync")
    assert ctxwatch("status").out.splitlines()[1:] == [
        "Codex, weekly limit: 41% used, resets in 2 d 5 h (as of 2 h ago)"
    ]


def test_claude_codes_limits_are_as_old_as_the_reply_that_brought_them():
    log, resets_at = cached(600), int(time.time()) + 5_000
    limits = {"five_hour": {"used_percentage": 23.5, "resets_at": resets_at}, "seven_day": None}
    for _ in range(2):
        run(["statusline"], {**told(log, 100_000, 50), "rate_limits": limits})
    assert live_run()["plan_limits"] == [
        {
            "client": "claude-code",
            "name": "5-hour",
            "used_percent": 23.5,
            "resets_at": iso(resets_at),
            "reported_at": iso(log.clock),
        }
    ]


def test_a_checkpoint_from_before_turns_and_clocks_carries_on():
    log = cached(400)
    line(told(log, 100_000, 50))
    saved = State().note("s1", "checkpoint")
    saved["runs"][0][1] = {key: saved["runs"][0][1][key] for key in ("tracker", "loops")}
    State().leave_note("s1", "checkpoint", saved)
    assert line(told(log, 100_000, 50)) == f"{PRESENT}\n"
