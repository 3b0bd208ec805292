import json

import pytest

from ctxwatch.analysis.cache import PromptCache
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Item, Removal, Request, Rewind
from ctxwatch.core.prices import rates_of

SONNET = "claude-sonnet-4-5"


def claude(second, read, written, model=SONNET, hour=False):
    counts = (5, written, read, written if hour else 0)
    return Request(f"r{second}", second * 1000, model, read + written + 5, 10, *counts)


def gpt(second, context, read):
    return Request(f"r{second}", second * 1000, "gpt-5", context, 10, context - read, 0, read)


def call(tool, action="", *, answered_after):
    return [
        Item("h", "r", 1, ev.TOOL_INPUTS, 9, tool=tool, action=action),
        Item("h", "r", answered_after * 1000, ev.TOOL_RESULTS, 9),
    ]


DEFINITION, PROMPT = (Item("h", "r", 1, kind, 9) for kind in (ev.TOOL_DEFINITIONS, ev.USER))


def rebuilds(*events):
    """Through a checkpoint at every event."""
    found, saved = [], "{}"
    for event in events:
        cache = PromptCache()
        vars(cache).update(json.loads(saved))
        found.append(cache.feed(event))
        saved = json.dumps(vars(cache))
    return [each for each in found if each]


@pytest.mark.parametrize(
    ("between", "second", "model", "cause"),
    [
        ([], 301, SONNET, "idle"),
        ([], 300, SONNET, "unknown"),
        ([], 301, "claude-opus-4-5", "model"),
        (call("Bash", ev.COMMAND, answered_after=395), 400, SONNET, "slow_tool"),
        (call("Bash", ev.COMMAND, answered_after=2), 400, SONNET, "idle"),
        ([*call("Bash", ev.COMMAND, answered_after=395), PROMPT], 400, SONNET, "idle"),
        (call("Edit", ev.EDIT, answered_after=395), 400, SONNET, "idle"),
        ([DEFINITION], 9, SONNET, "tools"),
        ([*call("ToolSearch", answered_after=1), DEFINITION], 9, SONNET, "tool_search"),
        ([Item("h", "r", 1, ev.SYSTEM_PROMPT, 9)], 9, SONNET, "instructions"),
        ([Removal(1, results_of=("c",))], 9, SONNET, "cleared"),
        ([Rewind(1, "r")], 9, SONNET, "rewind"),
    ],
)
def test_a_rebuild_comes_once_with_its_cause(between, second, model, cause):
    miss = claude(second, 10_000, 45_000, model)
    [found] = rebuilds(claude(0, 0, 50_000), *between, miss, miss._replace(output_tokens=99))
    assert (found.at, found.tokens, found.cause) == (second * 1000, 40_000, cause)


def test_what_is_no_rebuild():
    first, cold = claude(0, 0, 50_000), claude(900, 0, 60_000)
    assert not rebuilds(first, claude(9, 50_000, 80_000))
    assert not rebuilds(first, Compaction("c", 5), cold)
    assert not rebuilds(first._replace(inherited=True), cold)
    assert not rebuilds(gpt(0, 20_000, 0), gpt(9, 21_000, 18_900))
    assert not rebuilds(gpt(0, 20_000, 0), gpt(9, 21_000, 0))  # no sign of a cache


@pytest.mark.parametrize(("hour", "cause", "write"), [(False, "idle", 3.75), (True, "unknown", 6)])
def test_the_lifetime_and_the_price_follow_the_writes(hour, cause, write):
    [found] = rebuilds(claude(0, 0, 100_000, hour=hour), claude(900, 0, 101_000, hour=hour))
    assert found.cause == cause
    assert found.cost(rates_of) == pytest.approx(0.1 * (write - 0.3))
    assert found.cost(lambda _: []) is None


def test_a_cache_with_free_writes_loses_the_discount():
    [found] = rebuilds(gpt(0, 100_000, 0), gpt(900, 110_000, 20_000))
    assert (found.tokens, found.cause) == (80_000, "idle")
    assert found.cost(rates_of) == pytest.approx(0.08 * (1.25 - 0.125))
