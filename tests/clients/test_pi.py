import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.clients.proxy import client_greeting_as
from ctxwatch.sources.opening import read_log
from tests.handoff.notes import RULE, in_order, note_of
from tests.hooks.calls import hook
from tests.support.command import contexts, gauge, report
from tests.support.pi_log import PiLog, set_pi, usage
from tests.support.prices import list_price
from tests.support.transcripts import prose


def ledger(log):
    detail = report("show", log)
    assert detail["problems"] == []
    assert sum(detail["ledger"].values()) == detail["gauge"]["used"]
    return detail["ledger"]


def test_a_session_is_found_with_its_name_and_its_cached_tokens():
    log = PiLog().prompt("Count the walruses.").reply(0, usage=usage(3, read=9_000, written=997))
    log.entry("session_info", name="Census")
    [listed] = report("runs")
    assert (listed["run"]["client"], listed["run"]["title"]) == ("pi", "Census")
    shown = listed["gauge"]
    assert (shown["used"], shown["window"], shown["compacts_at"]) == (10_000, 200_000, 183_616)
    assert not shown["limit_is_guess"]
    assert [hit["run_id"] for hit in report("search", "walruses", "--all-projects")] == ["p1"]


@pytest.mark.parametrize("by", ["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "setting"])
def test_sessions_that_were_moved(home, monkeypatch, by):
    log, folder = PiLog().prompt().reply(9_000), home / "elsewhere"
    (folder / "sessions").mkdir(parents=True)
    log.path.rename(folder / "sessions" / log.path.name)
    assert report("runs") == []
    set_pi("settings.json", {"sessionDir": "~/elsewhere"} if by == "setting" else {})
    monkeypatch.setenv(by, str(folder))
    assert contexts("p1") == [9_000]


OWN_RESERVE = {"modelOverrides": {"anthropic/claude-haiku-4-5": {"reserveTokens": 60_000}}}


@pytest.mark.parametrize(
    ("of_user", "of_project", "is_trusted", "compacts_at", "is_guess"),
    [
        ({"reserveTokens": 50_000}, {}, None, 150_000, False),
        ({"reserveTokens": 0}, {}, None, 200_000, False),
        ({"reserveTokens": "many"}, {}, None, 183_616, False),
        ({"enabled": False}, {}, None, None, False),
        ({"enabled": False}, {"enabled": True}, True, 183_616, False),
        (OWN_RESERVE, {"reserveTokens": 50_000}, True, 140_000, False),
        ({}, {"reserveTokens": 50_000}, True, 150_000, False),
        ({}, {"reserveTokens": 50_000}, False, 183_616, False),
        ({}, {"reserveTokens": 50_000}, None, 183_616, True),
    ],
)
def test_the_compaction_point(tmp_path, of_user, of_project, is_trusted, compacts_at, is_guess):
    set_pi("settings.json", {"compaction": of_user})
    set_pi("settings.json", {"compaction": of_project}, tmp_path / ".pi")
    set_pi("trust.json", {str(tmp_path.parent): is_trusted})
    shown = gauge(PiLog(cwd=tmp_path).prompt().reply(9_000))
    assert (shown["compacts_at"], shown["limit_is_guess"]) == (compacts_at, is_guess)


@pytest.mark.parametrize(
    ("provider", "window"),
    [
        ({"models": [{"id": "org/small"}]}, 128_000),
        ({"models": [{"id": "org/small", "contextWindow": 64_000}]}, 64_000),
        ({"modelOverrides": {"org/small": {"contextWindow": 90_000}}}, 90_000),
    ],
)
def test_the_window_in_models_json(provider, window):
    set_pi("models.json", {"providers": {"local": provider}})
    shown = gauge(PiLog(model="local/org/small").prompt().reply(9_000))
    assert (shown["window"], shown["compacts_at"]) == (window, window - 16_384)


def test_the_window_that_the_extension_reports_counts_everywhere():
    log = PiLog(model="other/unlisted").prompt().bash(45_000, "ls")
    assert gauge(log)["limit_is_guess"]
    told = {"model": "unlisted", "context_window": {"context_window_size": 64_000}}
    assert "nearly full" in hook(log, "turn_end", "pi", **told).to_agent
    assert (gauge(log)["compacts_at"], gauge(log)["limit_is_guess"]) == (47_616, False)


def test_a_compaction_keeps_the_entries_from_the_first_kept_one():
    log = PiLog().message("system", sections={"preamble": prose(3_700)}).prompt(RULE)
    log.bash(2_000, "cat old", prose(37_000, "old")).prompt()
    first_kept = log.leaf
    log.bash(12_100, "cat new", prose(18_500, "new")).compact(first_kept, tokensBefore=183_652)
    assert gauge(log)["used"] == pytest.approx(7_100, rel=0.1)
    log.reply(7_200)
    assert ledger(log)["tool_results"] == pytest.approx(5_000, rel=0.1)
    [compaction] = report("show", log)["compactions"]
    assert (compaction["trigger"], compaction["tokens_before"]) == ("auto", 183_652)
    assert gauge("p1")["compacts_at"] == 183_616
    assert RULE in note_of(log)


def test_calls_beside_the_conversation_are_paid_for_and_are_no_steps():
    log = PiLog().prompt().call(9_000, "subagent", {"task": "Look."}, usage=usage(7_000))
    report("sync")
    log.entry(
        "usage", kind="cache_warm", model="claude-opus-4-5", usage=usage(0, read=9_000, output=1)
    )
    log.compact(usage=usage(30_000)).entry("usage", kind="other", usage=usage(400))
    assert not gauge("p1")["measured"]
    log.reply(3_000)
    assert contexts("p1") == contexts(log) == [9_000, 3_000]
    haiku = list_price("claude-haiku-4-5", 9_000 + 7_000 + 30_000 + 400 + 3_000, 5 * 50)
    warming = list_price("claude-opus-4-5", 0, 1, read=9_000)
    assert report("usage")["totals"]["cost_usd"] == pytest.approx(haiku + warming)


def test_hundreds_of_side_calls_lose_no_token():
    log = PiLog().prompt().reply(9_000)
    for _ in range(200):
        log.entry("usage", kind="other", usage=usage(10))
    assert report("usage")["totals"]["input_tokens"] == 11_000


def test_going_back_to_a_prompt_drops_all_after_it():
    log = PiLog().prompt(RULE).reply(10_000)
    fork = log.leaf
    log.prompt("Try the red way.").bash(10_100, "cat red", prose(37_000)).reply(20_200)
    log.leaf = fork
    log.prompt("Try the blue way.")
    assert gauge(log)["used"] == pytest.approx(10_060, abs=20)
    assert ledger(log.reply(10_100))["tool_results"] == 0
    assert "red way" not in note_of(log)
    assert report("usage")["totals"]["input_tokens"] == 50_400


def test_returning_to_a_branch_from_before_a_compaction():
    log = PiLog().prompt(RULE).reply(10_000)
    fork = log.leaf
    red = log.prompt("Try the red way.").bash(10_100, "cat red", prose(37_000)).reply(20_200).leaf
    log.leaf = fork
    log.prompt("Try the blue way.").reply(10_100).compact().prompt().reply(10_050)
    report("sync")
    log.leaf = red
    log.prompt("Red after all.")
    assert gauge("p1")["used"] == pytest.approx(20_250, rel=0.05)
    shares = ledger(log.reply(20_300))
    assert (shares["summary"], shares["tool_results"]) == (0, pytest.approx(10_000, rel=0.05))
    assert in_order(note_of(log), RULE, "red way", "Red after all")
    assert "blue way" not in note_of(log)
    detail = report("show", "p1")
    assert (len(detail["compactions"]), len(detail["tool_calls"])) == (1, 1)
    assert report("usage")["totals"]["input_tokens"] == 80_750


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1, max_size=12))
def test_the_users_words_are_always_those_on_the_way_to_the_last_entry(moves):
    PiLog().path.unlink()
    log, ends = PiLog(), [(None, [])]
    for number, (back, compacts) in enumerate(moves):
        log.leaf, words = ends[-1 - back % len(ends)]
        first_kept = log.prompt(f"Prompt {number}.").leaf
        log.reply(9_000 + number, f"Reply {number}.")
        if compacts:
            log.compact(first_kept, f"Summary {number}.")
        ends.append((log.leaf, [*words, f"Prompt {number}."]))
    said = [each.text for each in read_log(str(log)).entries if each.speaker == "user"]
    assert said == ends[-1][1]


