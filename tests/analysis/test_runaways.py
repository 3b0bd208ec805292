"""Each reported kind of runaway, in varied forms, and what every surface says of it."""

import json
import os
import time
from pathlib import Path
from random import Random

import pytest

from benchmarks import loop_cases as cases
from benchmarks.accuracy import runs_in
from benchmarks.loops import loops_in, made_up, wordless
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.hooks.statusline import status_line
from tests.hooks.calls import Said, hook
from tests.support.command import ctxwatch, gauge, report
from tests.support.transcripts import Claude, Codex

RULES = {
    cases.repeats_across_continuations: "same-failure",
    cases.equal_replies: "same-reply",
    cases.edit_and_revert: "edit-revert",
    cases.edits_that_end_in_one_error: "failed-fixes",
    cases.probes: "probes",
    cases.compaction_thrash: "compaction-thrash",
    cases.a_series_that_goes_round: "cycle",
}
ERROR = "FAILED test_total - AssertionError: expected 3, got 2"


@pytest.mark.parametrize("case", [*cases.RUNAWAYS, *cases.HEALTHY], ids=lambda case: case.__name__)
def test_a_runaway_is_one_loop_and_healthy_work_none_with_words_or_without(case):
    for number in range(18):
        run, events = made_up(case, number)
        if case is cases.blocking_waits and run.client == "gemini":
            continue  # it does not log how long a call took
        expected = [RULES[case]] if case in RULES else []
        assert [loop["rule"] for loop in loops_in(run, events)] == expected, run.id
        assert [loop["rule"] for loop in loops_in(run, wordless(events))] == expected, run.id


@pytest.mark.parametrize("case", cases.RUNAWAYS, ids=lambda case: case.__name__)
def test_a_checkpoint_after_every_event_is_small_and_changes_nothing(case):
    run, events = made_up(case, 0)
    monitor = Monitor(run, Evidence())
    for event in events:
        monitor.feed(event)
        monitor = Monitor(run, Evidence(), json.loads(json.dumps(monitor.save())))

    assert [monitor.loops.current] == loops_in(run, events)
    assert len(json.dumps(monitor.loops.save())) < 8_000


def test_a_checkpoint_of_the_first_release_carries_on():
    log = Claude().prompt()
    for _ in range(3):
        log.bash(20_000, "make", ERROR, failed=True)
    [(run, events)] = runs_in(str(log))
    monitor = Monitor(run, Evidence())
    for event in events[:-1]:
        monitor.feed(event)
    saved = json.loads(json.dumps(monitor.save()))
    loops = {key: saved["loops"][key] for key in ("open", "reply", "calls_since", "episode")}
    saved["loops"] = loops | {"recent": [call[:12] for call in saved["loops"]["recent"]]}

    assert Monitor(run, Evidence(), saved).feed(events[-1])["count"] == 3


def runaway(rule):
    agent = cases.ClaudeAgent(Random(0), "s1")
    agent.file = "a.py"
    for n in range(8):
        if rule == "same-reply":
            agent.go_on()
            agent.say("Still waiting.")
        elif rule == "probes":
            agent.run(f"echo t{n}", f"t{n}")
        elif rule == "edit-revert":
            agent.edit(f"x = {n % 2}", f"x = {1 - n % 2}")
        elif rule == "failed-fixes":
            agent.edit(f"x = {n}", f"x = {n + 1}")
            agent.run("pytest", ERROR, failed=True)
        else:
            agent.read("a.py")
            agent.compact()
    if rule == "compaction-thrash":
        agent.read("a.py")
    return agent


@pytest.mark.parametrize(
    ("rule", "words", "badge", "nudge"),
    [
        ("probes", "8 probes that do no work", "probing ×8", "8 probes like `Bash echo"),
        ("edit-revert", "8 edits that undo each other", "undoing edits ×8", "`Edit a.py` undo"),
        ("failed-fixes", "same error after 8 rounds of edits", "same error ×8", "`Bash pytest`"),
        ("compaction-thrash", "8 compactions, the same calls", "thrashing ×8", "compacted 8 times"),
    ],
)
def test_each_kind_has_its_own_words(rule, words, badge, nudge):
    log = runaway(rule).log
    said = hook(log)

    assert words in said.to_user
    assert nudge in said.to_agent
    assert len(said.to_agent.encode()) < 260
    assert words in " ".join(ctxwatch("show", log).out.split())
    assert status_line(gauge(log), 120, has_colour=False).endswith(badge)


