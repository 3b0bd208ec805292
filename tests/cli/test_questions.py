"""What a user asks in the course of a day, each answered by one command."""

import json
import os
import time
from pathlib import Path

import pytest

from ctxwatch.bar.link import News
from ctxwatch.bar.scene import Director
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

    scene = Director().scene(News("connected", overview=overview), None, time.time())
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
    (line,) = [line for line in ctxwatch("show", log).out.splitlines() if "Latest jump" in line]
    assert line.endswith("from Bash cat latest.log")


def test_a_comparison_says_how_little_it_proves():
    Claude("a").prompt().reply(20_000)
    Claude("b").prompt().reply(30_000)
    Claude("c", model="claude-opus-4-6").prompt().reply(30_000)

    caution = report("diff", "a", "b")["caution"]
    assert "too few" in caution
    assert "differ" not in caution
    assert caution in words("diff", "a", "b")
    assert report("diff", "a", "c")["caution"].endswith("The runs differ in model.")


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
