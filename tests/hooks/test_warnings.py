"""On a 200k window Claude Code compacts at 167,000: warning from 116,900, critical from 150,300."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.hooks.calls import WINDOW, Said, after_compaction, hook
from tests.support.command import ctxwatch, gauge
from tests.support.transcripts import Claude, Codex, Gemini, Log

SILENCE = Said()


def tokens_in(text):
    """More than any provider counts."""
    return len(text.encode()) / 2.6


def failing(log, command="pytest -x", times=3):
    for _ in range(times):
        log.bash(30_000, command, "ImportError: no module named shop", failed=True)
    return log


def test_each_level_is_told_once_a_stretch():
    log = Claude().prompt().reply(100_000)
    assert hook(log, **WINDOW) == SILENCE
    warning = hook(log.reply(120_000), **WINDOW)
    assert "47k tokens left until compaction" in warning.to_user
    assert not warning.to_agent
    assert hook(log.reply(125_000), **WINDOW) == SILENCE
    critical = hook(log.reply(155_000), **WINDOW)
    assert "nearly full" in critical.to_user
    assert "12k tokens left" in critical.to_agent
    assert tokens_in(critical.to_agent) < 100
    assert hook(log.reply(160_000), **WINDOW) == SILENCE
    assert hook(log.compact(167_500), **WINDOW) == SILENCE
    assert hook(log.reply(155_000), **WINDOW) == critical


def test_a_jump_tells_only_the_highest_level():
    log = Claude().prompt().reply(155_000)
    assert "filling up" not in hook(log, **WINDOW).to_user
    assert hook(log.reply(120_000), **WINDOW) == SILENCE


def test_stop_never_speaks_to_the_agent_which_hears_it_next():
    log = failing(Claude().prompt()).reply(155_000)
    at_stop = hook(log, "Stop", **WINDOW)
    assert at_stop.to_user
    assert not at_stop.to_agent
    at_prompt = hook(log, "UserPromptSubmit")
    assert "nearly full" in at_prompt.to_agent
    assert "pytest" not in at_prompt.to_agent
    assert not at_prompt.to_user


def test_usage_from_before_a_compaction_that_is_not_logged_yet_warns_nobody():
    log = Claude().prompt().reply(168_000)
    assert "nearly full" not in after_compaction(log, **WINDOW)
    assert hook(log, **WINDOW) == SILENCE
    assert hook(log.compact(168_000).reply(155_000), **WINDOW).to_agent


def test_a_guessed_limit_never_warns_the_agent_nor_uses_up_the_true_warning():
    log = Claude().prompt().reply(155_000)
    guessed = hook(log)
    assert "guess" in guessed.to_user
    assert not guessed.to_agent
    assert hook(log, **WINDOW).to_agent


def test_a_window_told_to_a_hook_counts_in_every_view():
    log = Claude(model="claude-sonnet-4-5").prompt().reply(155_000)
    assert gauge("s1")["window"] == 200_000
    told = {"model": "claude-sonnet-4-5[1m]", "context_window": {"context_window_size": 10**6}}
    assert hook(log, **told) == SILENCE
    for run in ("s1", log):
        assert (gauge(run)["window"], gauge(run)["window_source"]) == (10**6, "reported")
    log.reply(156_000, model="claude-haiku-4-5")
    assert gauge("s1")["window"] == 200_000


def test_hooks_that_run_at_once_tell_it_once():
    log = Claude().prompt().reply(155_000)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: hook(log, **WINDOW), range(4)))
    assert [sum(map(bool, each)) for each in zip(*answers, strict=True)] == [1, 1]


def test_a_loop_is_named_once_with_its_secrets_masked():
    key = "ghp_" + "a1B2" * 9
    log = failing(Claude().prompt(), f"deploy {key}", times=2)
    assert hook(log) == SILENCE
    nudge = hook(failing(log, f"deploy {key}", times=1)).to_agent
    assert "`Bash deploy [REDACTED]` 3 times with the same error" in nudge
    assert hook(failing(log, f"deploy {key}", times=1)) == SILENCE
    nudge = hook(failing(log.prompt("Again."), "测试 " * 500)).to_agent
    assert "测试" in nudge
    assert tokens_in(nudge) < 100


def test_a_subagent_is_warned_of_its_own_context():
    log = Claude().prompt().reply(155_000)
    child = log.subagent("a1").prompt("Look.").reply(20_000)
    assert hook(log, agent_id="a1", **WINDOW) == SILENCE
    assert hook(log, agent_id="not logged yet", **WINDOW) == SILENCE
    child.reply(160_000)
    assert "7k tokens left" in hook(log, agent_id="a1", **WINDOW).to_agent
    assert "12k tokens left" in hook(log, **WINDOW).to_agent


def test_a_gemini_subagent_does_not_take_its_parents_warning():
    log = Gemini().message("m1", "user", "Go.").message("m2", "gemini", "On it.", 500_000)
    child = Log(log.path.parent / "g1" / "c1.jsonl")
    child.write({"sessionId": "c1", "projectHash": "abc", "kind": "subagent"})
    os.utime(log.path, (1, 1))
    assert hook(log, "AfterTool", "gemini", tool_name="read_file") == SILENCE
    assert hook(log, "AfterTool", "gemini", tool_name="invoke_agent").to_agent


def test_codex_warns_before_its_own_compaction_point():
    log = Codex().message("user", "Go.").tokens(225_000, 225_000)
    assert "20k tokens left" in hook(log, "PostToolUse", "codex").to_agent


def test_a_forgotten_run_is_left_alone():
    log = Claude().prompt("Never push.").reply(155_000)
    log.subagent("a1").prompt().reply(155_000)
    assert ctxwatch("forget", "s1").code == 0
    assert hook(log, **WINDOW) == hook(log, agent_id="a1", **WINDOW) == SILENCE
    assert hook(log, "SubagentStop", agent_type="", last_assistant_message="Summary") == SILENCE
    assert after_compaction(log) == ""
    assert not list(Path(os.environ["CTXWATCH_HOME"], "state").glob("runs/*"))


@pytest.mark.parametrize(
    ("switch", "history", "fields"),
    [
        ("WARNING", lambda log: log.reply(120_000), {}),
        ("CRITICAL", lambda log: log.reply(155_000), {}),
        ("LOOP", failing, {}),
        ("HANDOFF", lambda log: log.reply(9_000), {"event": "SessionStart", "source": "compact"}),
    ],
)
def test_each_can_be_switched_off(monkeypatch, switch, history, fields):
    if switch == "CRITICAL":  # which would else give way to the lower level
        monkeypatch.setenv("CTXWATCH_HOOK_WARNING", "off")
    assert hook(history(Claude("on").prompt()), **fields, **WINDOW) != SILENCE
    monkeypatch.setenv(f"CTXWATCH_HOOK_{switch}", "off")
    assert hook(history(Claude("off").prompt()), **fields, **WINDOW) == SILENCE
