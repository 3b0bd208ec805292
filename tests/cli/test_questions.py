"""What a user asks in the course of a day, each answered by one command."""

import json
import os
import time
from pathlib import Path

import pytest

from ctxwatch.bar.connection import ServerState
from ctxwatch.bar.scene import SceneBuilder
from tests.support.command import ctxwatch, failure, report
from tests.support.transcripts import LONG_AGO, Claude, Codex, iso, prose

pytestmark = pytest.mark.sqlite_only
DAY = 86_400


def words(*arguments):
    return " ".join(ctxwatch(*arguments).out.split())


def client_is(status, session):
    file = Path(os.environ["CLAUDE_CONFIG_DIR"], "sessions", f"{session}.json")
    file.parent.mkdir(exist_ok=True)
    running = {"pid": os.getpid(), "sessionId": session, "status": status}
    file.write_text(json.dumps(running), encoding="utf-8")


def test_the_start_up_load_is_held_against_last_week_and_not_against_yesterday():
    for days, load in ((10, 20_000), (9, 26_000), (8, 21_000), (1, 39_000)):
        Claude(f"ago{days}", start=LONG_AGO - days * DAY).reply(load)
    Claude("elsewhere", cwd="/code/other", start=LONG_AGO - 8 * DAY).reply(5_000)
    Claude(start=LONG_AGO).reply(40_000)

    until = iso(LONG_AGO - 8 * DAY + 1)
    assert report("show", "s1")["startup_before"] == {"tokens": 21_000, "runs": 3, "until": until}
    assert "19,000 more than this project's median of 3 runs up to" in words("show", "s1")
    # Nothing is a week older than these two.
    assert "6,000 more than this project's run of" in words("show", "ago9")
    assert report("show", "ago10")["startup_before"] is None


def test_the_start_up_load_names_its_parts_and_marks_the_rest():
    log = Codex(base_instructions={"text": prose(8_000)}).message("user", "Go.")
    log.message("assistant", "Done.").tokens(12_000, 12_000)

    detail = report("show", log)
    parts = detail["startup_parts"]
    assert list(parts) == ["system_prompt", "startup"]
    assert sum(parts.values()) == detail["startup_tokens"] == pytest.approx(12_000, abs=10)
    assert f"not itemised by the client {parts['startup']:,}" in words("show", log)


