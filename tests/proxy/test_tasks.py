"""Calls that go on as tasks, in the shapes of MCP's Tasks extension and of revision 2025-11-25."""

import json
import sys

import pytest

from ctxwatch.formats.mcp.traffic import Traffic
from tests.proxy.support import Wire, only_run, proxied
from tests.proxy.test_http import no_web_proxy as no_web_proxy
from tests.proxy.test_http import result, scripted, through
from tests.proxy.test_shortening import pointers
from tests.support.command import report
from tests.support.transcripts import prose

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
CALL = {"id": 1, "method": "tools/call", "params": {"name": "build"}}
HANDLE = {"id": 1, "result": {"resultType": "task", "taskId": "t", "status": "working"}}
OLD_HANDLE = {"id": 1, "result": {"task": {"taskId": "t", "status": "working"}}}
# Sends the messages that each request carries, with the request's id on the last.
PUPPET = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    *before, answer = request["params"]["replies"]
    for message in (*before, {"id": request["id"], "result": answer}):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
"""


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def task(status, task_id="t", **fields):
    return {"resultType": "complete", "taskId": task_id, "status": status, **fields}


def asked(method, **answer):
    return [{"id": 2, "method": method, "params": {"taskId": "t"}}, {"id": 2, **answer}]


def polled(status, **fields):
    return asked("tasks/get", result=task(status, **fields))


def notified(fields):
    return {"method": "notifications/tasks", "params": fields}


def refused(code, text):
    return asked("tasks/get", error={"code": code, "message": text})


DONE = polled("completed", result=said("built"))
CANCEL = asked("tasks/cancel", result={"resultType": "complete"})
BUILT, CANCELLED = ("built", False), ("Cancelled by the client.", True)


@pytest.mark.parametrize(
    ("messages", "results"),
    [
        ([HANDLE, *polled("working")], []),
        ([HANDLE, *polled("working"), *DONE, *DONE], [BUILT]),
        ([HANDLE, notified(task("completed", result=said("built"))), *DONE], [BUILT]),
        ([HANDLE, notified(task("completed", "another", result=said("other")))], []),
        ([HANDLE, *polled("input_required"), *asked("tasks/update", result={}), *DONE], [BUILT]),
        ([HANDLE, *polled("completed", result=said("no", isError=True))], [("no", True)]),
        ([HANDLE, *polled("failed", error={"code": 1, "message": "down"})], [("down", True)]),
        ([HANDLE, *polled("cancelled")], [("The task was cancelled.", True)]),
        ([HANDLE, *refused(-32602, "expired")], [("expired", True)]),
        ([HANDLE, *refused(-32603, "busy"), *DONE], [BUILT]),
        ([HANDLE, *CANCEL, *CANCEL, *polled("cancelled")], [CANCELLED]),
        ([HANDLE, *CANCEL, *DONE], [CANCELLED, BUILT]),
        ([OLD_HANDLE, *polled("completed"), *asked("tasks/result", result=said("built"))], [BUILT]),
        ([OLD_HANDLE, *CANCEL], [CANCELLED]),
    ],
)
def test_a_task_gives_its_call_one_result(messages, results):
    traffic, items = Traffic("ci", "", {}), []
    for message in (CALL, *messages):
        is_clients = "method" in message and "id" in message
        items += (traffic.from_client if is_clients else traffic.from_server)(message, 0)

    assert [(item.text, item.failed) for item in items[1:]] == results
    assert len({item.record for item in items}) == len(items)
    assert [item.call_id for item in items].count(items[0].call_id) == 1 + bool(results)


def test_different_results_are_counted_and_are_no_loop():
    with Wire(proxied([sys.executable, "-c", PUPPET])) as wire:
        for name in "abcd":
            wire.ask("tools/call", name="build", replies=[task("working", name, resultType="task")])
            if name == "d":
                wire.ask("tasks/cancel", taskId=name, replies=[{}])
            for _ in range(2):
                done = task("completed", name, result=said(name * 35_000))
                wire.ask("tasks/get", taskId=name, replies=[done])
    shown = only_run()
    assert shown["ledger"]["tool_results"] == pytest.approx(40_000, rel=0.01)
    assert (len(shown["tool_calls"]), shown["loops"], shown["problems"]) == (4, [], [])


def test_every_copy_of_a_result_is_shortened():
    long = prose(70_000)
    done = task("completed", result=said(long), ttlMs=5)
    with Wire(proxied([sys.executable, "-c", PUPPET], "--max-result-tokens", 200)) as wire:
        wire.ask("tools/call", name="build", replies=[HANDLE["result"]])
        answer = wire.ask("tasks/get", taskId="t", replies=[notified(done), done])["result"]
        assert json.loads(wire.lines[-2])["params"] == answer
        short = answer["result"]["content"][0]["text"]
        assert answer == {**done, "result": said(short)} and len(short) <= 700
        handle, copy = pointers(short)
        assert report("expand", handle)["text"] == long
        assert only_run()["ledger"]["tool_results"] < 220

        copy.unlink()
        assert wire.ask("tasks/get", taskId="t", replies=[done])["result"] == done


def test_over_http_a_tasks_requests_name_it_and_its_result_is_shortened():
    seen = []

    def respond(_, headers, message):
        seen.append((headers["mcp-method"], headers["mcp-name"]))
        done = task("completed", result=said(prose(70_000)))
        answers = {"tools/call": HANDLE["result"], "tasks/get": done}
        return 200, {}, result(message["id"], **answers.get(message["method"], {}))

    with scripted(respond) as port, Wire(through(port, "--max-result-tokens", "200")) as wire:
        wire.ask("tools/call", name="build", _meta=META)
        for method in ("tasks/update", "tasks/get", "tasks/cancel"):
            wire.ask(method, taskId="t", _meta=META)
    assert seen[1:] == [("tasks/update", "t"), ("tasks/get", "t"), ("tasks/cancel", "t")]
    assert max(map(len, wire.lines)) < 1_000
    assert only_run()["saved_tokens"] == pytest.approx(19_800, rel=0.01)