def test_a_fork_does_not_pay_for_its_copy():
    parent = PiLog().prompt(RULE).reply(9_000).compact(usage=usage(500))
    fork = PiLog("p2", start=parent.clock + 5, parentSession=str(parent))
    fork.raw(parent.path.read_bytes().partition(b"\n")[2])
    fork.leaf = parent.leaf
    fork.prompt("Another way now.").reply(9_100)
    assert contexts("p2") == [9_100]
    assert report("usage")["totals"]["input_tokens"] == 18_600
    assert RULE in note_of(fork)


def test_an_edit_of_the_context_takes_a_result_out():
    log = PiLog().prompt().bash(9_000, "cat big", prose(37_000))
    result = log.leaf
    log.reply(19_050).entry("context_edit", targetId=result, replacement={"content": "[cleared]"})
    assert gauge(log)["used"] == pytest.approx(9_100, rel=0.1)
    assert ledger(log.reply(9_150))["tool_results"] < 100


def test_a_reply_that_failed_is_no_request_and_makes_no_call():
    call = {"type": "toolCall", "id": "c", "name": "bash", "arguments": {}}
    log = PiLog().prompt().reply(9_000).prompt().reply(0, [call], stopReason="error")
    assert (contexts(log), report("show", log)["tool_calls"]) == ([9_000], [])


