"""What real frameworks and clients exported gives the figures that the scripted model served."""

import pytest

from ctxwatch.formats.otlp import wire
from tests.support.command import report
from tests.support.spans import sample, take
from tests.support.store import stored

pytestmark = pytest.mark.sqlite_only("the test of any order has the same samples on both")

# For each run: its requests' input and cached tokens, tool calls and compactions.
FRAMEWORK = [([1000, 1500, 2000, 2500], [0, 1000, 1500, 2000], 2, 0), ([400], [0], 0, 0)]
SUBAGENT = ([9000, 9500], [0, 9000], 1, 0)
CLAUDE = [([20000, 60000, 168000, 24000, 25000], [0, 20000, 60000, 0, 24000], 4, 1), SUBAGENT]
COPILOT = (
    [20000, 60000, 100000, 108000, 109000, 109500, 24000, 25000, 26000],
    [0, 20000, 60000, 100000, 108000, 109000, 0, 24000, 25000],
    7,
    1,
)
WITH_CONTENT = [
    *("pydantic", "anthropic-sdk", "vercel", "vercel-legacy", "vercel5", "agents-openinference"),
    *("langchain-openllmetry", "langchain-openinference", "langchain-openinference-both"),
]
SERVED = {
    **dict.fromkeys([*WITH_CONTENT, "truncated-pydantic"], FRAMEWORK),
    **dict.fromkeys(("claude-code", "claude-code.logs", "claude-code.traces"), CLAUDE),
    "codex": [([20000, 25000], [0, 20000], 1, 0)],
    "copilot": [COPILOT, SUBAGENT],
}


def main_runs():
    found = [each["run"] for each in report("runs", "--limit", 100)]
    return [report("show", run["id"]) for run in found if not run["parent_id"]]


def figures(shown):
    steps = shown["requests"]
    assert shown["gauge"]["used"] == steps[-1]["context_tokens"]
    assert shown["run"]["request_count"] == len(steps)
    query = "SELECT requests.id, cache_read_tokens FROM requests JOIN runs ON key = run"
    cached = dict(stored(f"{query} WHERE runs.id = '{shown['run']['id']}'"))
    counts = [step["context_tokens"] for step in steps], [cached[step["id"]] for step in steps]
    return *counts, len(shown["tool_calls"]), len(shown["compactions"])


def family(main):
    return [figures(main), *(figures(report("show", c["run"]["id"])) for c in main["children"])]


@pytest.mark.parametrize("name", SERVED)
def test_each_sample_gives_what_was_served(name):
    take(sample(name), media_type=wire.PROTOBUF if len(name) % 2 else wire.JSON)
    [main] = main_runs()
    assert family(main) == SERVED[name]
    assert not main["loops"]
    summariser = [168100] if name.startswith("claude") else []
    billed = [tokens for run in SERVED[name] for tokens in run[0]] + summariser
    assert sorted(row[0] for row in stored("SELECT context_tokens FROM requests")) == sorted(billed)
    if name in WITH_CONTENT:
        query = "SELECT kind, body FROM texts JOIN runs ON runs.key = run WHERE parent_id IS NULL"
        assert [row for row in stored(f"{query} ORDER BY texts.key") if "defin" not in row[0]] == [
            ("system_prompt", "You are the lead."),
            ("user", "Read app.py and ask the helper."),
            ("assistant", "Reading."),
            ("tool_inputs", '{"path":"app.py"}'),
            ("tool_results", "def add(a, b): return a + b\n"),
            ("tool_inputs", '{"task":"SUBTASK: explain add"}'),
            ("tool_results", "It adds."),
            ("assistant", "It adds two numbers."),
            ("user", "Thanks."),
            ("assistant", "Welcome."),
        ]


def test_all_samples_in_one_batch_stay_apart():
    """They share response ids, conversation ids and every word."""
    names = [name for name in SERVED if "." not in name]
    take(sample(*names))
    assert sorted(map(family, main_runs())) == sorted(SERVED[name] for name in names)


def test_counts_lost_to_the_limit_on_attributes_are_named_with_the_remedy():
    take(sample("long-openinference"))
    [main] = main_runs()
    assert [step["context_tokens"] for step in main["requests"]] == [2100, 2200]
    results = stored("SELECT call_id FROM texts WHERE kind = 'tool_results' ORDER BY key")
    assert results == [(f"toolu_mock{number:03}_0",) for number in range(1, 14)]
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000" in main["gauge"]["note"]


def test_messages_that_were_cut_are_named_with_the_remedy():
    take(sample("truncated-pydantic"))
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in main_runs()[0]["gauge"]["note"]


def test_claude_codes_logs_give_its_limits_and_its_compaction():
    take(sample("claude-code.logs"))
    [main] = main_runs()
    assert (main["run"]["client"], main["run"]["id"]) == (
        "claude-code",
        "9103333e-ebe7-423e-8181-0b6c8fc49695",
    )
    assert (main["gauge"]["window"], main["gauge"]["window_source"]) == (200_000, "reported")
    [compaction] = main["compactions"]
    assert (compaction["trigger"], compaction["tokens_before"]) == ("auto", 168_073)
    # The sum of the `cost_usd` that the client itself logged for the main agent.
    assert main["run"]["cost_usd"] == pytest.approx(1.3898115, abs=1e-4)


def test_copilots_subagent_is_told_apart_before_its_own_span_has_come():
    spans = sample("copilot")
    take([span for span in spans[:8] if span["name"].startswith("chat")])
    [main] = main_runs()
    assert (main["run"]["client"], main["run"]["id"][:8]) == ("copilot", "e1e4c9b2")
    assert [run[0] for run in family(main)] == [[20000, 60000], [9000, 9500]]
    take(spans)
    gauge = main_runs()[0]["gauge"]
    assert (gauge["window"], gauge["window_source"]) == (136_000, "reported")
