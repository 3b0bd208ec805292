"""What a proxy saw becomes a run, and a failing store never touches the traffic."""

import json
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from ctxwatch.actions.upkeep import reset
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.spool_files import SpoolFolder
from ctxwatch.formats.mcp.traffic import Traffic, messages_in
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import alerts
from tests.proxy.support import (
    TOY,
    Wire,
    calls_so_far,
    only_run,
    posix_only,
    proxied,
    proxy_runs,
    text_of,
)
from tests.support.command import ctxwatch, eventually, report
from tests.support.transcripts import Claude

# The header of a PNG of 750 by 200 pixels, which providers count as 200 tokens.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAu4AAADI" + "A" * 400_000


def alert_kinds():
    with Workspace() as workspace:
        return sorted((alert.client, alert.kind) for alert in alerts.newest(workspace.db, 100))


def test_calls_become_a_run_like_any_other():
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        slow = wire.begin("tools/call", name="say", arguments={"text": "zebra", "after": 0.3})
        wire.send(id=str(slow), method="tools/call", params={"name": "say", "arguments": {}})
        wire.answer(slow)
        wire.call("say", result={"content": [{"type": "image", "data": PNG}]})
        for _ in range(3):
            wire.call("say", error="the disk is on fire")
    shown = only_run()
    gauge, (first, second, image, *failures) = shown["gauge"], shown["tool_calls"]
    assert (gauge["measured"], sum(shown["ledger"].values())) == (False, gauge["used"])
    assert "tool traffic only" in gauge["note"] and "several chats" in gauge["note"]
    assert 300 < shown["ledger"]["tool_definitions"] < 600  # both pages: 1,550 characters
    assert first["name"] == "mcp__toy__say"
    assert first["duration_ms"] >= 299 and first["result_tokens"] > second["result_tokens"]
    assert 200 <= image["result_tokens"] < 230
    assert [call["failed"] for call in failures] == [True] * 3
    assert [(loop["rule"], loop["count"]) for loop in shown["loops"]] == [("same-failure", 3)]
    assert ("proxy", "loop") in alert_kinds()
    assert report("expand", first["result_handle"])["text"] == "zebra"
    assert first["result_handle"] in [hit["handle"] for hit in report("search", "zebra")]
    assert shown["problems"] == []
    for command in (["status"], ["show", shown["run"]["id"]]):
        assert "tool traffic only" in ctxwatch(*command).out


def test_the_ledger_and_advice_of_a_run_without_requests():
    # Each of these rounds down, which leaves tokens over.
    tools = [{"name": f"t{number}", "description": "x" * 700} for number in range(10, 50)]
    with Wire(proxied([*TOY, json.dumps(tools)])) as wire:
        wire.greet()
        for number in range(5):
            wire.call("t10", text=str(number))
    shown = only_run()
    held = {kind for kind, tokens in shown["ledger"].items() if tokens}
    assert held == {"tool_definitions", "tool_inputs", "tool_results"}
    (advice,) = shown["advice"]
    assert advice["tokens"] == pytest.approx(39 * 750 / 3.5, rel=0.02)


@pytest.mark.parametrize(("client", "meant"), [("claude-code",) * 2, ("home-made", "proxy")])
def test_the_current_run_is_a_transcripts_rather_than_its_own_proxys(
    tmp_path, monkeypatch, client, meant
):
    monkeypatch.chdir(tmp_path)
    Claude(cwd=str(tmp_path), start=time.time() - 600).prompt().reply(1_000)
    with Wire(proxied(TOY)) as wire:
        wire.greet(client)
    assert report("show")["run"]["client"] == meant


def test_a_client_that_starts_its_servers_in_the_root_folder_names_the_run(monkeypatch):
    monkeypatch.chdir("/")
    with Wire(proxied(TOY)) as wire:
        wire.greet("claude-ai")
    for command in (["status"], ["runs"], ["show", proxy_runs()[0]["id"]]):
        shown = ctxwatch(*command).out
        assert "Claude Desktop" in shown and "(no project)" not in shown