@pytest.mark.parametrize("columns", ["80", "140"])
def test_a_run_that_waits_comes_after_trouble_and_before_the_rest(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    for name, tokens in (("asking", 20_000), ("done", 60_000), ("filling", 150_000)):
        Claude(name, cwd=f"/code/{name}").prompt().reply(tokens)
    stuck = Claude("stuck", cwd="/code/stuck").prompt()
    for _ in range(3):
        stuck.bash(10_000, "pytest", "1 failed", failed=True)
    client_is("waiting", "asking")
    client_is("idle", "done")

    assert [each["run"]["id"] for each in report("status")] == [
        "stuck",
        "filling",
        "asking",
        "done",
    ]
    listed = words("status")
    assert listed.count("waiting for you") == listed.count("idle,") == 1
    assert listed.index("asking") < listed.index("waiting for you") < listed.index("done")
    assert "waiting for you" in words("show", "asking")


def test_the_bar_tells_of_a_run_that_waits():
    Claude("asking", cwd="/code/asking").prompt().reply(20_000)
    Claude("filling", cwd="/code/filling").prompt().reply(150_000)
    client_is("waiting", "asking")
    overview = {"runs": report("status"), "events": [], "troubles": []}
    overview |= {
        "client_titles": {"claude-code": ""},
        "warning_percent": 70,
        "critical_percent": 90,
    }

    scene = SceneBuilder().scene(ServerState("connected", overview=overview), None, time.time())
    assert scene.summary.startswith("filling 75%")
    assert scene.summary.endswith("; asking waiting")


def test_the_latest_jump_is_named_though_earlier_ones_were_larger():
    log, context = Claude().prompt(), 20_000
    for name, tokens in (("a", 30_000), ("b", 25_000), ("c", 20_000), ("latest", 10_000)):
        log.bash(context, f"cat {name}.log", prose(tokens * 5 // 2, name))
        context += tokens
    log.reply(context)

    advised = [each["item"] for each in report("show", log)["advice"]]
    assert advised == ["Bash cat a.log", "Bash cat b.log", "Bash cat latest.log"]
    jump = report("show", log)["latest_jump"]
    assert (jump["tokens"], jump["items"][0]["label"]) == (10_000, "cat latest.log")


def test_a_jump_is_a_whole_step_though_none_of_its_results_is_large():
    files = [f"{name}.py" for name in "abcde"]
    uses = [{"type": "tool_use", "id": f, "name": "Read", "input": {"file_path": f}} for f in files]
    log = Claude().prompt().reply(20_000, content=uses)
    assert report("show", log)["latest_jump"] is None

    for file in files:
        log.prompt([{"type": "tool_result", "tool_use_id": file, "content": prose(15_000, file)}])
    assert not report("show", log)["latest_jump"]["measured"]
    assert "Latest jump about" in words("show", log)

    log.reply(50_000).prompt().reply(50_100).compact(50_100).reply(21_000)
    jump = report("show", log)["latest_jump"]
    assert (jump["tokens"], jump["measured"]) == (30_000, True)
    shown = words("show", log).partition("Latest jump 30,000 tokens")[2].partition("What fills")[0]
    assert [file for file in files if f"Read result {file}" in shown] == files


def test_a_jump_leaves_out_a_result_that_was_logged_before_its_requests_count():
    log = Codex().message("user", "Go.").call("shell", {"command": "cat large"})
    log.result(prose(40_000)).tokens(20_000, 20_000)
    log.call("shell", {"command": "cat late"}).result(prose(4_000)).tokens(30_000, 50_000)

    jump = report("show", log)["latest_jump"]
    assert [item["label"] for item in jump["items"] if item["kind"] == "tool_results"] == [
        "cat large"
    ]


def test_what_takes_text_to_tell_is_unknown_once_that_is_pruned():
    log = Claude("old", start=LONG_AGO).prompt("Find the zebra.")
    for context in (20_000, 24_000):
        log.call(context, "Read", {"file_path": "a.py"}, prose(10_000))
    log.reply(28_000)
    assert report("diff", "old", "old")["a"]["reread_tokens"] > 3_000

    report("prune", "--older-than", "1d")

    assert report("diff", "old", "old")["a"]["reread_tokens"] is None
    assert "tokens read again unknown unknown" in words("diff", "old", "old")
    assert words("search", "zebra", "--run", "old").endswith("was pruned.")


def test_a_forgotten_run_is_said_to_be():
    Claude("gone").prompt().reply(20_000)
    report("forget", "gone")

    assert "was forgotten" in failure("show", "gone")


def test_a_chosen_compaction_point_outweighs_a_guessed_window_only():
    guessed, reported = Claude().prompt().reply(20_000), Codex().tokens(20_000, 20_000)
    ctxwatch("config", "set", "compacts_at", "900k")

    gauges = [report("show", log)["gauge"] for log in (guessed, reported)]
    limits = [(gauge["window"], gauge["compacts_at"]) for gauge in gauges]
    assert limits == [(1_000_000, 900_000), (258_400, 244_800)]


def test_a_comparison_says_how_little_it_proves():
    Claude("a").prompt().reply(20_000)
    Claude("b").prompt().reply(30_000)
    Claude("c", model="claude-opus-4-6").prompt().reply(30_000)

    caution = report("diff", "a", "b")["caution"]
    assert "too few" in caution
    assert "differ" not in caution
    assert caution in words("diff", "a", "b")
    assert report("diff", "a", "c")["caution"].endswith("The runs differ in model.")
    Codex("d").tokens(30_000, 30_000)
    assert report("diff", "a", "d")["caution"].endswith("differ in client, model and project.")


def runs_of(prefix, *thousands):
    for number, size in enumerate(thousands):
        Claude(f"{prefix}{number}").prompt().reply(size * 1_000 - 10)
    return ",".join(f"{prefix}{number}" for number in range(len(thousands)))


@pytest.mark.parametrize(
    ("after", "is_clear", "caution"),
    [
        ((20, 22, 21, 29), True, ""),
        ((20, 22, 21, 30), False, "The two sides overlap"),
        # Like runs fall wholly apart 2 times in 35 here, and 2 in 70 with four a side.
        ((20, 22, 21), False, "4 runs against 3 is too few"),
    ],
)
def test_sets_of_runs_differ_clearly_only_beyond_chance(after, is_clear, caution):
    sides = runs_of("a", 40, 30, 36, 32), runs_of("b", *after)

    diff = report("diff", *sides)
    assert diff["spread"]["tokens"]["a"] == {"low": 30_000, "median": 34_000, "high": 40_000}
    assert (diff["a"]["run"]["id"], diff["b"]["run"]["id"]) == ("a3", "b2")
    assert diff["spread"]["tokens"]["is_clear"] is is_clear
    assert diff["caution"].startswith(caution)
    assert bool(diff["caution"]) is not is_clear
    assert diff["summary"].startswith("The median run used 34,000 tokens on side A")
    shown = words("diff", *sides)
    assert "tokens 34k 30k–40k" in shown
    assert (" clear" in shown) is is_clear


def test_a_limit_on_sets_goes_by_their_medians():
    sides = runs_of("a", 20, 20), runs_of("b", 20, 30)

    assert ctxwatch("diff", *sides, "--max-increase", "24%").code == 3
    assert ctxwatch("diff", *sides, "--max-increase", "25%").code == 0


def test_a_set_names_each_run_once():
    runs_of("a", 20, 30)

    assert "a0 is named twice" in failure("diff", "a0,a1,a0", "a1")
    assert "missing" in failure("diff", "a0,", "a1")
    assert report("diff", Claude("x,y").prompt().reply(9_000), "a1")["runs_a"] == 1


def test_a_comparison_counts_what_was_read_again():
    for name, second in (("a", "one"), ("b", "two")):
        log = Claude(name).prompt()
        log.call(20_000, "Read", {"file_path": "/code/shop/x.py"}, prose(10_000, "one"))
        log.call(24_000, "Read", {"file_path": "/code/shop/x.py"}, prose(10_000, second))
        log.reply(28_000)

    diff = report("diff", "a", "b")
    assert diff["a"]["reread_tokens"] == pytest.approx(4_000, rel=0.05)
    assert diff["b"]["reread_tokens"] == 0


def test_a_figure_comes_with_its_age_and_its_record():
    log = Claude(start=time.time() - 2.5 * 3600).prompt().reply(41_234, id="msg_last")
    at = iso(log.clock)
    log.clock += 2 * 3600
    log.prompt("Back from lunch.")

    shown = words("show", "s1")
    assert f"Last measured 2 h ago: 41,234 in request msg_last, at {at}." in shown
    assert f"Readfrom{log}".replace(" ", "") in shown.replace(" ", "")
