"""One step past the limits on number and length. test_limits.py has those on size."""

import json
import sys
import threading

import pytest

from ctxwatch.compat.canary.updates import read_update
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.formats.mcp.traffic import Traffic
from ctxwatch.proxy import capture, frames
from ctxwatch.sdk.background import Worker
from ctxwatch.search.terms import terms_of
from tests.proxy.support import Wire, posix_only, proxied
from tests.support.command import contexts, failure, report
from tests.support.transcripts import Claude, Codex


def test_a_token_count_a_path_and_a_call_that_is_longer_than_its_label():
    log = Claude(cwd="/" + "a/" * 3_000).bash(9_000, "echo " * 1_000)
    log.reply(0, usage={"input_tokens": 2**31})

    detail = report("show", log)

    assert (contexts(log), len(detail["run"]["project"])) == ([9_000], 4_096)
    assert detail["problems"] == ["line 3: skipped, a token count is not a whole number in range"]
    assert (
        len(report("expand", report("search", "echo", "--run", "s1")[0]["handle"])["text"]) > 5_000
    )


def test_a_chain_of_codex_forks():
    for number in range(52):
        fork = {"forked_from_id": f"t{number - 1}", "forked_from_ordinal_exclusive": 9}
        log = Codex(f"t{number}", **fork if number else {}).tokens(9_000, 9_000)
        first, rest = log.path.read_bytes().split(b"\n", 1)
        log.path.write_bytes(b'{"ordinal": 0, %b\n%b' % (first[1:], rest))

    assert report("show", "t50")["problems"] == []
    assert "over 50 forks back" in report("show", "t51")["problems"][0]


def test_a_query():
    many = terms_of(" ".join(f"word{number}" for number in range(100)))

    assert 24 <= len(many) <= 24 + 8
    assert terms_of(" " * 1_994 + "walrus") and not terms_of(" " * 2_000 + "walrus")


def test_a_context_canary_message():
    message = json.dumps({"type": "context_update", "tokens": 5})

    assert read_update(message.ljust(4_096)) and not read_update(message.ljust(4_097))


def test_proxied_requests_without_an_answer():
    traffic = Traffic("toy", "", {})
    for number in range(10_001):
        traffic.from_client({"id": number, "method": "tools/call", "params": {"name": "a"}}, 1)

    assert [len(traffic.from_server({"id": n, "result": {}}, 2)) for n in (0, 1)] == [0, 1]


@posix_only
def test_proxied_messages_that_a_stopped_recorder_does_not_read():
    line = json.dumps({"jsonrpc": "2.0", "method": "note", "params": "x" * (30 << 20)}).encode()
    with Wire(proxied(["cat"])) as wire:
        wire.write(b"{}\n")
        wire.line()
        (recorder,) = (p for p in wire.descendants() if "ctxwatch.proxy.recorder" in p.cmdline())
        recorder.suspend()
        try:
            for _ in range(3):  # there and back: four fit
                wire.write(line + b"\n")
                assert len(wire.line()) == len(line) + 1
        finally:
            recorder.resume()
    assert "2 messages without recording" in wire.stderr


def test_proxied_messages_that_no_store_takes(home, capfd):
    (home / "ctxwatch").write_text("a file where the folder should be", encoding="utf-8")
    taking = capture.Capture("session", "toy", "", 0)
    for number in range(10):
        params = {"name": "a", "arguments": {"text": "x" * (8 << 20)}}
        line = json.dumps({"id": number, "method": "tools/call", "params": params}).encode()
        taking.take(frames.Frame(frames.FROM_CLIENT, now() * 10**6, line))

    assert 32 << 20 <= taking._saver.buffer.bytes < 41 << 20
    taking.finish()
    assert "20 messages without recording" in capfd.readouterr().err  # with their lost answers


def test_a_tool_list_that_never_ends():
    server = (
        "import json, sys\n"
        "for line in sys.stdin:\n"
        "    answer = {'id': json.loads(line).get('id'), 'result': {'nextCursor': 'more'}}\n"
        "    print(json.dumps(answer), flush=True)"
    )

    assert "never ends" in failure("tools", "--", sys.executable, "-c", server)


def test_calls_that_wait_in_the_sdk():
    worker, may_go_on = Worker("test"), threading.Event()
    worker.submit(may_go_on.wait)
    try:
        for _ in range(10_000):
            worker.submit(int)
        with pytest.raises(CtxwatchError, match="faster than they can be recorded"):
            for _ in range(2):
                worker.submit(int)
    finally:
        may_go_on.set()


def test_the_bytes_of_calls_that_wait_in_the_sdk():
    worker, may_go_on = Worker("test"), threading.Event()
    worker.submit(may_go_on.wait)
    try:
        for _ in range(2):
            worker.submit(int, size=65 << 20)
        with pytest.raises(CtxwatchError, match="faster than they can be recorded"):
            worker.submit(int, size=1)
    finally:
        may_go_on.set()
    assert worker.wait(60)
    worker.submit(int, size=1)
