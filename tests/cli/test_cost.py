"""Tiers, extra rounds and other sellers' names cost what genai-prices says."""

import pytest
from genai_prices.data_snapshot import get_snapshot
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.core import prices
from ctxwatch.core.events import Request, Round
from tests.support.command import ctxwatch, gauge, report
from tests.support.prices import iteration, list_price
from tests.support.store import delete_store
from tests.support.transcripts import LONG_AGO, Claude, Codex

RECENTLY = 1_796_000_000  # 2026-11-30
MODELS = [
    model.id
    for provider in get_snapshot().providers
    for model in provider.models
    if provider.id in ("anthropic", "openai", "deepseek")
    and model.id.startswith(("claude-sonnet", "claude-opus-5", "gpt-5.4", "gpt-6", "deepseek-v4"))
    and model.is_match(model.id)
]
TOKENS = st.integers(0, 150_000)


def cost():
    return pytest.approx(report("usage")["totals"]["cost_usd"], abs=2e-6)


def uncached(log, fresh, output, **usage):
    counts = {"input_tokens": fresh, "cache_read_input_tokens": 0, **usage}
    return log.prompt().reply(fresh, output, usage=counts)


@pytest.mark.sqlite_only("it needs no store")
@settings(max_examples=300)
@given(
    st.sampled_from(MODELS),
    st.sampled_from(["", "fast", "priority", "flex"]),
    st.integers(LONG_AGO, RECENTLY),
    st.tuples(TOKENS, TOKENS, TOKENS, TOKENS),
)
def test_any_request_costs_its_list_price(model, tier, at, counts):
    fresh, written, read, output = counts
    request = Request("r", at * 1000, model, sum(counts[:3]), output, *counts[:3], tier=tier)
    context = {"speed" if "claude" in model else "service_tier": tier}

    expected = list_price(model, fresh, output, read=read, written=written, at=at, **context)
    assert prices.cost_of(request, prices.rates_of).total == pytest.approx(expected)


@pytest.mark.sqlite_only("it needs no store")
def test_the_parts_of_a_cost():
    # Per million: Sonnet 4.6 takes 3 in, 3.75 or 6 to cache, 0.30 to read, 15 out; Opus 5 and 25.
    advisor = Round("claude-opus-4-7", 10_000, 1_000, 10_000)
    counts = (70_000, 2_000, 10_000, 20_000, 40_000, 5_000)
    request = Request("r", RECENTLY * 1000, "claude-sonnet-4-6", *counts, extra_rounds=(advisor,))

    parts = (0.03 + 0.05, 0.05625 + 0.03, 0.012, 0.03 + 0.025)
    assert prices.cost_of(request, prices.rates_of) == pytest.approx(parts)
    assert prices.cost_of(request._replace(model="home-made"), prices.rates_of) is None


def test_each_request_has_its_own_speed():
    log = Claude(model="claude-opus-5")
    for speed in ("standard", "fast", "standard"):
        uncached(log, 50_000, 1_000, speed=speed, service_tier="standard")

    standard, fast = (list_price(log.model, 50_000, 1_000, speed=s) for s in ("standard", "fast"))
    assert standard < fast
    assert 2 * standard + fast == cost()


def test_codex_keeps_a_tier_until_it_is_changed():
    log, tiers = Codex().record("turn_context", model="gpt-6-sol"), ("priority", "flex", None)
    for number, tier in enumerate(tiers):
        log.event("thread_settings_applied", thread_settings={"service_tier": tier})
        log.tokens(1_000, 2_000 * number + 1_000).tokens(1_000, 2_000 * number + 2_000)

    assert sum(list_price("gpt-6-sol", 2_000, 0, service_tier=tier) for tier in tiers) == cost()


