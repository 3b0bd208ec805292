"""Cursor's transcripts. The records follow public descriptions; the real client was not run."""

import os
import re

import pytest

from tests.support.command import ctxwatch, report
from tests.support.transcripts import Log, prose

STAMP = "<timestamp>Monday, Jan 5, 2026, 12:06 AM (UTC+5:30)</timestamp>\n"


class Cursor(Log):
    def say(self, role, *blocks):
        content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return self.write({"role": role, "message": {"content": content}})

    def prompt(self, text, stamp=""):
        return self.say("user", f"{stamp}<user_query>\n{text}\n</user_query>")


def use(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop").mkdir()  # a false start for whoever reads the dashes
    (tmp_path / "shop-api.v2").mkdir()
    return (tmp_path / "shop-api.v2").resolve()


@pytest.fixture
def folder(home, project):
    slug = re.sub("[^A-Za-z0-9]+", "-", str(project)).strip("-")
    return home / ".cursor" / "projects" / slug / "agent-transcripts"


def test_a_chat_and_its_subagent_become_estimated_runs(folder, project):
    chat = Cursor(folder / "c1" / "c1.jsonl").prompt("Find the zebra.")
    mcp = use("CallMcpTool", server="user-git", toolName="log", arguments={"path": "a.py"})
    chat.say("assistant", prose(7_000) + "\n\n[REDACTED]", use("Shell", command="ls"), mcp)
    chat.say("assistant", "[REDACTED]").write({"type": "turn_ended", "status": "success"})
    Cursor(folder / "c1" / "subagents" / "a1.jsonl").prompt("Look around.")
    Cursor(folder.parent / "terminals" / "other.jsonl").prompt("No transcript.")
    assert [entry["run"]["id"] for entry in report("status")] == ["c1", "c1:a1"]
    for name in ("c1", chat):
        shown = report("show", name)
        run, gauge = shown["run"], shown["gauge"]
        assert (run["client"], run["project"], gauge["measured"]) == ("cursor", str(project), False)
        assert gauge["limit_is_guess"] and "no tool results" in gauge["note"]
        assert (shown["ledger"]["assistant"], shown["requests"]) == (2_000, [])
        assert sum(shown["ledger"].values()) == gauge["used"]
        calls = [(call["name"], call["label"]) for call in shown["tool_calls"]]
        assert calls == [("Shell", "ls"), ("mcp__git__log", "a.py")]
        assert [child["run"]["parent_id"] for child in shown["children"]] == ["c1"]
    assert report("search", "zebra", "--all-projects")[0]["text"] == "Find the zebra."
    assert report("usage")["rows"] == []
    assert [(row["name"], row["calls"]) for row in report("tools")["servers"]] == [("git", 1)]


def test_a_dynamic_call_is_named_by_the_tool_that_it_reaches(folder):
    own = use("CallDynamicTool", namespace="cursor", toolName="Shell", arguments={"command": "ls"})
    mcp = use("CallDynamicTool", namespace="user-git", toolName="log")
    Cursor(folder / "c1.jsonl").prompt("Go.").say("assistant", own, mcp, use("CallDynamicTool"))
    names = [call["name"] for call in report("show", "c1")["tool_calls"]]
    assert names == ["Shell", "mcp__git__log", "CallDynamicTool"]


@pytest.mark.parametrize("stamp", [STAMP, "<timestamp>2026-01-05T00:06:00+05:30</timestamp>"])
def test_a_prompts_own_time_outweighs_the_files(folder, stamp):
    Cursor(folder / "c1.jsonl").prompt("Hello.", stamp).say("assistant", "Hi.")
    run = report("show", "c1")["run"]
    assert (run["started_at"], run["updated_at"]) == ("2026-01-04T18:36:00.000Z",) * 2
    assert not run["live"]


def test_a_growing_or_rewritten_file_counts_once(folder):
    chat = Cursor(folder / "c1" / "c1.jsonl").prompt("Go.").say("assistant", use("Read", path="a"))
    start = chat.path.read_bytes()
    chat.write({"type": "turn_ended", "status": "success"})
    assert len(report("show", "c1")["tool_calls"]) == 1
    chat.path.write_bytes(start)
    chat.prompt("More.").say("assistant", use("Read", path="b"))
    assert [call["label"] for call in report("show", "c1")["tool_calls"]] == ["a", "b"]


def test_odd_records_spoil_nothing(folder):
    chat = Cursor(folder / "c1" / "c1.jsonl").prompt("Go.", STAMP.replace("Jan 5", "Foo 45"))
    chat.raw(b"{broken\n").write({"role": ["user"], "message": 7})
    chat.write({"role": "assistant", "message": {"content": "Plain text."}})
    chat.say("assistant", 7, {"type": "tool_use", "input": "*** Patch"}, {"type": []})
    os.utime(chat.path, (1_700_000_000,) * 2)
    shown = report("show", "c1")
    assert shown["problems"][0] == "line 2: skipped, not valid JSON"
    assert shown["run"]["started_at"].startswith("2023-11-14") and shown["ledger"]["assistant"]
    assert ctxwatch("show", "c1").code == 0
