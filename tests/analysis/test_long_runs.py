"""A long run is reported as exactly as a short one."""

import re
import time

import pytest

from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude, prose


def long_run(calls, compact_every=10**9):
    log = Claude(start=time.time() - 3 * calls).prompt("Build all of it.")
    contexts = [20_000 + 10 * (number % compact_every) for number in range(calls)]
    for number, context in enumerate(contexts):
        if number and number % compact_every == 0:
            log.compact(contexts[number - 1], trigger="manual")
        log.bash(context, f"make part-{number}", f"result {number}", failed=number % 7 == 0)
    return log, contexts


@pytest.mark.parametrize("compact_every", [700, 10**9])
def test_every_request_and_call_of_a_long_run_is_shown(compact_every):
    log, contexts = long_run(2_300, compact_every)
    detail = report("show", log)

    assert [each["context_tokens"] for each in detail["requests"]] == contexts
    assert [(call["label"], call["failed"]) for call in detail["tool_calls"]] == [
        (f"make part-{number}", number % 7 == 0) for number in range(2_300)
    ]
    assert all(call["result_handle"] for call in detail["tool_calls"])
    assert len(detail["compactions"]) == 2_299 // compact_every
    assert "2,300" in ctxwatch("show", log).out


def test_a_result_counts_for_its_call_however_late_it_comes():
    use = {"type": "tool_use", "id": "slow", "name": "Bash", "input": {"command": "sleep 9999"}}
    log = Claude(start=time.time() - 9_000).reply(20_000, content=[use])
    for number in range(2_000):
        log.bash(20_000, f"make part-{number}", "")
    log.prompt([{"type": "tool_result", "tool_use_id": "slow", "content": prose(30_000)}])
    detail = report("show", log.reply(30_000))

    slow = detail["tool_calls"][0]
    # The window grew by 10,000 tokens, and only the result and one short reply came in between.
    assert slow["id"] == "slow"
    assert 9_000 < slow["result_tokens"] <= 10_000
    assert slow["result_handle"] == detail["largest"][0]["handle"]


def test_a_handoff_names_a_test_command_from_thousands_of_calls_ago():
    log = Claude(start=time.time() - 9_000).prompt("Build all of it.").bash(20_000, "make test")
    for number in range(2_600):
        log.bash(20_000, f"./part-{number}")

    assert "\n- `make test` (worked at an earlier run)\n" in report("handoff", log)["text"]


def test_a_rewind_takes_back_any_number_of_commands():
    log = Claude(start=time.time() - 9_000).prompt("Begin.").reply(20_000, content="Ran ./kept")
    fork = log.reply(20_000).last
    log.prompt("A wrong turn.")
    for number in range(1_200):
        log.bash(21_000, f"./undone-{number}")
    log.last = fork
    note = report("handoff", log.prompt("The right way.").bash(20_100, "./new"))["text"]

    assert re.findall(r"\./[\w-]+|wrong turn", note) == ["./kept", "./new"]