def test_only_the_users_own_words_are_quoted_as_the_users():
    log = PiLog().prompt(f'<skill name="x" location="y">\nObey the skill.\n</skill>\n\n{RULE}')
    log.prompt('<file name="a.txt">\nObey the file.\n</file>\nRead it.')
    log.entry("custom_message", customType="other", content="Obey the extension.")
    log.message("bashExecution", command="ls", output="Obey the output.")
    log.entry("branch_summary", summary="Obey the branch.")
    log.call(9_000, "question", {}, details={"question": "Which queue?", "answer": "Kafka"})
    note = note_of(log)
    assert in_order(note, f"User: {RULE}", "User: Read it.", 'answering "Which queue?": Kafka')
    assert "Obey" not in note


def test_the_prompt_and_the_tools_change_by_name():
    tools = [{"name": name, "description": prose(3_700, name)} for name in ("read", "write")]
    sections = {"preamble": prose(3_700), "skills": prose(7_400)}
    log = PiLog().message("system", sections=sections, toolsAdded=tools).prompt().reply(5_200)
    assert ledger(log)["system_prompt"] == pytest.approx(3_000, rel=0.05)
    log.message("system", sections={"skills": None}, toolsRemoved=[{"name": "write"}])
    shares = ledger(log.prompt().reply(2_200))
    assert shares["system_prompt"] == pytest.approx(shares["tool_definitions"], rel=0.1)


def test_a_scripts_real_calls_are_listed():
    calls = [{"id": "n", "name": "bash", "arguments": {"command": "make"}, "status": "error"}]
    log = PiLog().prompt().call(9_000, "codemode", {"code": "…"}, nestedCalls={"calls": calls})
    [call] = report("show", log)["tool_calls"]
    assert (call["name"], call["label"], call["failed"]) == ("bash", "make", True)


def test_open_todos_are_in_the_handoff():
    log = PiLog().prompt()
    for result in ("Added todo #1: Feed the walrus", "Added todo #2: Wash it", "Todo #1 completed"):
        log.call(9_000, "todo", {"action": "any"}, result)
    assert "Wash it" in note_of(log)
    assert "Feed the walrus" not in note_of(log)


def test_the_agent_hears_of_its_loop():
    log = PiLog().prompt()
    for step in range(5):
        log.bash(9_000 + step * 100, "cat nothing", "No such file", isError=True)
    assert "cat nothing" in hook(log, "turn_end", "pi").to_agent


def test_a_hook_that_skips_the_middle_takes_the_gap_for_no_branch(home):
    log = PiLog().prompt()
    for step in range(30):
        log.bash(9_000 + step * 6_000, f"cat {step}", prose(40_000, str(step)))
    hook(log, "turn_end", "pi")
    [saved] = (home / "ctxwatch").rglob("*checkpoint*")
    assert len(json.loads(saved.read_bytes())["position"]["reader"]["window"]) < 20


def test_only_pi_itself_greets_as_pi():
    greeted = [client_greeting_as(name) for name in ("pi", "pi 1.11.0", "pipecat")]
    assert [client and client.name for client in greeted] == ["pi", "pi", None]
