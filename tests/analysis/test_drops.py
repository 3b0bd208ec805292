"""When the window shrinks with no compaction, what stays keeps its size."""

import pytest

from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude, Gemini, prose


def sizes(log):
    largest = report("show", log)["largest"]
    return {each["label"]: each["tokens"] for each in largest if each["kind"] == "tool_results"}


def test_claude_codes_unlogged_clearing_takes_the_oldest_results():
    log = Claude().prompt(prose(9_000))
    for number in range(4):
        log.bash(20_000 + 10_000 * number, f"cat {number}", prose(30_000, str(number)))
    before = sizes(log.reply(60_000))
    after = sizes(log.reply(40_000))

    assert sum(after.get(f"cat {n}", 0) for n in (0, 1)) < 200 < before["cat 1"]
    assert [after[f"cat {n}"] for n in (2, 3)] == pytest.approx([10_000] * 2, rel=0.02)
    assert report("show", log)["drops"] == [
        {"after_requests": 5, "tokens": 20_000, "cause": "unknown"}
    ]
    assert "▽ 1 other drop" in ctxwatch("show", log).out


def test_results_that_gemini_cut_leave_the_ledger():
    def response(number, chars):
        output = {"output": prose(chars, str(number))}
        return [{"functionResponse": {"id": f"c{number}", "response": output}}]

    def read(number, file, tokens):
        call = {"id": f"c{number}", "name": "read_file", "args": {"file_path": file}}
        call["result"] = response(number if file != "f0" else 0, 37_000)
        log.message(f"m{number}", "gemini", context=tokens, toolCalls=[call])

    log = Gemini().message("u", "user", "Read.")
    for number in range(3):
        read(number, f"f{number}", 10_000 * (number + 1))
    log.write({"$patch": {"updates": [{"id": "m0", "content": response(0, 1_850)}]}})
    read(3, "f0", 30_500)
    detail = report("show", log.message("end", "gemini", "Done.", 40_500))

    found = sorted(each["tokens"] for each in detail["largest"] if each["tokens"] > 300)
    assert found == pytest.approx([500, 10_000, 10_000, 10_000], rel=0.1)
    assert not [each for each in detail["advice"] if "again" in each["finding"]]
