import json
import os
import subprocess
from datetime import UTC, datetime

import pytest

from benchmarks.make_transcripts import generate
from tests.agents.programs import require_program
from tests.support.command import ctxwatch, in_own_process, report
from tests.support.transcripts import LONG_AGO, Claude, Codex

COUNTS = ("input_tokens", "output_tokens", "cache_creation_tokens", "cache_read_tokens")


@pytest.fixture
def truth(home):
    start = datetime(2026, 1, 5, tzinfo=UTC)
    return generate(home / ".claude", 4_000_000, 6, 1, start, 3)["totals"]


def test_totals_equal_the_generators(truth):
    names = (
        "input_tokens",
        "output_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
    )
    for by in ("day", "model", "project"):
        usage = report("usage", "--by", by)
        assert [usage["totals"][count] for count in COUNTS] == [truth[name] for name in names]
        assert sum(row["requests"] for row in usage["rows"]) == truth["responses"]


def test_days_and_cost_equal_those_of_ccusage(truth):
    zone = {"TZ": "Asia/Kolkata"}
    command = [require_program("ccusage"), "claude", "daily", "--offline", "--json"]
    peer = subprocess.run(command, env=os.environ | zone, capture_output=True, check=True)
    names = ("date", "inputTokens", "outputTokens", "cacheCreationTokens", "cacheReadTokens")
    days = json.loads(peer.stdout)["daily"]

    rows = json.loads(in_own_process("usage", "--json", **zone).stdout)["rows"]
    assert [[row[c] for c in ("day", *COUNTS)] for row in rows] == [
        [d[n] for n in names] for d in days
    ]
    assert [row["cost_usd"] for row in rows] == pytest.approx([day["totalCost"] for day in days])


def test_long_prompts_and_the_hour_long_cache_cost_more():
    # Anthropic's list prices for Sonnet 4.5, in dollars per million: 3 in, 15 out, 6 for the
    # hour-long cache, 0.30 for reading it; twice that (22.50 out) past 200,000 tokens.
    log = Claude(model="claude-sonnet-4-5-20250929", start=LONG_AGO)
    hour = {
        "cache_creation_input_tokens": 10_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 10_000},
    }
    log.reply(100_000, 1_000, usage=hour).reply(300_000, 1_000)

    short, long = 0.15 + 0.015 + 0.06 + 0.015, 0.9 + 0.09 + 0.0225
    assert report("usage")["totals"]["cost_usd"] == pytest.approx(short + long)


def test_cached_tokens_are_not_counted_twice_for_codex():
    usage = {"input_tokens": 10_000, "cached_input_tokens": 9_000, "output_tokens": 50}
    Codex().record("token_usage_record", response_id="r", model="gpt-5.4", usage=usage)

    assert [report("usage")["totals"][count] for count in COUNTS] == [1_000, 50, 0, 9_000]


def test_a_model_without_a_price_is_named():
    Claude(model="home-made").reply(20_000)

    assert report("usage")["totals"]["unpriced_models"] == ["home-made"]
    assert "No price is known for home-made" in ctxwatch("usage").out


def test_a_warm_usage_does_not_import_the_price_table():
    Claude().reply(20_000)
    cold = in_own_process("sync", "--no-text", PYTHONPROFILEIMPORTTIME="1")
    warm = in_own_process("usage", "--json", PYTHONPROFILEIMPORTTIME="1")

    assert b"genai_prices" in cold.stderr
    assert b"genai_prices" not in warm.stderr
    assert json.loads(warm.stdout)["totals"]["cost_usd"] > 0
