"""What the gauge says when a transcript contradicts it, and what it learns from that."""

import json

import pytest

from tests.analysis.test_gauge import claude_settings, compacted, limits, write
from tests.hooks.calls import WINDOW, hook, payload_of, run
from tests.support.command import ctxwatch, gauge, report
from tests.support.transcripts import LONG_AGO, Claude, Codex, Log, prose

MODEL = "claude-sonnet-4-6"


def certain(session="s1", **options):
    """A run whose window of 200,000 is known."""
    return Claude(session, **options).reply(20_000, requestedModel=MODEL)


def point(run):
    found = gauge(run)
    return found["compacts_at"], found["limit_is_guess"]


def test_an_unexplained_compaction_stays_in_its_project_until_a_second_agrees():
    compacted("first", 120_000, cwd="/code/one")
    certain("same", cwd="/code/one")
    certain("other")
    assert (point("same"), point("other")) == ((120_000, True), (167_000, False))

    compacted("unlike", 80_000, cwd="/code/two", start=LONG_AGO + 1_000)
    assert point("other") == (167_000, False)

    compacted("second", 123_000, cwd="/code/three", start=LONG_AGO + 2_000)
    assert (point("same"), point("other")) == ((120_000, False), (120_000, False))


def test_two_compactions_of_one_project_are_only_a_guess_for_another():
    compacted("past", 120_000, 121_000, cwd="/code/one")
    certain()

    assert point("s1") == (120_000, True)


def test_rows_without_a_project_are_read_and_do_not_confirm_themselves(home):
    path = home / "ctxwatch" / "state" / "compactions.json"
    row = ["claude-code", MODEL, 200_000, "2.1.100", (LONG_AGO + 3) * 1000, 120_000]
    write(path, [row, [*row[:4], 1, 121_000]])
    certain()
    assert point("s1") == (120_000, False)

    write(path, [row])
    compacted("that same one", 120_000, cwd="/code/one")
    assert point("s1") == (167_000, False)


@pytest.mark.parametrize("settings", [{}, {"autoCompactWindow": 200_000}])
def test_an_early_compaction_is_a_problem_until_the_next_agrees(settings):
    claude_settings(**settings)
    log = certain().reply(99_000).compact(100_000).reply(30_000).reply(95_000)

    (problem,) = report("show", log)["problems"]
    assert "100,000" in problem
    assert "167,000" in problem
    assert point(log) == point("s1") == (100_000, True)
    said = hook(log, **WINDOW)
    assert ("The limit is a guess" in said.to_user, said.to_agent) == (True, "")

    log.compact(101_000).reply(30_000)
    assert (point(log), report("show", "s1")["problems"]) == ((100_000, False), [])


def test_a_run_that_outlives_the_point_says_so():
    log = certain().reply(170_000).reply(175_000)

    assert point(log) == (None, True)
    assert "past 167,000" in report("show", log)["problems"][0]


def test_one_large_step_past_the_point_is_no_surprise():
    log = certain().reply(150_000).compact(188_000).reply(30_000)

    assert (point("s1"), report("show", log)["problems"]) == ((167_000, False), [])


def test_a_manual_codex_compaction_after_a_turn_of_calls_teaches_nothing():
    log = Codex().record("turn_context", model="gpt-5.5").message("user", "Go.")
    log.call("shell", {}).tokens(90_000, 90_000).result("ok").message("assistant", "Done.")
    log.event("task_started").record("compacted", message="Summary.")

    assert point(log) == (244_800, False)


def test_a_profile_is_ruled_out_once_the_run_has_passed_its_limit(home):
    write(home / ".codex" / "lean.config.toml", "model_auto_compact_token_limit = 100000")
    write(home / ".codex" / "other.config.toml", 'model = "gpt-5.5"')
    log = Codex().tokens(90_000, 90_000)
    assert point(log) == (244_800, True)
    assert point(log.tokens(110_000, 200_000).tokens(111_000, 311_000)) == (244_800, False)