def test_extra_rounds_are_billed_to_their_own_models_and_survive_an_export(home):
    rounds = [
        iteration("compaction", 180_000, 3_000),
        iteration("message", 19_000, 400),
        iteration("advisor_message", 21_000, 5_000, model="claude-opus-4-7"),
        iteration("message", 21_000, 600),
    ]
    log = uncached(Claude(), 40_000, 1_000, iterations=rounds)
    own, advice = (
        list_price(log.model, 220_000, 4_000),
        list_price("claude-opus-4-7", 21_000, 5_000),
    )

    def check():
        rows = report("usage", "--by", "model")["rows"]
        assert [(row["model"], row["requests"], row["cost_usd"]) for row in rows] == [
            (log.model, 1, pytest.approx(own)),
            ("claude-opus-4-7", 0, pytest.approx(advice)),
        ]

    def through_an_export():
        (home / "runs.jsonl").write_text(ctxwatch("export").out, encoding="utf-8")
        log.path.unlink()
        delete_store()
        report("import", home / "runs.jsonl")

    check()
    assert gauge("s1")["used"] == 21_000
    assert report("diff", "s1", "s1")["a"]["cost_usd"] == pytest.approx(own + advice)
    log.path.write_bytes(b"")  # now only the table of requests has it
    Claude().prompt("Again.")
    through_an_export()
    check()


@pytest.mark.parametrize("declined_after", [0, 300])
def test_a_fallback_is_the_context_and_a_declined_attempt_costs_if_it_wrote(declined_after):
    rounds = [
        iteration("message", 50_000, declined_after, model="claude-opus-5"),
        iteration("fallback_message", 40_000, 200, model="claude-sonnet-4-6"),
    ]
    uncached(Claude(), 40_000, 200, iterations=rounds)

    attempt = declined_after and list_price("claude-opus-5", 50_000, declined_after)
    assert list_price("claude-sonnet-4-6", 40_000, 200) + attempt == cost()
    assert gauge("s1")["used"] == 40_000


@pytest.mark.sqlite_only("names are looked up outside the store")
@pytest.mark.parametrize(
    ("logged", "seller", "listed"),
    [
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", "aws", None),
        ("global.anthropic.claude-opus-4-7", "aws", None),
        ("bedrock/eu.anthropic.claude-opus-4-7", "aws", "eu.anthropic.claude-opus-4-7"),
        (
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-7",
            "aws",
            "us.anthropic.claude-opus-4-7",
        ),
        ("openai/gpt-5.5", "openrouter", None),
        ("anthropic/claude-opus-4-5", "anthropic", "claude-opus-4-5"),
        ("vertex_ai/claude-opus-4-5@20251101", "anthropic", "claude-opus-4-5"),
        ("databricks-claude-sonnet-4-5", "anthropic", "claude-sonnet-4-5"),
        ("Azure/GPT-5.5", "openai", "gpt-5.5"),
        ("models/gemini-2.5-pro", "google", "gemini-2.5-pro"),
    ],
)
def test_a_prefixed_name(logged, seller, listed):
    uncached(Claude(model=logged), 100_000, 1_000)

    assert list_price(listed or logged, 100_000, 1_000, seller=seller) == cost()


def test_a_prefix_keeps_the_tier_and_a_free_offer_costs_nothing():
    uncached(Claude(model="anthropic/claude-opus-4.6"), 100_000, 1_000, speed="fast")
    uncached(Claude("free", model="deepseek/deepseek-chat-v3.1:free"), 100_000, 1_000)

    assert cost() == pytest.approx(100_000 * 30 / 1e6 + 1_000 * 150 / 1e6)


def test_what_is_left_out_is_named():
    uncached(Claude(), 50_000, 1_000, service_tier="priority")

    assert list_price("claude-sonnet-4-6", 50_000, 1_000) == cost()
    left_out = " ".join(report("usage")["left_out"])
    printed = " ".join(ctxwatch("usage").out.split())
    for words in ("priority tier of claude-sonnet-4-6", "for summaries", "web searches"):
        assert words in left_out
        assert words in printed
