"""One step past the limits of OTLP, the plain way in, a share, the spool and the proxy."""

import gzip
import json
import socket
from contextlib import ExitStack

import pytest

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Item
from ctxwatch.core.spool_files import SpoolFolder
from ctxwatch.formats.mcp.traffic import Traffic
from ctxwatch.formats.otlp import protobuf_limit, wire
from ctxwatch.formats.otlp.span import TooLargeError
from ctxwatch.ingest.share.server_team import ServerTeam
from ctxwatch.proxy.shortening import SavedResults
from tests.faults.caps import CTXWATCH, SMALL_STACKS, capped_only, with_caps
from tests.server.served import serving
from tests.support.command import failure, report
from tests.support.spans import Traced, as_protobuf

HASTY = "from ctxwatch.server import otlp; otlp._UPLOAD_S = 2\n"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    program = with_caps(SMALL_STACKS + CTXWATCH)
    with serving(tmp_path_factory.mktemp("capped"), "serve", program=program) as server:
        yield server


def post(served, path, body, media_type=wire.JSON):
    headers = served.bearer | {"Content-Type": media_type}
    if path.startswith("/v1/"):
        body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
    answer = served.ask(path, headers, "POST", content=body)
    return answer.status_code, answer.content.decode(errors="replace")


def field(number, content):
    length, size = b"", len(content)
    while size >= 0x80:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def export_of(spans):
    """In protobuf, within one resource and one scope."""
    return field(1, field(2, spans))


@capped_only
@pytest.mark.parametrize(
    ("spans", "cause"), [(50_001, "50,000 spans"), (30_000_000, "1,000,000 protobuf messages")]
)
def test_empty_spans_in_protobuf(served, spans, cause):
    status, said = post(served, "/v1/traces", export_of(field(2, b"") * spans), wire.PROTOBUF)

    assert status == 413 and cause in said


def test_messages_in_protobuf_are_counted_and_text_is_not(monkeypatch):
    span = Traced().span({"a": "\x12\0" * 100, "b": [1.5, -1], "c": {"d": True}})
    # A resource in its holder, a scope in its holder, the span, and five pairs with their values.
    # The list and the table are one each, and the list's entries two.
    messages, body = 2 + 2 + 1 + 5 * 2 + 2 + 2, as_protobuf([span])
    monkeypatch.setattr(protobuf_limit, "MAX_MESSAGES", messages)
    assert len(list(wire.spans_in(body, wire.PROTOBUF, are_logs=False))) == 1
    for cut in range(2 * messages, len(body)):
        with pytest.raises(CtxwatchError, match="not OTLP in protobuf"):
            wire.spans_in(body[:cut], wire.PROTOBUF, are_logs=False)

    monkeypatch.setattr(protobuf_limit, "MAX_MESSAGES", messages - 1)
    with pytest.raises(TooLargeError):
        wire.spans_in(body, wire.PROTOBUF, are_logs=False)


@capped_only
def test_an_export_at_the_limit_of_size_and_one_past_it(served):
    assert post(served, "/v1/traces", b"{}".ljust(64 << 20))[0] == 200
    status, said = post(served, "/v1/traces", b"{}".ljust((64 << 20) + 1))
    assert status == 413 and "64 MB" in said


@capped_only
def test_the_plain_way_in(served):
    def send(**fields):
        body = {"model": "gpt-5", "usage": {"input_tokens": 9}, "conversation": "c"} | fields
        return post(served, "/api/v1/requests", json.dumps(body).encode())

    assert send(label="x" * 1_000)[0] == 200
    for fields, cause in ({"label": "x" * 1_001}, "1000"), ({"tools": [0] * 10**6}, "JSON values"):
        status, said = send(**fields)
        assert status == 400 and cause in said


@capped_only
def test_a_shares_request(served):
    for body, cause in {
        json.dumps({"parcels": [{}] * 201}).encode(): "200 runs",
        b"{}".ljust((32 << 20) + 1): "32 MB",
        json.dumps({"run_ids": [""] * 10**6}).encode(): "JSON values",
    }.items():
        status, said = post(served, "/api/v1/share/deliver", body)
        assert status == 413 and cause in said


@capped_only
def test_words_to_look_for_in_titles(served):
    statuses = [served.ask(f"/api/v1/runs?words={'x' * n}").status_code for n in (1_000, 1_001)]

    assert statuses == [200, 400]


@capped_only
def test_bodies_that_never_arrive_hold_up_others_only_for_a_time(home):
    """The time is shortened. The server says `100 Continue` as it starts to read a body."""
    with serving(home, "serve", program=with_caps(HASTY + SMALL_STACKS + CTXWATCH)) as served:
        head = f"POST /v1/traces HTTP/1.1\r\nHost: 127.0.0.1:{served.port}\r\n"
        head += f"Authorization: Bearer {served.token}\r\nContent-Type: {wire.JSON}\r\n"
        head += "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n"
        with ExitStack() as stack:
            senders = []
            for _ in range(5):
                sender = socket.create_connection(("127.0.0.1", int(served.port)), 60)
                senders.append(stack.enter_context(sender))
                sender.sendall(head.encode())
                assert sender.recv(25).startswith(b"HTTP/1.1 100")
            senders[-1].sendall(b"{}")
            senders[0].setblocking(False)  # its refusal has come before the fifth was read
            assert senders[0].recv(12) == b"HTTP/1.1 408"
            assert senders[-1].recv(12) == b"HTTP/1.1 200"


def test_an_items_text_in_a_share():
    team = ServerTeam("http://127.0.0.1", "", "ann", str)  # which is never asked anything
    item = Item("0" * 12, "r", 1, "user", 1, "x" * 4_000_000)
    fits, past = (team._as_sent(item._replace(text=item.text + more)).text for more in ("", "y"))
    team.close()

    assert (fits, past) == (item.text, item.text + "\n[cut: too long to share]")


def test_the_name_of_an_account(postgres, monkeypatch):
    monkeypatch.setenv("CTXWATCH_DATABASE_URL", postgres.new_database())

    assert report("user", "add", "a" * 100)["token"]
    assert "1 to 100 printable characters" in failure("user", "add", "a" * 101)


def test_a_full_spool(home):
    """It goes by the sizes in its files' names."""
    (home / "ctxwatch/spool").mkdir(parents=True)
    (home / f"ctxwatch/spool/1-local-sdk-1-{(256 << 20) - 4_096}-a.json").touch()
    folder = SpoolFolder()
    folder.add("local", "sdk", 1, "{}")

    with pytest.raises(CtxwatchError, match="limit of 256 MB"):
        folder.add("local", "sdk", 1, "{}")


def test_shortened_results_that_are_sent_again(home):
    saved, texts = SavedResults(100), [f"{number} {'word ' * 200}" for number in range(1_001)]
    for text in texts:
        saved.add(text, None, "0" * 12, str(home))
    again = ({"result": {"content": [{"type": "text", "text": text}]}} for text in texts[:2])

    assert [bool(saved.stand_in(message)) for message in again] == [False, True]


def test_proxied_tasks_that_never_finish():
    traffic = Traffic("toy", "", {})
    for number in range(10_001):
        traffic.from_client({"id": 0, "method": "tools/call", "params": {"name": "a"}}, 1)
        traffic.from_server({"id": 0, "result": {"task": {"taskId": f"t{number}"}}}, 1)

    def results_of(task):
        traffic.from_client({"id": 0, "method": "tasks/result", "params": {"taskId": task}}, 2)
        return len(traffic.from_server({"id": 0, "result": {"content": []}}, 2))

    assert [results_of("t0"), results_of("t1")] == [0, 1]
