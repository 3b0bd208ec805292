"""Every surface gives the same gauge for one run, whichever client it is from."""

import json
import os
import subprocess
import sys

import pytest

from ctxwatch.clients import all_agents
from ctxwatch.core.state import State
from ctxwatch.core.wording import short_count
from tests.clients.test_cursor import Cursor, use
from tests.hooks import calls
from tests.mcp_server.support import in_process
from tests.server.served import SECRET, serving
from tests.server.test_newer_writer import execute, rewrite
from tests.support.command import gauge, report
from tests.support.copilot_log import CopilotLog
from tests.support.opencode import Session
from tests.support.pi_log import PiLog
from tests.support.transcripts import Claude, Codex, Gemini, prose


def claude_code(home):
    log = Claude().prompt()
    for _ in range(3):
        log.bash(130_000, f"deploy {SECRET}", "Exit code 1\nError: no route", failed=True)
    return log, {"used": 130_000, "window": 200_000, "compacts_at": 167_000, "status": "warning"}


def codex(home):
    """No window is logged, so only the price table knows that gpt-4o has 128,000 tokens."""
    log = Codex().record("turn_context", model="gpt-4o").tokens(110_000, 110_000, window=None)
    return log, {"used": 110_000, "window": 128_000, "window_is_guess": True, "status": "critical"}


def gemini(home):
    log = Gemini().message("p", "user", "Go.").message("r", "gemini", "Done.", 400_000)
    return log, {"used": 400_000, "window": 1_048_576, "status": "warning"}


def cursor(home):
    log = Cursor(home / ".cursor/projects/shop/agent-transcripts/c1/c1.jsonl").prompt(prose(4_000))
    return log.say("assistant", use("Read", path="a")), {"measured": False, "status": "ok"}


def opencode(home):
    log = Session()
    log.prompt("Go.")
    log.reply(130_000, "Done.")
    return log, {"used": 130_000, "window": 200_000, "compacts_at": 168_000, "status": "warning"}


def pi(home):
    log = PiLog().prompt().reply(140_000)
    return log, {"used": 140_000, "window": 200_000, "compacts_at": 183_616, "status": "warning"}


def copilot(home):
    log = CopilotLog().prompt().reply(90_000)
    return log, {"used": 90_000, "window": 136_000, "compacts_at": 108_800, "status": "warning"}


# Each client's run, and the event at which its hook warns.
RUNS = {
    "claude-code": (claude_code, "PostToolBatch"),
    "codex": (codex, "PostToolUse"),
    "gemini": (gemini, "AfterTool"),
    "cursor": (cursor, None),
    "opencode": (opencode, "Idle"),
    "pi": (pi, "turn_end"),
    "copilot": (copilot, "PostToolUse"),
}


def in_status_line(run_id, log):
    payload = {"session_id": run_id, "transcript_path": str(log)}
    return json.loads(calls.run(["statusline", "--json"], payload))


def in_stored_surfaces(run_id, home):
    """The gauge of `show`, once the other readers of the store are seen to agree with it."""
    shown = gauge(run_id)
    assert [entry["gauge"] for entry in report("runs") + report("status")] == [shown] * 2
    snapshot = report("snapshot", run_id)
    assert snapshot["budget"]["model_limit"] == shown["window"]
    assert snapshot["ledger"]["total"] == shown["used"]
    with in_process() as agent:
        told = agent.text("context_status", session_id=run_id).replace("about ", "")
    assert f"{shown['status']}: {shown['used']:,} of {shown['window']:,} tokens" in told
    assert f"{shown['tokens_left']:,} left" in told
    with serving(home, "serve") as server:
        server.wait_for_sync()
        assert server.get(f"/api/v1/runs/{run_id}")["gauge"] == shown
        assert [entry["gauge"] for entry in server.get("/api/v1/overview")["runs"]] == [shown]
    return shown


@pytest.mark.parametrize("client", [agent.name for agent in all_agents() if agent.has_runs])
def test_a_run_of_each_client(client, home, monkeypatch):
    make, event = RUNS[client]
    log, expected = make(home)
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(log.path.parent))
    run_id = report("show", log)["run"]["id"]

    shown = in_status_line(run_id, log)

    assert expected.items() <= shown.items()
    assert gauge(log) == shown
    if event:
        printed = calls.run(["hook", client], calls.payload_of(log, event, session_id=run_id))
        assert f"{short_count(shown['tokens_left'])} tokens left" in printed
    monkeypatch.setattr("tests.server.served.STORE_VARIABLES", {home: store_variables()})
    assert in_stored_surfaces(run_id, home) == shown


def store_variables():
    return {name: value for name, value in os.environ.items() if name.startswith("CTXWATCH_")}


def test_a_loop_is_named_without_its_secrets(home):
    loop = in_status_line("s1", claude_code(home)[0])["loop"]

    assert [each["label"] for each in (loop, *loop["calls"])] == ["deploy [REDACTED]"] * 4


def test_a_run_of_another_host_has_the_limits_that_were_found_there(home):
    log = Claude().prompt().reply(300_000)
    report("sync")
    log.path.unlink()
    limits = [[400_000, 1_000_000, "configured"], [367_000, "default"]]
    rewrite("runs", "checkpoint", lambda saved: {**saved, "limits": limits})
    execute("UPDATE runs SET host = 'elsewhere'")

    shown = in_stored_surfaces("s1", home)

    assert (shown["window"], shown["percent"], shown["status"]) == (400_000, 75, "warning")


@pytest.mark.sqlite_only("hooks open no store")
def test_a_hook_imports_the_price_table_once_for_a_model_and_again_when_it_has_changed(home):
    payload = json.dumps({"session_id": "t1", "transcript_path": str(codex(home)[0])})
    cache = home / "ctxwatch/state/windows.json"

    def imports_the_table():
        command = [sys.executable, "-X", "importtime", "-m", "ctxwatch", "statusline", "--json"]
        done = subprocess.run(command, input=payload, capture_output=True, text=True)
        assert json.loads(done.stdout)["window"] == 128_000
        return "genai_prices" in done.stderr

    assert [imports_the_table(), imports_the_table()] == [True, False]
    path, changed_at = json.loads(cache.read_text("utf-8"))["table"]
    stale = {"table": [path, changed_at - 1], "windows": {"gpt-4o": 1_000_000}}
    cache.write_text(json.dumps(stale), "utf-8")
    assert [imports_the_table(), imports_the_table()] == [True, False]
    cache.write_text("[", "utf-8")
    assert State().listed_window("gpt-4o") == 128_000