@pytest.mark.parametrize("logged", [40_000, 0], ids=["repeated", "dropped"])
def test_usage_that_stands_still_is_not_called_measured(logged):
    log = certain().reply(40_000)
    for step in range(6):
        log.bash(logged, f"cat {step}", prose(60_000, step))  # 20,000 tokens each
        said = hook(log, **WINDOW)

    line = run(["statusline", "--json"], payload_of(log, "Status"))
    for found in (gauge(log), gauge("s1"), json.loads(line)):
        assert (found["measured"], found["status"]) == (False, "critical")
        assert found["used"] == pytest.approx(160_000, rel=0.02)
    assert "stays at 40,000" in report("show", log)["problems"][0]
    assert "an estimate" in said.to_user

    assert (gauge(log.reply(150_000))["measured"], gauge(log)["note"]) == (True, None)


@pytest.mark.parametrize(
    "logged",
    [[40_000, 39_980, 40_003, 39_990, 40_000], [20_400, 20_100, 19_000, 21_000, 20_000]],
    ids=["barely moving", "without the cached part"],
)
def test_usage_that_moves_but_misses_the_growth_is_not_called_measured(logged):
    log = certain().reply(40_000).bash(40_100, "cat first", prose(60_000, "first"))
    for step, tokens in enumerate(logged):
        log.bash(tokens, f"cat {step}", prose(60_000, step))

    assert (gauge(log)["measured"], gauge(log)["status"]) == (False, "critical")
    assert gauge(log)["used"] == pytest.approx(160_000, rel=0.02)


@pytest.mark.parametrize("logged", [40_000, 0], ids=["repeated", "never logged"])
def test_a_hook_that_first_meets_a_stalled_run_midway_warns(logged):
    log = Claude().prompt()
    for step in range(8):
        log.bash(logged, f"cat {step}", prose(60_000, step))

    assert "nearly full" in hook(log, **WINDOW).to_user
    assert f"stays at {logged:,}" in gauge(log)["note"]


def test_the_parallel_calls_of_one_reply_are_no_stall():
    log = certain()
    for step in range(12):
        use = {"type": "tool_use", "id": f"c{step}", "name": "Read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": f"c{step}", "content": prose(20_000, step)}
        log.reply(21_000, content=[use], id="one reply").prompt([result])

    assert gauge(log)["measured"]


def test_a_guessed_window_never_overflows(home):
    chat = Log(home / ".cursor" / "projects" / "shop" / "agent-transcripts" / "c1.jsonl")
    for role in ("user", "assistant") * 4:
        chat.write(
            {"role": role, "message": {"content": [{"type": "text", "text": prose(95_000)}]}}
        )
    full = Claude().reply(199_000).prompt(prose(30_000))

    assert gauge(chat)["used"] > 200_000
    for found in (gauge(chat), gauge(full)):
        assert found["window_is_guess"]
        assert found["percent"] < 100
        assert found["status"] != "overflow"
    assert "overflow" not in ctxwatch("status").out


# Each row was observed on Claude Code 2.1.219.
@pytest.mark.parametrize(
    ("model", "compacts_at"),
    [
        ("claude-opus-4-7", None),
        ("claude-fable-5", None),
        ("claude-haiku-4-5", None),
        ("claude-sonnet-4-6", 167_000),
        ("claude-sonnet-5", 934_000),
    ],
)
def test_most_models_had_no_threshold_in_an_earlier_version(model, compacts_at):
    assert point(Claude(model=model, version="2.1.219").reply(30_000))[0] == compacts_at


def test_a_compaction_at_the_end_of_such_a_window_is_no_surprise():
    log = Claude(model="claude-opus-5", version="2.1.219").reply(970_000).reply(990_000)
    log.compact(998_659).reply(30_000)

    assert (limits("s1"), report("show", log)["problems"]) == ((1_000_000, None, "default"), [])
