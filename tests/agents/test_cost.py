"""The cost of a real client's run is what the client, or else genai-prices, makes it."""

import json

import pytest

from tests.agents.clients import ClaudeCode, Codex
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply
from tests.support.command import report
from tests.support.prices import iteration, list_price

ADVISED = [
    iteration("message", 29_000, 400),
    iteration("advisor_message", 31_000, 5_000, model="claude-opus-4-7"),
    iteration("message", 31_000, 600),
]


@pytest.mark.parametrize(
    ("model_name", "usage"),
    [
        ("claude-opus-5", {}),
        ("claude-opus-5", {"speed": "fast"}),
        ("claude-opus-4-6", {"speed": "fast"}),
        ("claude-sonnet-4-6", {"cache_creation": {"ephemeral_1h_input_tokens": 30_000}}),
        ("claude-sonnet-4-6", {"iterations": ADVISED}),
    ],
    ids=["standard", "fast", "fast and not in the table", "hour-long cache", "advisor"],
)
def test_claude_codes_own_total(home, tmp_path, model_name, usage):
    replies = [
        Reply(tools=[ClaudeCode.shell("echo one")], context_tokens=25_000),
        Reply("Done.", context_tokens=60_000, output_tokens=1_000, usage=usage),
    ]
    with ScriptedModel(replies) as model:
        claude = ClaudeCode(home, tmp_path, model.url)
        with claude.start("Work.", "--model", model_name) as turn:
            assert turn.wait() == 0

    [transcript] = claude.transcripts()
    records = map(json.loads, transcript.read_text(encoding="utf-8").splitlines())
    *_, own = (record for record in records if record["type"] == "cost-state")
    assert report("usage")["totals"]["cost_usd"] == pytest.approx(own["totalCostUSD"], abs=1e-6)


def test_codex_in_its_fast_tier(home, tmp_path):
    with ScriptedModel([Reply("Hi.", context_tokens=100_000, output_tokens=1_000)]) as model:
        options = ("-m", "gpt-6-sol", "-c", 'service_tier="fast"')
        with Codex(home, tmp_path, model.url).start("Hello.", *options) as turn:
            assert turn.wait() == 0

    [sent] = model.exchanges
    expected = list_price("gpt-6-sol", 100_000, 1_000, service_tier=sent.body["service_tier"])
    assert expected > list_price("gpt-6-sol", 100_000, 1_000)
    assert report("usage")["totals"]["cost_usd"] == pytest.approx(expected)
