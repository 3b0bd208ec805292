"""Context Canary's protocol, spoken as its hook and its overlay speak it."""

import asyncio
import json
import socket
import time
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ctxwatch.cli.assembly import web_app
from ctxwatch.compat.canary.updates import read_update
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.server.access import LOOPBACK, Access
from tests.agents.process import DEADLINE_SECONDS
from tests.mcp_server.support import on_stdio
from tests.server.served import transcripts
from tests.server.session import Session
from tests.support.command import eventually


def peer(server, path="", host="localhost", **options):
    link = socket.create_connection(("127.0.0.1", int(server.port)))
    return connect(f"ws://{host}:{server.port}{path}", sock=link, **options)


def frame(tokens, **fields):
    update = {"type": "context_update", "tokens": tokens, "percentage": tokens / 200_000}
    more = {"status": "safe", "contextWindow": 200_000, "source": "hook", "event": "Stop"}
    return json.dumps(update | more | fields)


def hook(server, tokens, **fields):
    with peer(server) as link:
        link.send(frame(tokens, **fields))


def heard(link):
    update = json.loads(link.recv(DEADLINE_SECONDS))
    assert update.pop("type") == "context_update"
    assert abs(update.pop("timestamp") / 1000 - time.time()) < DEADLINE_SECONDS
    assert update.keys() == {"tokens", "percentage", "status", "contextWindow"}
    return update["tokens"], update["contextWindow"], update["percentage"], update["status"]


def test_an_update_reaches_all_but_its_sender_as_one_run_with_no_alerts(server):
    with peer(server, origin="tauri://localhost") as overlay, peer(server, "/any") as sender:
        assert heard(overlay) == heard(sender) == (0, 200_000, 0, "safe")
        for junk in ("{", "[]", frame(5, type="other"), frame(-1), b"\0"):
            sender.send(junk)
        sender.send(frame(190_000, status="danger"))
        assert heard(overlay) == (190_000, 200_000, 0.95, "danger")
        hook(server, 150_000, contextWindow=1_000_000)
        assert heard(overlay) == heard(sender) == (150_000, 1_000_000, 0.15, "safe")
        hook(server, 300_000)
        assert heard(overlay) == (300_000, 200_000, 1.5, "danger")
    with peer(server) as late:
        assert heard(late) == (300_000, 200_000, 1.5, "danger")
    (entry,) = server.get("/api/v1/runs")
    assert (entry["gauge"]["used"], entry["gauge"]["measured"]) == (300_000, False)
    assert sum(server.get("/api/v1/runs/context-canary")["ledger"].values()) == 300_000
    assert server.get("/api/v1/alerts") == []


def test_check_context_moves_the_overlay_and_no_estimate_overrides_a_measure(server, home):
    with peer(server) as overlay, on_stdio("--tools", "canary") as agent:
        heard(overlay)
        hook(server, 150_000)
        assert heard(overlay) == (150_000, 200_000, 0.75, "warning")
        assert "150,000 / 200,000" in agent.text("get_context_status")
        agent.text("check_context", conversation_text=" word" * 2_000)
        assert heard(overlay) == (2_000, 200_000, 0.01, "safe")
        shop = Session(transcripts(home), "shop")
        shop.call("ls", 50_000)
        while heard(overlay)[0] != 50_000:
            pass
        hook(server, 199_000)
        eventually(lambda: server.get("/api/v1/status")[0]["gauge"]["used"] == 199_000)
        shop.call("pwd", 60_000)
        assert heard(overlay) == (60_000, 200_000, 0.3, "safe")


def test_web_pages_are_refused_and_the_api_still_needs_its_token(server):
    for origin in ("http://tauri.localhost", "https://tauri.localhost"):
        with peer(server, origin=origin) as overlay:
            heard(overlay)
    pages = ("https://example.test", "null", "http://tauri.localhost.example.test", server.origin)
    others = [{"host": "example.test"}, {"path": "/api/v1/live"}]
    for options in [{"origin": origin} for origin in pages] + others:
        with pytest.raises(InvalidStatus, match="403"), peer(server, **options):
            pass


@pytest.mark.parametrize(
    ("client", "is_let_in"), [("127.0.0.1", True), ("::1", True), ("192.0.2.7", False)]
)
def test_another_machine_is_refused_whatever_host_it_names(client, is_let_in):
    """With no socket: the tests open none beyond loopback."""
    headers, answers = [(b"host", b"localhost:19532")], []
    scope = {"type": "websocket", "path": "/", "client": (client, 1), "headers": headers}

    async def receive():
        return {"type": "websocket.connect"}

    async def send(message):
        answers.append(message["type"])
        raise EOFError  # the first answer is all that counts

    with pytest.raises(EOFError):
        follower = Mock(settings=SettingsWatch())
        asyncio.run(web_app(follower, Access(LOOPBACK, "token"))(scope, receive, send))
    assert answers == ["websocket.accept" if is_let_in else "websocket.close"]


@pytest.mark.parametrize(
    "fields",
    [
        *({"tokens": bad} for bad in (-1, 1.5, "7", True, None, 10**30, float("nan"))),
        *({"contextWindow": bad} for bad in (0, -5, "big", float("inf"))),
        *({"percentage": bad} for bad in (-0.1, "70%", float("nan"))),
        *({"status": bad} for bad in ("<b>", [], 1)),
    ],
)
def test_an_unsound_field_voids_the_update(fields):
    assert read_update(json.dumps({"type": "context_update", **fields})) is None


def test_missing_fields_have_defaults():
    assert read_update('{"type": "context_update"}') == (0, 200_000)
    assert read_update('{"type": "context_update", "percentage": 0.7}') == (140_000, 200_000)


FIELDS = st.sampled_from(["tokens", "percentage", "status", "contextWindow"])
VALUES = st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers())


@given(st.dictionaries(FIELDS, VALUES))
def test_whatever_is_read_can_be_drawn(fields):
    if update := read_update(json.dumps({"type": "context_update", **fields})):
        assert type(update.tokens) is type(update.window) is int
        assert update.tokens >= 0 < update.window


def test_an_unknown_path_of_the_api_is_not_canarys_even_with_the_token(server):
    with peer(server, "/api/v1/live", additional_headers=server.bearer) as live:
        assert json.loads(live.recv(DEADLINE_SECONDS))["runs"] == []
    with (
        pytest.raises(InvalidStatus, match="403"),
        peer(server, "/api/v1/other", additional_headers=server.bearer),
    ):
        pass
