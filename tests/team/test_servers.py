"""Several servers on one database, and what their operators need."""

import json
import signal
import sys
from contextlib import ExitStack

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

from tests.mcp_server import support as mcp
from tests.server.served import run_ctxwatch, serving
from tests.support.command import eventually, report
from tests.support.transcripts import Claude

TOKEN = "one-token-for-all_servers"
PUBLIC = "ctxwatch.example.com"


def test_what_one_records_shows_on_every_dashboard(team, home, tmp_path):
    shared = {"CTXWATCH_DATABASE_URL": team, "CTXWATCH_TOKEN": TOKEN}
    with ExitStack() as stack:
        servers = [
            stack.enter_context(serving(each, "serve", **shared)) for each in (home, tmp_path)
        ]
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        addresses = (f"ws://127.0.0.1:{server.port}/api/v1/live" for server in servers)
        pages = [
            stack.enter_context(connect(each, additional_headers=bearer)) for each in addresses
        ]

        Claude().reply(20_000)  # which the first server reads
        http = httpx2.AsyncClient(
            headers=bearer | {"X-Ctxwatch-User": "bo"},
            limits=httpx2.Limits(max_keepalive_connections=0),  # so that none is left to close
            trust_env=False,
            timeout=60,
        )
        with mcp.connect(
            streamable_http_client(f"{servers[1].origin}/mcp", http_client=http)
        ) as agent:
            agent.add("Plan okapi.", session_id="remote")
            assert "okapi" in agent.text("recall", query="okapi", all_projects=True)

        for page in pages:
            runs = eventually(lambda p=page: len(r := json.loads(p.recv(60))["runs"]) == 2 and r)
            assert {each["run"]["id"]: each["run"]["user"] for each in runs}["remote"] == "bo"
        assert [each["run"]["id"] for each in servers[0].get("/api/v1/runs?user=bo")] == ["remote"]
        assert servers[0].get("/api/v1/search?q=okapi") == []
        assert len(servers[0].get("/api/v1/search?q=okapi&all_users=true")) == 1


def test_health_and_metrics(team, home):
    Claude("calm").reply(20_000), Claude("full").reply(125_000)
    report("sync")
    with serving(home, "serve") as server:
        assert server.ask("/healthz", {"Host": "balancer"}).json() == {"status": "ok"}
        assert server.ask("/metrics", {}).status_code == 401
        families = list(text_string_to_metric_families(server.ask("/metrics").text))

    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    expected = {
        ("ctxwatch_store_up",): 1,
        ("ctxwatch_runs",): 2,
        ("ctxwatch_live_runs", "ok"): 1,
        ("ctxwatch_live_runs", "warning"): 1,
        ("ctxwatch_alerts", "warning"): 1,
        ("ctxwatch_alerts", "loop"): 0,
    }
    assert expected.items() <= samples.items()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_stops_it_cleanly(team, home):
    with serving(home, "serve") as server:
        address = f"ws://127.0.0.1:{server.port}/api/v1/live"
        with connect(address, additional_headers=server.bearer) as page:
            page.recv(60)
            server.process.send_signal(signal.SIGTERM)
            assert server.process.wait() == 0
        assert "OTEL_EXPORTER_OTLP_HEADERS" in server.process.lines[-1]  # the last of its start


def test_behind_a_tls_proxy(home):
    with serving(home, "serve", CTXWATCH_PUBLIC_HOST=PUBLIC, CTXWATCH_TOKEN=TOKEN) as server:

        def status(**headers):
            return server.ask("/api/v1/runs", server.bearer | headers).status_code

        assert status(Host=PUBLIC, Origin=f"https://{PUBLIC}") == 200
        assert status(Origin=f"https://{PUBLIC}") == 200  # the proxy may put our address in Host
        assert status(Host=f"other.{PUBLIC}") == status(Origin=f"https://{PUBLIC}:8443") == 403
        assert server.ask("/api/v1/runs", {"Host": PUBLIC}).status_code == 401
        assert "; Secure" in server.ask(f"/?token={TOKEN}", {"Host": PUBLIC}).headers["set-cookie"]
        assert TOKEN not in "".join(server.process.lines)


def test_a_public_server_needs_a_good_token(home):
    open_to_all = run_ctxwatch(home, "serve", "--no-auth", CTXWATCH_PUBLIC_HOST=PUBLIC)
    assert (open_to_all.returncode, "loopback only" in open_to_all.stderr) == (1, True)
    assert "at least 16" in run_ctxwatch(home, "serve", CTXWATCH_TOKEN="short").stderr