def test_a_wait_that_keeps_ending_in_one_error_is_a_loop():
    agent, found = cases.ClaudeAgent(Random(0), "s1"), []
    for _ in range(9):
        agent.run("sleep 1; npm run migrate", "Error: Cannot find module 'pg'", failed=True)
        found.append(gauge(agent.log)["loop"])

    assert (found[:8], found[8]["rule"]) == ([None] * 8, "same-failure")


def test_looking_up_variables_and_polling_several_things_in_turn_are_no_loops():
    agent = cases.ClaudeAgent(Random(0), "s1")
    for name in ("PATH", "JAVA_HOME", "GOPATH", "SHELL", "LANG", "TERM", "USER"):
        agent.run(f"echo ${name}", name.lower())
    for command in [*(f"kubectl get pod web-{n}" for n in range(5)), "sleep 30"] * 6:
        agent.run(command, "Pending")

    assert loops_in(*runs_in(str(agent.log))[0]) == []


def test_equal_replies_are_told_to_the_user_alone_when_the_turn_ends():
    log = runaway("same-reply").log
    told = "ctxwatch: the agent is looping: the same reply 8 times, with no prompt from you."

    assert hook(log, "Stop") == Said(to_user=told)
    assert hook(log, "Stop") == Said()


@pytest.mark.parametrize("rule", ["same-reply", "failed-fixes", "compaction-thrash"])
def test_a_loop_is_over_once_the_work_moves_on(rule):
    agent = runaway(rule)
    assert gauge(agent.log)["loop"]["rule"] == rule

    agent.read("new.py")
    agent.run("pytest", "3 passed")
    assert gauge(agent.log)["loop"] is None


def unanswered(minutes, tool="Bash", **arguments):
    call = {"type": "tool_use", "id": "c1", "name": tool, "input": arguments}
    return Claude(start=time.time() - 60 * minutes - 10).prompt().reply(20_000, content=[call])


def waiting_on(log):
    return report("show", log)["run"]["waiting_on"]


def test_a_call_with_no_answer_for_minutes_is_named():
    log = unanswered(7, command="deploy ghp_" + "a1B2" * 9)
    words = "no answer for 7 min from deploy [REDACTED]"

    assert (waiting_on(log)["tool"], waiting_on(log)["minutes"]) == ("Bash", 7)
    assert words in " ".join(ctxwatch("status").out.split())
    assert words in " ".join(ctxwatch("show", log).out.split())
    assert waiting_on(log.prompt([{"type": "tool_result", "tool_use_id": "c1"}])) is None


@pytest.mark.parametrize(
    ("minutes", "tool"), [(1, "Bash"), (600, "Bash"), (7, "AskUserQuestion"), (7, "Edit")]
)
def test_a_short_wait_an_ended_run_and_a_question_are_no_hang(minutes, tool):
    assert waiting_on(unanswered(minutes, tool, command="make")) is None


@pytest.mark.parametrize(("status", "is_named"), [("busy", 1), ("waiting", 0), ("idle", 0)])
def test_the_client_tells_a_hang_from_a_prompt_for_permission(status, is_named):
    file = Path(os.environ["CLAUDE_CONFIG_DIR"], "sessions", "1.json")
    log = unanswered(90, command="make")
    file.parent.mkdir()
    running = {"pid": os.getpid(), "sessionId": "s1", "status": status}
    file.write_text(json.dumps(running), encoding="utf-8")

    assert bool(waiting_on(log)) == is_named


def test_codex_waits_on_a_command_but_not_on_an_approval_or_after_a_new_prompt():
    plain = Codex("t1").call("exec_command", {"cmd": "make"}).tokens(9_000, 9_000)
    escalated = {"cmd": "make", "sandbox_permissions": "require_escalated"}

    assert waiting_on(plain)["label"] == "make"
    assert waiting_on(Codex("t2").call("exec_command", escalated).tokens(9_000, 9_000)) is None
    assert waiting_on(plain.message("user", "Leave that.")) is None
