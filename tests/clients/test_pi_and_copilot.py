"""What holds for both clients: resuming at any line, odd values, and what doctor finds."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.events import Item
from ctxwatch.sources.opening import open_source, read_log, replay_source
from tests.clients.test_bad_input import ODD_VALUES, places_in
from tests.clients.test_copilot import delegate
from tests.support.command import ctxwatch, report
from tests.support.copilot_log import CopilotLog
from tests.support.pi_log import PiLog, set_pi, usage


def pi_session():
    log = PiLog().message("system", sections={"rules": "Be brief."}, toolsAdded=[{"name": "bash"}])
    fork = log.prompt("One.").bash(9_000, "ls").leaf
    log.entry("context_edit", targetId=fork, replacement={"content": "[cleared]"})
    first = log.reply(9_100).entry("usage", kind="cache_warm", usage=usage(0, read=9_100)).leaf
    log.leaf = fork
    log.entry("branch_summary", summary="Tried.", usage=usage(300)).prompt("Two.")
    log.call(9_200, "codemode", {}, nestedCalls={"calls": [{"name": "bash", "durationMs": 4}]})
    log.compact(fork, tokensBefore=9_300, usage=usage(500)).reply(3_000).leaf = first
    return log.entry("session_info", name="Title").prompt("Three.").reply(9_400)


def copilot_session():
    log = CopilotLog(branch="feat").event("system.message", role="system", content="Be brief.")
    log.prompt("One.", "A reminder.").reply(9_000, toolTokenCount=900).bash(9_100, "ls", code=1)
    delegate(log, "a", 500).event("subagent.completed").agent = None
    log.call(9_200, "ask_user", {"message": "Which?"}, "User responded: This")
    log.begin_compaction().call(9_300, "sql", {"query": "DELETE FROM todos"})
    log.compact(conversationTokens=90, compactionTokensUsed={"inputTokens": 500}).reply(3_000)
    return log.event("session.truncation", tokensRemovedDuringTruncation=9).event(
        "session.shutdown"
    )


both = pytest.mark.parametrize("session", [pi_session, copilot_session])


@both
def test_a_new_process_can_carry_on_after_any_line(session):
    path = str(session())
    with open_source(path) as source:
        whole = list(source.events())
    assert source.problems == []
    events, cursor, has_more = [], None, True
    while has_more:
        with open_source(path, cursor) as source:
            batch, has_more = source.read(1)
        events, cursor = events + batch, json.loads(json.dumps(source.cursor))
    assert events == whole
    handles = [event.handle for _, event in whole if type(event) is Item]
    assert len(set(handles)) == len(handles) > 10


@both
@settings(max_examples=80)
@given(st.randoms(use_true_random=True), st.lists(ODD_VALUES, min_size=1))
def test_values_of_any_type_anywhere_break_nothing(session, random, odd):
    path = session().path
    records = list(map(json.loads, path.read_bytes().splitlines()))
    for holder, key in random.sample([p for each in records for p in places_in(each)], 15):
        holder[key] = json.loads(json.dumps(random.choice(odd)))
    path.write_text("".join(json.dumps(each) + "\n" for each in records), encoding="utf-8")
    try:
        replays, _ = replay_source(str(path), lambda run: Replay(run, Evidence()))
        assert read_log(str(path)).run == replays[0].monitor.run
    finally:
        path.unlink()
    for replay in replays:
        in_ledger = sum(tokens for _, tokens in replay.ledger.contents())
        assert in_ledger == replay.monitor.gauge()["used"]


def findings(title):
    return " ".join(c["finding"] for c in report("doctor")["checks"] if c["subject"] == title)


def test_doctor_on_pi(home):
    assert findings("pi") == "not found"
    set_pi(
        "settings.json",
        {"extensions": ["-extensions/ctxwatch.js"], "lastChangelogVersion": "9.0.0"},
    )
    assert "without ctxwatch installed" in findings("pi")
    assert ctxwatch("install", "pi", "--yes").code == 0
    for words in ("installed: plugin in", "switched off by extensions", "9.0.0 is newer"):
        assert words in findings("pi")


def test_doctor_on_copilot(home):
    assert findings("Copilot CLI") == "not found"
    CopilotLog().prompt().reply(9_000)
    (home / ".copilot" / "settings.json").write_text('{"disableAllHooks": true}', encoding="utf-8")
    assert ctxwatch("install", "copilot", "--yes").code == 0
    for words in ("installed: hooks in", "switched off by disableAllHooks", "no hook has fired"):
        assert words in findings("Copilot CLI")
