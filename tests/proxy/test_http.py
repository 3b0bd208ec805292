"""`proxy --url`, against servers on this machine."""

import asyncio
import json
import os
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from ctxwatch.formats.sse import EventStream
from tests.agents.process import Process
from tests.proxy.support import SDK, Wire, calls_so_far, only_run, real_server, text_of
from tests.proxy.test_relay import everything
from tests.support.command import COMMAND, eventually
from tests.support.services import free_port

STREAM = {"content-type": "text/event-stream"}


@pytest.fixture(autouse=True)
def no_web_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def through(port, *options):
    return [*COMMAND, "proxy", "--url", f"http://127.0.0.1:{port}/mcp", *options]


def test_server_everything_says_the_same_as_on_stdio(home):
    port = free_port()
    variables = os.environ | {"PORT": str(port)}
    with Process(real_server("everything", "streamableHttp"), home, variables) as server:
        server.expect("listening")
        with Wire(real_server("everything", "stdio")) as direct, Wire(through(port)) as wire:
            everything(direct, "2025-11-25")
            everything(wire, "2025-11-25")
            # Over HTTP, this is sent before there is a stream for it.
            expected = [line for line in direct.lines if b"list_changed" not in line]
            assert [line for line in wire.lines if b"list_changed" not in line] == expected
            server.expect("SSE stream")
            wire.begin("tools/call", name="toggle-simulated-logging", arguments={})
            wire.until(lambda message: message.get("method") == "notifications/message")
        server.expect("session termination")
    assert (wire.process.returncode, len(only_run()["tool_calls"])) == (0, 7)


def test_the_python_sdk_with_and_without_a_handshake(home):
    async def talk(port, **mode):
        program, *arguments = through(port, "--max-result-tokens", "200")
        server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        async with Client(server, **mode) as client:
            await client.list_tools()
            # The server checks the header that repeats `text`, and the client the output schema.
            result = await client.call_tool("repeat", {"text": "é ", "times": 9_999})
            assert "ctxwatch left out" in result.structured_content["result"]
            return client.protocol_version

    with Process([*SDK, "http"], home) as server:
        port = server.expect(r"port (\d+)")[1]
        assert asyncio.run(talk(port)) == "2026-07-28"
        assert asyncio.run(talk(port, mode="legacy")) == "2025-11-25"
    assert [call["name"] for call in calls_so_far()] == ["mcp__sdk__repeat"] * 2


