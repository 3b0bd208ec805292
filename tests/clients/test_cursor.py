"""Cursor's transcripts. The records follow public descriptions; the real client was not run."""

import json
import os
import re
import shlex
import subprocess

import pytest

from tests.hooks.calls import logged_errors, run
from tests.setup.test_install import done, files_of, posix_only, read, write
from tests.support.command import contexts, ctxwatch, gauge, report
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


def status_input(chat, percent):
    context = {"context_window_size": 200_000, "used_percentage": percent, "current_usage": None}
    told = {"session_id": "c1", "transcript_path": str(chat), "model": {"id": "composer-2"}}
    return {**told, "render_width_chars": 50, "context_window": context}


def hook(chat, event, **fields):
    told = {"conversation_id": "c1", "hook_event_name": event, "transcript_path": str(chat)}
    answer = json.loads(run(["hook", "cursor"], told | fields))
    assert answer.keys() <= {"additional_context"}  # nothing that could block or prolong a turn
    return answer.get("additional_context", "")


def test_what_it_tells_makes_one_measured_gauge_that_falls_and_brings_the_handoff(folder):
    chat = Cursor(folder / "c1" / "c1.jsonl")
    assert "10%" in run(["statusline"], status_input(chat, 10))  # before there is a transcript
    chat.prompt("Never touch the zebra table.").say("assistant", use("Read", path="a"))
    assert contexts("c1") == [20_000]
    for _ in range(2):
        line = run(["statusline"], status_input(chat, 92.5), NO_COLOR="1").strip()
        assert ("185k/200k" in line, "~" in line, len(line) <= 50) == (True, False, True)
    for name in ("c1", chat):
        shown = report("show", name)
        assert [request["context_tokens"] for request in shown["requests"]] == [20_000, 185_000]
        assert (shown["gauge"]["measured"], shown["gauge"]["note"]) == (True, None)
        assert sum(shown["ledger"].values()) == shown["gauge"]["used"] == 185_000
        assert (shown["run"]["model"], shown["run"]["cost_usd"]) == ("composer-2", None)
    assert "nearly full" in hook(chat, "postToolUse")
    sizes = {"context_tokens": 186_000, "context_window_size": 200_000}
    assert hook(chat, "preCompact", trigger="auto", **sizes) == ""
    run(["statusline"], status_input(chat, 92.5))  # still, while it summarises
    assert gauge("c1")["used"] < 30_000
    assert "Never touch the zebra table." in hook(chat, "postToolUse")
    assert hook(chat, "postToolUse") == ""
    chat.say("assistant", "Done.")
    run(["statusline"], status_input(chat, 12))
    [compaction] = report("show", "c1")["compactions"]
    assert (compaction["tokens_before"], compaction["tokens_after"]) == (186_000, 24_000)
    assert logged_errors() == []


def test_a_status_line_with_only_the_figures():
    context = {"total_input_tokens": 150_000, "context_window_size": 200_000, "used_percentage": 75}
    told = {"session_id": "c", "model": {"display_name": "Auto"}, "context_window": context}
    shown = json.loads(run(["statusline", "--json"], told))
    assert (shown["used"], shown["percent"], shown["measured"]) == (150_000, 75, True)


def test_a_subagents_call_does_not_take_its_parents_handoff(folder):
    chat = Cursor(folder / "c1" / "c1.jsonl").prompt("Never touch the zebra table.")
    hook(chat, "preCompact", context_tokens="many")
    told = {"hook_event_name": "postToolUse", "transcript_path": str(chat)}
    assert run(["hook", "cursor"], told | {"parent_tool_call_id": "t1"}) == ""
    assert "zebra" in hook(chat, "postToolUse")


@posix_only
def test_install_writes_its_own_layout_and_a_status_line_that_needs_no_shell(home, monkeypatch):
    monkeypatch.setenv("CTXWATCH_HOME", str(home / "ctxwatch" / "my data"))
    settings = write(home / ".cursor" / "cli-config.json", {"version": 1})
    before = files_of(home)
    done("install", "cursor")
    assert "already installed" in done("install", "cursor")
    hooks, line = read(home / ".cursor" / "hooks.json"), read(settings)["statusLine"]
    assert (hooks["version"], list(line)) == (1, ["type", "command"])
    assert [list(each) for each in hooks["hooks"]["preCompact"]] == [["command", "timeout"]]
    told = json.dumps(status_input("", 75)).encode()
    ran = subprocess.run(shlex.split(line["command"]), input=told, capture_output=True)
    assert b"75%" in ran.stdout
    done("uninstall", "cursor")
    assert files_of(home) == before
    theirs = {"statusLine": {"type": "command", "command": "~/mine.sh"}}
    write(settings, theirs)
    assert "Pass its input to" in done("install", "cursor")
    assert read(settings) == theirs