def test_one_client_process_has_one_run():
    with Wire(proxied(TOY, "--name", "a")) as a, Wire(proxied(TOY, "--name", "b")) as b:
        for wire in (a, b):
            wire.greet()
            wire.call("say", text="hi")
    before = only_run()
    assert {call["name"] for call in before["tool_calls"]} == {"mcp__a__say", "mcp__b__say"}
    through_shell = ["sh", "-c", '"$@"; true', "sh"] if sys.platform != "win32" else []
    with Wire([*through_shell, *proxied(TOY, "--name", "a")]) as restarted:
        restarted.greet()
    assert only_run()["ledger"] == before["ledger"]
    other_client = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    with Wire([*other_client, *proxied(TOY)]) as wire:
        wire.greet()
    assert len(proxy_runs()) == 2


def test_a_reset_begins_a_new_run_with_the_definitions_of_all_servers():
    with Wire(proxied(TOY, "--name", "a")) as a, Wire(proxied(TOY, "--name", "b")) as b:
        for wire in (a, b):
            wire.greet()
            wire.call("say", text="before")
        eventually(lambda: [call["duration_ms"] is not None for call in calls_so_far()] == [1, 1])
        first = only_run()
        with Workspace() as workspace:
            assert reset(workspace, first["run"]["id"])["run"]["live"] is False
        a.call("say", text="after")
        eventually(lambda: len(proxy_runs()) == 2)
    second = report("show", proxy_runs()[1]["id"])
    assert len(second["tool_calls"]) == 1
    assert second["ledger"]["tool_definitions"] == first["ledger"]["tool_definitions"]
    diff = report("diff", first["run"]["id"], second["run"]["id"])
    assert (diff["winner"], diff["tools"][0]["only_in"]) == ("b", "a")


def test_only_a_proxys_run_can_be_reset():
    Claude().prompt().reply(1_000)
    report("sync")
    with Workspace() as workspace, pytest.raises(CtxwatchError, match="Claude Code"):
        reset(workspace, "s1")


def test_an_idle_run_ends(monkeypatch):
    monkeypatch.setenv("CTXWATCH_PROXY_IDLE_MINUTES", "0.02")
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        wire.call("say", text="before")
        eventually(lambda: calls_so_far() and proxy_runs()[-1]["ended_at"])
        assert report("status") == []
        wire.call("say", text="after")
    earlier, *_, later = proxy_runs()
    assert earlier["ended_at"] and len(report("show", later["id"])["tool_calls"]) == 1


def test_a_changed_list_replaces_the_definitions():
    with Wire(proxied(TOY)) as wire:
        say, _ = wire.greet()
        eventually(proxy_runs)
        wire.call("say", new_tools=[say])
        wire.list_tools()
    shown = only_run()
    assert shown["ledger"]["tool_definitions"] < 40 and shown["gauge"]["used"] < 120


@pytest.mark.parametrize(("client", "kinds"), [("claude-code", []), ("claude-ai", ["loop"])])
def test_a_watched_client_is_alerted_by_its_transcript_alone(client, kinds):
    with Wire(proxied(TOY)) as wire:
        wire.greet(client)
        for _ in range(3):
            wire.call("say", text="again")
    assert only_run()["loops"]
    assert [kind for _, kind in alert_kinds()] == kinds


def follow(*messages):
    traffic, items = Traffic("toy", "", {}), []
    for at, line in enumerate(messages):
        for message in messages_in(json.dumps(line).encode())[0]:
            is_clients = "method" in message and message["method"] != "roots/list"
            items += (traffic.from_client if is_clients else traffic.from_server)(message, at)
    items += traffic.unanswered(99)
    assert len({item.call_id for item in items}) == 1
    return [(item.at, item.text, item.failed) for item in items[1:]]


def test_a_call_has_one_result_however_it_ends():
    call = {"id": 1, "method": "tools/call", "params": {"name": "say"}}
    done = {"content": [{"type": "text", "text": "done"}]}
    assert follow([call], {"id": 1, "method": "roots/list"}, [{"id": 1, "result": done}]) == [
        (2, "done", False)
    ]
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 1}}
    assert follow(call, cancel, {"id": 1, "result": done}) == [
        (1, "Cancelled by the client.", True)
    ]
    assert follow(call) == [(99, "The connection closed before the server answered.", True)]
    again = {"id": 2, "method": "tools/call", "params": {"name": "say", "inputResponses": {}}}
    wants_more = {"id": 1, "result": {"resultType": "input_required"}}
    assert follow(call, wants_more, again, {"id": 2, "result": done}) == [(3, "done", False)]
    task = {"id": 1, "result": {"task": {"taskId": "t"}}}
    fetch = {"id": 2, "method": "tasks/result", "params": {"taskId": "t"}}
    assert follow(call, task, fetch, {"id": 2, "result": done}) == [(3, "done", False)]