@contextmanager
def scripted(respond):
    """`respond(method, headers, message)` gives status, headers and body. Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, headers, reply = respond(self.command, self.headers, json.loads(body or "{}"))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            with suppress(ConnectionError):  # the call was cancelled
                self.end_headers()
                self.wfile.write(reply.encode())

        do_GET = do_POST = do_DELETE = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


def result(request_id, **fields):
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "result": fields}, indent=1)


def test_headers_go_with_every_request_and_an_expired_session_is_renewed():
    seen, sessions = [], ["second", "first"]

    def respond(method, headers, message):
        assert headers["authorization"] == "Bearer made-up"
        what, session = message.get("method", method), headers["mcp-session-id"]
        seen.append((what, session, headers["mcp-protocol-version"]))
        if what == "initialize":
            hello = result(message["id"], protocolVersion="2025-06-18")
            return 200, {"mcp-session-id": sessions.pop()}, hello
        if what == "tools/list":
            return (
                (404, {}, "") if session == "first" else (200, {}, result(message["id"], tools=[]))
            )
        return 405 if what == "GET" else 202, {}, ""

    header = ["--header", "Authorization: Bearer ${TOKEN}"]
    with scripted(respond) as port, Wire(through(port, *header), TOKEN="made-up") as wire:
        assert wire.greet() == []
    steps = ("notifications/initialized", "tools/list")
    assert [each for each in seen if each[0] != "GET"] == [
        ("initialize", None, None),
        *((step, "first", "2025-06-18") for step in steps),
        ("initialize", None, None),
        *((step, "second", "2025-06-18") for step in (*steps, "DELETE")),
    ]
    assert len(wire.lines) == 2  # the client knows of one handshake


def test_a_stream_that_closes_early_is_resumed():
    def respond(method, headers, message):
        if method == "POST":
            return 200, STREAM, "id: 7\r\nretry: 10\r\ndata:\r\n\r\n"
        answer = result(1, content=[{"type": "text", "text": f"after {headers['last-event-id']}"}])
        return 200, STREAM, "".join(f"data: {line}\n" for line in answer.splitlines()) + "\n"

    with scripted(respond) as port, Wire(through(port)) as wire:
        assert text_of(wire.call("say")) == "after 7"


def test_every_failure_is_an_answer_that_names_its_cause():
    followed = []
    with scripted(lambda *request: followed.append(request)) as elsewhere:
        refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -1, "message": "its own words"}}
        replies = {
            "401 Unauthorized: give its credentials": (401, {}, "who?"),
            "500": (500, {}, "<html>"),
            "not in MCP": (200, {}, "<html>"),
            "without an answer": (200, STREAM, ": nothing\n\n"),
            "its own words": (400, {}, json.dumps(refusal)),
            "307": (307, {"location": f"http://127.0.0.1:{elsewhere}/mcp"}, ""),
        }
        with (
            scripted(lambda _, __, message: replies[message["params"]["name"]]) as port,
            Wire(through(port)) as wire,
        ):
            for cause in replies:
                assert cause in wire.call(cause)["error"]["message"]
    assert followed == []
    assert [call["failed"] for call in only_run()["tool_calls"]] == [True] * len(replies)


def test_three_redirects_are_followed_and_a_fourth_is_not():
    seen = []

    def respond(method, headers, message):
        seen.append(message["id"])
        if seen.count(message["id"]) <= message["params"]["redirects"]:
            return 307, {"location": "/elsewhere"}, ""
        return 200, {}, result(message["id"])

    with scripted(respond) as port, Wire(through(port)) as wire:
        assert wire.ask("ping", redirects=3)["result"] == {}
        assert "only 3 redirects" in wire.ask("ping", redirects=4)["error"]["message"]
    assert seen == [1] * 4 + [2] * 4


def test_a_stream_is_given_up_after_three_failed_resumes():
    seen = []

    def respond(method, headers, message):
        seen.append(method)
        return (200, STREAM, "id: 7\nretry: 1\ndata:\n\n") if method == "POST" else (503, {}, "")

    with scripted(respond) as port, Wire(through(port)) as wire:
        assert "without an answer" in wire.ask("ping")["error"]["message"]
    assert seen == ["POST", "GET", "GET", "GET"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("[" + "0," * 1_000_000 + "0]", "1,000,000 JSON values"),
        ("[" * 99_999 + "]" * 99_999, "deep"),
    ],
    ids=["values", "nesting"],
)
def test_an_answer_past_a_limit_of_the_parser_passes_unrecorded(value, cause):
    body = f'{{"result": {{"structuredContent": {value}}}, "jsonrpc": "2.0", "id": 1}}'
    with (
        scripted(lambda *_: (200, {}, body)) as port,
        Wire(through(port, "--name", "toy", "--max-result-tokens", "200")) as wire,
    ):
        wire.begin("tools/call", name="say")
        is_unchanged = wire.line() == body.encode() + b"\n"
    assert is_unchanged and "1 message without recording" in wire.stderr and cause in wire.stderr
    assert not any(call["failed"] for call in only_run()["tool_calls"])


def test_a_server_that_is_down():
    with socket.socket() as held:  # bound and not listening, so nobody else has the port
        held.bind(("127.0.0.1", 0))
        with Wire(through(held.getsockname()[1])) as wire:
            assert "connection to 127.0.0.1 failed" in wire.ask("ping")["error"]["message"]


@pytest.mark.parametrize("is_stateless", [False, True])
def test_a_cancelled_call_holds_up_nothing(is_stateless):
    seen, release = [], threading.Event()

    def respond(method, headers, message):
        seen.append(message["method"])
        if message["method"] == "tools/call":
            release.wait()
        return (200, {}, result(message["id"])) if message["method"] == "ping" else (202, {}, "")

    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"} if is_stateless else {}
    with scripted(respond) as port:
        try:
            with Wire(through(port)) as wire:
                stuck = wire.begin("tools/call", name="say", _meta=meta)
                eventually(lambda: seen)
                wire.ask("ping")
                wire.send(method="notifications/cancelled", params={"requestId": stuck})
        finally:
            release.set()
    assert ("notifications/cancelled" in seen) != is_stateless
    assert wire.process.returncode == 0


@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.lists(st.integers(0, 120)).map(sorted))
def test_events_do_not_depend_on_how_the_bytes_arrive(end, cuts):
    lines = [b": hi", b"id: 1", b"data: a", b"data:\xff b", b"", b"event: ping", b"data: no", b""]
    data = end.join([*lines, b"event: message", b"data: c", b"", b"id: 2", b"data: cut off"])
    stream = EventStream()
    chunks = [data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [event for chunk in chunks for event in stream.feed(chunk)] == [
        (b"message", b"a\n\xff b"),
        (b"ping", b"no"),
        (b"message", b"c"),
    ]
    assert stream.last_id == b"1"
