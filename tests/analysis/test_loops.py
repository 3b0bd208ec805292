import pytest

from tests.support.command import ctxwatch, gauge, report
from tests.support.transcripts import Claude, Codex

ERROR = "Exit code 1\nFAILED test_total - AssertionError: expected 3, got 2"
TEST = ("Bash", {"command": "pytest -x"}, ERROR, True)
EDIT = ("Edit", {"file_path": "a.py"}, "Updated.", False)


def search(word, result="no matches"):
    return "Grep", {"pattern": word}, result, False


def shell(command, result="ok", failed=False):
    return "Bash", {"command": command}, result, failed


def run_of(*steps):
    log = Claude().prompt()
    for number, step in enumerate(steps):
        if step == "prompt":
            log.prompt("Try again.")
        elif step == "compaction":
            log.compact(30_000)
        else:
            log.call(20_000 + 100 * number, *step[:3], failed=step[3])
    return log


def loops(*steps):
    return [(loop["rule"], loop["count"]) for loop in report("show", run_of(*steps))["loops"]]


def others(count, start=0):
    return [search(f"word{number}") for number in range(start, start + count)]


@pytest.mark.parametrize(
    "steps",
    [
        [s for n in range(10) for s in (search(f"f{n}"), shell(f"mv f{n} g{n}"), EDIT)],
        [("TaskOutput", {"task_id": "1"}, "", False)] * 5,
        [shell("sleep 30; cat build.status", "running")] * 5,
        [shell("sleep 30"), shell("cat build.status", "running")] * 5,
        [("mcp__ci__wait_for_job", {"id": 1}, "running", False)] * 5,
        [TEST, EDIT] * 5,
        [s for n in range(5) for s in (TEST, shell(f"sed -i s/{n}/{n + 1}/ a.py"))],
        [TEST, TEST, "prompt", TEST, TEST, "compaction", TEST, TEST],
        [search("a", f"{n} matches") for n in range(5)],
        [search("a"), *others(4), search("a"), *others(4, 4), search("a")],
        [shell(f"grep {word} a.py", "Exit code 1", True) for word in "abcd"],
        [("Read", {"file_path": name}, "File does not exist. " * 3, True) for name in "abc"],
        [shell(command, "The user rejected this. " * 3, True) for command in ("a", "b", "c")],
    ],
    ids=[
        "the same work on ten files",
        "polls",
        "polls through the shell",
        "a look after each wait",
        "polls through MCP",
        "edit and test",
        "edit through the shell and test",
        "a prompt or a compaction between",
        "results that change",
        "more than ten calls apart",
        "searches that find nothing",
        "three missing files",
        "three rejected commands",
    ],
)
def test_work_that_goes_somewhere_is_no_loop(steps):
    assert loops(*steps) == []


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([TEST] * 3, [("same-failure", 3)]),
        ([TEST] * 25, [("same-failure", 25)]),
        ([search("a"), search("b")] * 3, [("alternating", 6)]),
        ([search("a"), *others(3), search("a"), *others(4, 3), search("a")], [("same-call", 3)]),
        ([shell("pytest", f"1 failed in 0.{n}3s", True) for n in range(3)], [("same-failure", 3)]),
        (
            [shell(f"pytest {flag}", ERROR, True) for flag in ("-x", "-q", "-v")],
            [("same-failure", 3)],
        ),
        ([TEST, (*EDIT[:2], "String not found", True)] * 3, [("alternating", 6)]),
        ([*[TEST] * 3, EDIT, *[TEST] * 4], [("same-failure", 3), ("same-failure", 4)]),
        ([shell("echo a > b")] * 3, [("same-call", 3)]),
    ],
    ids=[
        "one failure",
        "one episode however long",
        "two searches by turns",
        "three within ten",
        "a failure whose timing differs",
        "one failure under other flags",
        "a failed edit resets nothing",
        "two episodes",
        "the same write",
    ],
)
def test_loops(steps, expected):
    assert loops(*steps) == expected


def test_a_loop_names_its_calls_and_cost_and_ends():
    log = run_of(search("first"), TEST, TEST, TEST)
    detail = report("show", log)
    [loop] = detail["loops"]

    assert [call["id"] for call in loop["calls"]] == [c["id"] for c in detail["tool_calls"][1:]]
    assert loop["tokens"] == pytest.approx(300, rel=0.2)
    assert detail["gauge"]["loop"] == loop
    status = " ".join(ctxwatch("status").out.split())
    assert "looping: Bash pytest -x, 3 times, same error" in status
    assert gauge(log.call(21_000, *EDIT[:3]))["loop"] is None


def test_a_description_does_not_make_a_call_different():
    calls = [
        ("Bash", {"command": "make", "description": f"Try {n}"}, "ok", False) for n in range(3)
    ]

    assert loops(*calls) == [("same-call", 3)]


def test_the_rule_and_the_count_are_settings(monkeypatch):
    monkeypatch.setenv("CTXWATCH_LOOP_RULE", "same-tool")
    log = run_of(*others(2), TEST, *others(4, 2))
    assert [(x["rule"], x["count"]) for x in report("show", log)["loops"]] == [("same-tool", 4)]

    monkeypatch.setenv("CTXWATCH_LOOP_COUNT", "5")
    assert report("show", log)["loops"] == []


@pytest.mark.parametrize(("tool", "found"), [("exec_command", 1), ("write_stdin", 0)])
def test_codex_results_are_compared_without_their_timings(tool, found):
    log = Codex()
    for n in range(5):
        status = f"Chunk ID: {n}a\nWall time: 0.{n} seconds\nProcess exited with code 0\nOutput:\n"
        log.call(tool, {"cmd": "git status"}).result(status).tokens(9_000 + n, 9_000 * (n + 1))

    assert len(report("show", log)["loops"]) == found