def locked_store(home):
    report("runs")
    connection = sqlite3.connect(home / "ctxwatch" / "store.db", isolation_level=None)
    connection.execute("BEGIN IMMEDIATE")
    return closing(connection)


def test_calls_wait_for_a_locked_store_and_the_traffic_does_not(home):
    with Wire(proxied(TOY, "--max-result-tokens", 200)) as wire, locked_store(home):
        wire.greet()
        for number in range(200):
            assert text_of(wire.call("say", text=str(number))) == str(number)
        assert text_of(wire.call("say", text="long ", times=999)) == "long " * 999
        assert proxy_runs() == []
    assert (len(only_run()["tool_calls"]), wire.stderr) == (201, "")


def test_what_cannot_be_saved_at_exit_waits_in_the_spool(home):
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        eventually(lambda: proxy_runs() and only_run()["ledger"]["tool_definitions"] > 300)
        with locked_store(home):
            wire.call("say", text="kept")
            assert wire.close() == 0
            assert "Waiting: 2 proxied messages" in ctxwatch("status").out
    assert "2 proxied messages not stored yet" in wire.stderr and "locked" in wire.stderr
    assert (len(only_run()["tool_calls"]), only_run()["problems"]) == (1, [])
    assert "Waiting" not in ctxwatch("status").out


def test_what_not_even_the_spool_takes_is_counted_and_shown(home):
    (home / "ctxwatch").mkdir(exist_ok=True)
    (home / "ctxwatch/spool").touch()
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        eventually(lambda: proxy_runs() and only_run()["ledger"]["tool_definitions"] > 300)
        with locked_store(home):
            wire.call("say", text="lost")
            assert wire.close() == 0
    shown = [only_run()["problems"][0], *report("tools")["problems"], ctxwatch("status").out]
    for text in (wire.stderr, *shown):
        assert "toy passed on 2 messages without recording" in text and "locked" in text


def test_a_message_larger_than_the_buffer_outlasts_a_locked_store(home):
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        with locked_store(home):
            assert text_of(wire.call("say", text="a", times=50 << 20)) == "a" * (50 << 20)
            wire.call("say", text="b")
            eventually(lambda: sum(file.units for file in SpoolFolder().files()) == 4)
    assert "without recording" not in wire.stderr
    large, _ = only_run()["tool_calls"]
    assert large["result_tokens"] > 10_000_000


@posix_only
def test_the_traffic_goes_on_while_the_recorder_stands_still():
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        recorder = next(p for p in wire.descendants() if "ctxwatch.proxy.recorder" in p.cmdline())
        recorder.suspend()
        try:
            for _ in range(5):  # 150 MB that is no result, and so costs nothing to record
                wire.ask("ping", padding="x" * (30 << 20))
        finally:
            recorder.resume()
        wire.call("say", text="still recorded")
    assert "1 message without recording" in wire.stderr
    assert len(only_run()["tool_calls"]) == 1


@pytest.mark.parametrize(
    "fault", ["unreachable", "damaged", pytest.param("full", marks=posix_only)]
)
def test_a_broken_store_leaves_the_traffic_alone(home, fault):
    command = proxied(TOY, *(() if fault == "damaged" else ("--max-result-tokens", 200)))
    if fault == "unreachable":
        (home / "ctxwatch").write_text("a file where the folder should be", encoding="utf-8")
    elif fault == "damaged":
        (home / "ctxwatch").mkdir()
        (home / "ctxwatch" / "store.db").write_bytes(b"no database" * 999)
    else:
        report("runs")
        command = ["sh", "-c", 'ulimit -f 512; exec "$@"', "sh", *command]
    with Wire(command) as wire:
        wire.greet()
        assert text_of(wire.call("say", text="long ", times=400_000)) == "long " * 400_000
    assert wire.process.returncode == 0
    assert "Traceback" not in wire.stderr
    if fault == "damaged":
        assert len(only_run()["tool_calls"]) == 1
    else:
        assert "without recording" in wire.stderr
