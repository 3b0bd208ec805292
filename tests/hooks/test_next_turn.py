"""On a 200k window Claude Code compacts at 167,000."""

import pytest

from ctxwatch.analysis.forecast import chance_to_fit
from ctxwatch.core.state import State
from ctxwatch.core.wording import request_range
from tests.hooks.calls import WINDOW, hook
from tests.support.command import ctxwatch, gauge
from tests.support.transcripts import LONG_AGO, Claude

ADVICE = "good moment to /compact"


def with_turns(log, *sizes):
    for size in sizes:
        log.prompt().reply(size)
    return log


def test_the_default_has_the_published_median_and_90th_percentile():
    chances = [chance_to_fit(room, []) for room in (0, 3_700, 23_000)]
    assert chances == pytest.approx([0, 0.5, 0.9], abs=0.001)


def test_a_turn_keeps_its_size_through_a_compaction_and_is_learned_once():
    log = Claude().prompt().reply(100_000).prompt().bash(160_000, "ls").compact(167_000)
    log.bash(30_000, "ls").reply(35_000).prompt().reply(37_000)
    hook(log, "Stop")
    ctxwatch("sync")
    assert list(State().turns("claude-code").values()) == [65_000, 2_000]


def test_the_users_turns_in_other_runs_move_the_chance():
    log = Claude().prompt().reply(143_990)
    hook(log, **WINDOW)
    assert gauge(log.session)["next_turn_fits"] == 0.9
    with_turns(Claude("old", start=LONG_AGO), *range(20_000, 180_000, 30_000))
    ctxwatch("sync")
    assert gauge(log.session)["next_turn_fits"] == 0.9 * 20 / 25


def test_only_the_user_is_told_at_a_break_and_once_a_stretch():
    log = Claude().prompt().reply(120_000)
    assert ADVICE not in hook(log, "Stop", **WINDOW).to_user
    assert ADVICE not in "".join(hook(log.prompt().reply(149_000), **WINDOW))
    said = hook(log, "Stop", **WINDOW)
    assert (ADVICE in said.to_user, said.to_agent) == (True, "")
    assert ADVICE not in "".join(hook(log.prompt().reply(160_000), "Stop", **WINDOW))
    assert ADVICE in hook(log.compact(167_000).reply(160_000), "Stop", **WINDOW).to_user


def test_it_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("CTXWATCH_HOOK_BREAK", "off")
    assert ADVICE not in hook(Claude().prompt().reply(160_000), "Stop", **WINDOW).to_user


def test_a_range_is_for_when_it_is_near():
    assert (request_range(348, 1740), request_range(4, 20)) == ("far off", "4–20 requests")
