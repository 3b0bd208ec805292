"""Transcripts that the real clients wrote, against what the scripted model says that it sent."""

import json

import pytest

from tests.support.command import report
from tests.support.transcripts import LAB

EXPECTED = json.loads((LAB / "expected.json").read_text(encoding="utf-8"))["transcripts"]


def shown(pattern):
    [path] = (LAB / "transcripts").glob(pattern)
    return report("show", path)


@pytest.mark.parametrize("name", EXPECTED)
def test_figures_match_the_models_log(name):
    expected, detail = EXPECTED[name], report("show", LAB / "transcripts" / name)

    counts = ("context_tokens", "output_tokens")
    thoughts = 30 if name.startswith("gemini-tools") else 0  # which the log leaves out
    requests = [[request[count] for count in counts] for request in detail["requests"]]
    if thoughts:
        requests[0][1] -= thoughts
    assert requests == [[call[count] for count in counts] for call in expected["calls"]]
    assert detail["gauge"]["measured"] == bool(expected["calls"])
    if expected["calls"]:
        assert detail["gauge"]["used"] == expected["final_context_tokens"]
    made = {call["script_id"] or call["id"] for call in detail["tool_calls"]}
    assert len(made) == expected["tool_calls"]
    if "failed_tool_calls" in expected:
        assert sum(call["failed"] for call in detail["tool_calls"]) == expected["failed_tool_calls"]
    after = [compaction["after_requests"] for compaction in detail["compactions"]]
    assert after == [compaction["after_calls"] for compaction in expected["compactions"]]
    assert sum(detail["ledger"].values()) == detail["gauge"]["used"]
    assert min(detail["ledger"].values()) >= 0
    assert detail["problems"] == []


@pytest.mark.parametrize("scenario", sorted({name.split("/")[0] for name in EXPECTED}))
def test_the_store_tells_the_same_as_the_file(scenario, monkeypatch):
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(LAB / "transcripts" / scenario))
    assert report("sync")["problems"] == []
    listed = {entry["run"]["id"]: entry["gauge"] for entry in report("runs")}

    names = [name for name in EXPECTED if name.startswith(f"{scenario}/")]
    assert len(listed) == len(names)
    for name in names:
        from_file = report("show", LAB / "transcripts" / name)
        # Only the store knows the runs before it.
        assert report("show", from_file["run"]["id"]) | {"startup_before": None} == from_file
        assert listed[from_file["run"]["id"]] == from_file["gauge"]


@pytest.mark.parametrize(
    ("pattern", "sizes"),
    [
        ("claude-subagent/claude/projects/*/*.jsonl", [60_000, 8_500]),
        ("codex-subagent/**/*5fc1*.jsonl", [9_500]),
        ("gemini-subagent/**/session-*.jsonl", [9_500]),
    ],
)
def test_subagents_are_children(pattern, sizes):
    detail = shown(pattern)

    assert [child["gauge"]["used"] for child in detail["children"]] == sizes
    assert {child["run"]["parent_id"] for child in detail["children"]} == {detail["run"]["id"]}


def test_the_real_calls_inside_exec_are_listed():
    calls = shown("codex-tools/**/*.jsonl")["tool_calls"]

    assert [(call["name"], call["label"], call["failed"]) for call in calls] == [
        ("exec_command", "cat README.md", False),
        ("exec_command", "cat app.py", False),
        *[("exec_command", "echo boom >&2; exit 1", True)] * 3,
        ("exec", "nosuch();", True),  # a script that called nothing
    ]
    mcp_calls = shown("codex-mcp/**/*3519*.jsonl")["tool_calls"]
    assert [call["name"] for call in mcp_calls] == ["mcp__probe__echo", "mcp__probe__big"]


@pytest.mark.parametrize("pattern", ["claude-mcp/**/*.jsonl", "codex-tools/**/*.jsonl"])
def test_a_recorded_system_prompt_and_tools_are_itemised(pattern):
    ledger = shown(pattern)["ledger"]

    assert min(ledger[part] for part in ("system_prompt", "tool_definitions", "instructions")) > 0


def test_a_codex_fork_holds_its_parents_history_without_copying_it():
    fork = shown("codex-plain/**/*4a17*.jsonl")
    parent = shown("codex-plain/**/*4191*.jsonl")

    assert fork["ledger"]["assistant"] >= parent["ledger"]["assistant"] > 0
    assert fork["ledger"]["tool_definitions"] == parent["ledger"]["tool_definitions"]


def test_a_failed_gemini_command_counts_as_failed_despite_its_status():
    calls = shown("gemini-tools/**/*.jsonl")["tool_calls"]

    assert [call["failed"] for call in calls] == [
        False,
        False,
        True,
        True,
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("pattern", "window", "model_window", "compacts_at"),
    [
        ("claude-plain/**/*.jsonl", 400_000, 1_000_000, 367_000),
        ("claude-reactive-compact/**/*.jsonl", 200_000, 200_000, None),
        ("codex-auto-compact/**/*34b5*.jsonl", 258_400, 272_000, 244_800),
        ("gemini-auto-compact/**/*.jsonl", 1_048_576, 1_048_576, 524_288),
    ],
)
def test_limits_are_those_observed_on_the_clients(pattern, window, model_window, compacts_at):
    gauge = shown(pattern)["gauge"]

    assert (gauge["window"], gauge["model_window"]) == (window, model_window)
    assert gauge["compacts_at"] == compacts_at
    assert not gauge["limit_is_guess"]


def test_the_scripted_loop_is_caught_and_no_other_claude_run_loops():
    loops = {
        name.split("/")[0]: [(loop["tool"], loop["count"]) for loop in found]
        for name in EXPECTED
        if name.startswith("claude")
        and (found := report("show", LAB / "transcripts" / name)["loops"])
    }

    assert loops == {"claude-loop": [("Bash", 6), ("Read", 4)]}
