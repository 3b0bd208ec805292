import pytest

from tests.support.command import ctxwatch, report
from tests.support.transcripts import LONG_AGO, Claude, prose


def advice(run):
    return [(each["kind"], each["item"], each["tokens"]) for each in report("show", run)["advice"]]


def about(tokens):
    return pytest.approx(tokens, rel=0.05)


def numbered(text, start=1):
    return "".join(f"{n:>6}→{line}" for n, line in enumerate(text.splitlines(True), start))


def test_an_outsized_result():
    log = Claude().prompt().bash(20_000, "cat build.log", prose(60_000)).reply(40_000)

    assert advice(log) == [("outsized_result", "Bash cat build.log", about(20_000))]
    assert "through tail or grep" in ctxwatch("show", log).out


def test_only_the_lines_that_came_before_count_as_read_again():
    old, new = prose(9_000), prose(9_000, "b")
    log = Claude().prompt().call(20_000, "Read", {"file_path": "a.py"}, numbered(old))
    log.call(24_000, "Read", {"file_path": "a.py"}, numbered(new + "\n" + old)).reply(32_000)

    assert advice(log) == advice("s1") == [("lines_read_again", "a.py", about(4_000))]


def test_reading_again_after_a_compaction_is_no_waste():
    read = ("Read", {"file_path": "a.py"}, prose(15_000))
    log = Claude().prompt().call(20_000, *read).reply(25_000).compact(25_000)

    assert advice(log.call(21_000, *read).reply(26_000)) == []


@pytest.mark.parametrize(("first_request", "expected"), [(31_000, 11_000), (21_000, None)])
def test_a_start_up_load_that_has_grown(first_request, expected):
    for day in range(3):
        Claude(f"day{day}", start=LONG_AGO + day * 86_400).prompt().reply(20_000)
    Claude("elsewhere", cwd="/code/other", start=LONG_AGO).prompt().reply(5_000)
    Claude().prompt().reply(first_request)

    assert advice("s1") == ([("startup_grown", "The start-up load", expected)] if expected else [])


def test_the_advice_and_the_start_up_section_compare_with_the_same_runs():
    for day, load in [(0, 20_000), (8, 30_000), (9, 30_000), (10, 35_000)]:
        Claude(f"day{day}", start=LONG_AGO + day * 86_400).prompt().reply(load)

    assert advice("day10") == [("startup_grown", "The start-up load", 15_000)]
    assert " ".join(ctxwatch("show", "day10").out.split()).count("15,000 more than") == 2


def test_a_long_first_prompt_is_no_start_up_load():
    Claude("before", start=LONG_AGO).prompt().reply(20_000)
    Claude().prompt(prose(30_000)).reply(30_000)

    assert advice("s1") == []


def test_tool_definitions_that_are_never_used():
    names = ["Bash", "mcp__jira__search", "mcp__jira__create", "mcp__git__log", "Tiny"]
    tools = [
        {"name": name, "description": "d" * (30 if name == "Tiny" else 6_000)} for name in names
    ]
    log = Claude().prompt().write({"type": "api-request-shape", "shape": {"tools": tools}})
    log.call(20_000, "mcp__git__log", {})
    assert advice(log) == []  # too early to say

    for step in range(1, 6):
        log.bash(20_000 + 80 * step, f"echo {step}")
    assert advice(log) == [("unused_tools", "The MCP server jira", about(4_000))]
    assert report("show", log)["advice"][0]["finding"].startswith("has 2 unused tools, costing")
