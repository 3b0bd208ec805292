"""The promises of a web app on localhost."""

import socket
import sys

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.server.served import run_ctxwatch, serving

GUARDED = ["/", "/history", "/api/v1/runs", "/api/v1/openapi.json", "/api/runs", "/mcp"]
GUARDED += ["/socket.io/?EIO=4&transport=polling"]
SOCKETS = ["/api/v1/live", "/socket.io/?EIO=4&transport=websocket"]
FOREIGN_ORIGINS = ["http://elsewhere.test", "null", "http://127.0.0.1:1", "http://localhost:3001"]


def socket_opens(served, path, headers, host="127.0.0.1"):
    """Whatever the Host is said to be, the connection goes to our own server."""
    with socket.create_connection(("127.0.0.1", int(served.port))) as link:
        try:
            with connect(
                f"ws://{host}:{served.port}{path}", sock=link, additional_headers=headers
            ) as ws:
                return bool(ws.recv(60))
        except InvalidStatus:
            return False


def test_it_listens_on_loopback_alone(served):
    links = psutil.Process(served.process._popen.pid).net_connections()
    assert {link.laddr.ip for link in links if link.status == "LISTEN"} == {"127.0.0.1"}


def test_no_auth_is_refused_off_loopback(home):
    done = run_ctxwatch(home, "serve", "--no-auth", "--host", "0.0.0.0")
    assert (done.returncode, done.stdout) == (1, "")
    assert "loopback only" in done.stderr


def test_no_auth_drops_the_token_and_no_other_check(home):
    with serving(home, "serve", "--no-auth") as server:
        assert server.ask("/api/v1/runs", {}).json() == []
        assert server.ask("/api/v1/runs", {"Host": "elsewhere.test"}).status_code == 403
        assert server.ask("/api/v1/runs", {"Origin": "null"}).status_code == 403
        assert server.ask("/api/v1/settings/test-alert", {}, "POST").status_code == 403


@pytest.mark.parametrize("path", GUARDED)
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Cookie": b"a=\xe9"}])
def test_without_the_token_a_401_says_where_to_get_it(served, path, headers):
    response = served.ask(path, headers)
    assert response.status_code == 401
    assert "ctxwatch token" in response.text


def test_the_token_command_prints_the_token(served):
    assert run_ctxwatch(served.home, "token").stdout == f"{served.token}\n"


def test_the_token_is_traded_for_a_strict_cookie(served):
    cookie, *attributes = served.ask(served.url, {}).headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    assert served.ask("/api/v1/runs", {"Cookie": cookie}).status_code == 200
    assert served.ask("/?token=wr%C3%B6ng", {}).status_code == 401


def test_a_change_needs_more_than_the_cookie(served):
    cookie = {"Cookie": served.ask(served.url, {}).headers["Set-Cookie"].partition(";")[0]}
    path = "/api/v1/settings/test-alert"
    assert served.ask(path, cookie, "POST").status_code == 403
    assert served.ask(path, {**cookie, "X-Requested-With": "a"}, "POST").json() == []


@pytest.mark.parametrize("path", [*GUARDED, "/assets/app.js"])
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(served, path):
    hosts = ["elsewhere.test", "127.0.0.1.elsewhere.test", "localhost@elsewhere.test"]
    cases = [[("Host", host)] for host in hosts] + [[("Origin", o)] for o in FOREIGN_ORIGINS]
    for headers in [*cases, [("Origin", served.origin)] * 2]:
        assert served.ask(path, [*served.bearer.items(), *headers]).status_code == 403, headers


@pytest.mark.parametrize("path", SOCKETS)
def test_sockets_pass_the_same_checks(served, path):
    assert socket_opens(served, path, {**served.bearer, "Origin": served.origin})
    assert not socket_opens(served, path, {})
    assert not socket_opens(served, path, served.bearer, host="elsewhere.test")
    for origin in FOREIGN_ORIGINS:
        assert not socket_opens(served, path, {**served.bearer, "Origin": origin})


@pytest.mark.parametrize("path", ["/", "/assets/app.js", "/api/v1/runs", "/nothing"])
def test_every_answer_forbids_inline_code_framing_and_sniffing(served, path):
    headers = served.ask(path).headers
    policy = headers["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_assets_are_the_built_files_alone(served):
    assert served.ask("/assets/app.js", {}).headers["Content-Type"].startswith("text/javascript")
    for path in ("/assets/..%2Fguard.py", "/assets/%2E%2E/api/v1/runs"):
        assert served.ask(path, {}).status_code == 404


def test_the_token_is_printed_once_and_never_logged(served):
    served.ask(served.url, {})
    assert [line for line in served.process.lines if served.token in line] == [
        f"Dashboard: {served.url}"
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.sqlite_only("about its file")
def test_secrets_are_for_the_owner_alone(served):
    folder = served.home / "ctxwatch"
    modes = [(folder / n).stat().st_mode & 0o777 for n in ("", "token", "server.json", "store.db")]
    assert modes == [0o700, 0o600, 0o600, 0o600]
