import json

import pytest

from tests.support.command import contexts, gauge, report
from tests.support.transcripts import Codex, Log, prose


def test_the_running_total_is_not_the_context():
    log = Codex().tokens(100_000, 100_000).tokens(110_000, 210_000).tokens(120_000, 330_000)

    assert (gauge(log)["used"], gauge(log)["window"]) == (120_000, 258_400)
    assert gauge(log)["window_source"] == "reported"
    assert report("usage")["totals"]["total_tokens"] == 330_000


def test_repeated_and_empty_token_events_change_nothing():
    log = Codex().tokens(1_000, 1_000).tokens(1_000, 1_000).event("token_count", info=None)
    log.tokens(1_000, 1_000).tokens(1_500, 2_500)

    assert contexts(log) == [1_000, 1_500]
    assert report("usage")["totals"]["total_tokens"] == 2_500


def test_a_fork_is_not_charged_for_the_history_that_it_copied():
    Codex("parent").tokens(1_000, 1_000).tokens(2_000, 3_000)
    child = Codex("child", forked_from_id="parent").record("session_meta", id="parent")
    child.tokens(1_000, 1_000).call("shell", {"command": "ls"}).result("a").tokens(2_000, 3_000)
    child.call("shell", {"command": "pwd"}).tokens(2_500, 5_500)

    detail = report("show", child)
    assert (detail["run"]["id"], detail["gauge"]["used"]) == ("child", 2_500)
    assert contexts(child) == [2_500]
    assert [call["label"] for call in detail["tool_calls"]] == ["pwd"]
    assert report("usage")["totals"]["total_tokens"] == 5_500


def test_a_copy_is_known_by_its_turn_ids_when_the_parent_is_gone():
    earlier, born, later = (f"019d7e2{n}-0000-7000-8000-000000000000" for n in "123")
    child = Codex(born, forked_from_id="gone").event("task_started", turn_id=earlier)
    child.tokens(1_000, 1_000).event("task_started", turn_id=later).tokens(1_500, 2_500)

    assert contexts(child) == [1_500]


@pytest.mark.parametrize("order", ["call usage result", "call result usage", "usage call result"])
def test_growth_goes_to_the_right_call_in_every_order_of_records(order):
    log = Codex().message("user", "Go.")
    steps = [(10_000, "big", prose(37_000)), (20_000, "small", "ok"), (20_030, "last", "ok")]
    for number, (context, command, output) in enumerate(steps, 1):
        for record in order.split():
            if record == "call":
                log.call("exec_command", {"cmd": command})
            elif record == "result":
                log.result(output)
            else:
                log.tokens(context, 100_000 * number)

    big, small, _ = report("show", log)["tool_calls"]
    assert (big["tokens"], small["tokens"]) == (10_000, 30)


def test_calls_that_a_version_does_not_report_are_read_from_the_script():
    script = """await tools.exec_command({cmd: "rg \\"a b\\" src"});
        await tools.mcp__git__show({ref: 'HEAD'});"""
    log = Codex().call("exec", script)
    log.event("mcp_tool_call_end", call_id="e1", invocation={"server": "git", "tool": "show"})
    log.result("Script completed\nOutput:\n").tokens(10_000, 10_000)

    calls = {call["name"]: call["label"] for call in report("show", log)["tool_calls"]}
    assert calls == {"mcp__git__show": "", "exec_command": 'rg "a b" src'}


def test_a_rolled_back_turn_leaves_the_window():
    log = Codex().message("user", "One.").message("assistant", "Yes.").tokens(10_000, 10_000)
    log.message("user", prose(37_000)).message("assistant", "No.").tokens(20_000, 30_000)

    assert gauge(log.event("thread_rolled_back", num_turns=1))["used"] == pytest.approx(
        10_000, 0.01
    )


def test_the_first_format_has_no_usage_and_is_shown_as_an_estimate(home):
    log = Log(home / "rollout.jsonl").write({"id": "old", "instructions": None})
    log.write({"record_type": "state"})
    log.write({"type": "message", "role": "user", "content": [{"text": prose(3_700)}]})
    call = {"type": "function_call", "name": "shell", "call_id": "c"}
    log.write({**call, "arguments": json.dumps({"command": ["bash", "-lc", "ls -l"]})})

    detail = report("show", log)
    assert (detail["run"]["id"], detail["gauge"]["measured"]) == ("old", False)
    assert detail["ledger"]["user"] == 1_000
    assert detail["tool_calls"][0]["label"] == "ls -l"
