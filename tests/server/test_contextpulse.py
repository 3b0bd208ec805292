"""ContextPulse's routes, socket and set-up. The field lists are that tool's."""

import asyncio
import json
import os
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from ctxwatch.core import events as ev
from ctxwatch.ingest.record import record
from ctxwatch.ingest.workspace import Workspace
from tests.agents.process import Process
from tests.agents.programs import PINNED_FOLDER, require_program
from tests.server.served import run_ctxwatch, serving, transcripts
from tests.server.session import Session

FIELDS = {
    "session": "sessionId startedAt endedAt contextLimit label runCount",
    "run": "runId sessionId label startedAt endedAt totalInputTokens totalOutputTokens totalTokens"
    " toolCallCount budget budgetStatus",
    "active": "runId budget",
    "point": "at used pct",
    "call": "toolCallId runId toolName inputTokens outputTokens totalTokens durationMs startedAt"
    " completedAt",
    "alert": "id runId alertType toolName tokensUsed percentUsed firedAt",
    "side": "runId label startedAt totalTokens totalInputTokens totalOutputTokens toolCallCount"
    " contextLimit percentUsed budgetStatus alertCount loopCount tools",
    "diff": "totalTokensDelta totalTokensDeltaPercent tokenWinner toolCallCountDelta toolCallWinner"
    " percentUsedDelta budgetWinner tools newLoopsInB resolvedLoopsFromA summary",
}


def has_fields(value, shape):
    return value.keys() == set(FIELDS[shape].split())


def listener(home, url, headers, transport="websocket"):
    library = PINNED_FOLDER.parent / "socket.io-client"
    if not library.exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("socket.io-client is not installed: scripts/test installs it if npm exists")
    script = Path(__file__).with_name("listen.cjs")
    command = [require_program("node"), script, library, url, transport, json.dumps(headers)]
    return Process(command, home)


def hear(client, name):
    return json.loads(client.expect(rf'^\["{name}",(.*)\]$')[1])


@pytest.mark.parametrize(
    ("path", "shape", "count"),
    [
        ("sessions", "session", 3),
        ("sessions/{calm}", "session", None),
        ("runs", "run", 3),
        ("runs?sessionId={old}", "run", 1),
        ("runs?limit=2", "run", 2),
        *((f"runs?limit={limit}", "run", 3) for limit in ("0", "-4", "many", "nan", "1e999")),
        ("runs/live/active", "active", 2),
        ("runs/{calm}", "run", None),
        ("runs/{troubled}/timeline", "point", 4),
        ("runs/{troubled}/tool-calls", "call", 4),
        ("runs/{troubled}/alerts", "alert", 2),
        *((f"runs/unknown/{part}", "call", 0) for part in ("timeline", "tool-calls", "alerts")),
        ("alerts", "alert", 2),
        ("alerts?type=loop_detected", "alert", 1),
    ],
)
def test_routes(served, path, shape, count):
    answer = served.get(f"/api/{path.format(**vars(served))}")
    listed = [answer] if count is None else answer
    assert count is None or len(listed) == count
    assert all(has_fields(each, shape) for each in listed)


def test_a_runs_figures_agree_on_every_route(served):
    path = f"/api/runs/{served.troubled}"
    run, calls = served.get(path), served.get(f"{path}/tool-calls")
    budget = run["budget"]
    assert (budget["limit"], run["budgetStatus"]) == (167_000, "warning")
    assert 125_200 < budget["used"] < 125_500
    assert budget["percentUsed"] == round(budget["used"] / 1670, 2)
    assert served.get(f"{path}/timeline")[-1]["used"] == budget["used"]
    assert {"runId": served.troubled, "budget": budget} in served.get("/api/runs/live/active")
    assert run["totalTokens"] == sum(call["inputTokens"] + call["outputTokens"] for call in calls)


def test_diff(served):
    answer = served.get(f"/api/diff?runA={served.calm}&runB={served.troubled}")
    a, b, diff = answer["runA"], answer["runB"], answer["diff"]
    assert has_fields(a, "side") and has_fields(diff, "diff")
    assert (diff["toolCallCountDelta"], diff["tokenWinner"], b["loopCount"]) == (3, "a", 1)
    assert diff["newLoopsInB"] == ["Bash"]
    assert [(t["toolName"], t["onlyIn"], t["loopB"]) for t in diff["tools"]] == [
        ("Bash", "b", True),
        ("Glob", "a", False),
    ]
    assert f"{100 * (1 - a['totalTokens'] / b['totalTokens']):.1f}%" in diff["summary"]


def test_errors_have_its_body(served):
    for path, kind in (("runs", "Run"), ("sessions", "Session")):
        expected = {"message": f"{kind} x not found", "error": "Not Found", "statusCode": 404}
        assert served.ask(f"/api/{path}/x").json() == expected
    for query, status in (("runA=x", 400), ("runA=x&runB=x", 400), ("runA=x&runB=y", 404)):
        response = served.ask(f"/api/diff?{query}")
        assert response.status_code == response.json()["statusCode"] == status


@pytest.mark.parametrize("transport", ["websocket", "polling"])
def test_the_socket_tells_of_each_event_once(home, transport):
    Session(transcripts(home), "earlier").call("ls", 20_000)
    with serving(home, "serve") as server:
        server.wait_for_sync()
        with listener(home, server.origin, server.bearer, transport) as client:
            assert hear(client, "connected").keys() == {"timestamp"}
            Session(transcripts(home), "history", ago_s=86_400).call("ls", 160_000)
            session = Session(transcripts(home), "shop")
            run = {"runId": session.id}
            call_id = session.call("ls", 20_000)
            assert hear(client, "run_started") == {**run, "sessionId": session.id, "label": "shop"}
            call = hear(client, "tool_call_end")
            assert call.keys() == {*FIELDS["call"].split(), "budget", "budgetStatus"}
            assert (call["toolCallId"], call["budgetStatus"]) == (call_id, "ok")
            for name, tokens in (("budget_warning", 120_000), ("budget_critical", 155_000)):
                session.call(name, tokens)
                assert 0 <= hear(client, name)["budget"]["used"] - tokens < 100
            session.loop("make", 156_000)
            assert hear(client, "loop_detected") == {**run, "toolName": "Bash", "count": 3}
            with Workspace() as other:  # this process is another one that writes to the store
                ended = [(session.id, ev.End(ev.now()))]
                record(
                    other.db,
                    other.settings,
                    other.state,
                    ended,
                    sources={session.id: str(session.path)},
                )
            assert hear(client, "run_ended") == run
            assert len(client.lines) == 12
        assert server.get(f"/api/sessions/{session.id}")["endedAt"]


def test_runs_that_an_agent_reports_over_http_mcp_show_on_its_routes_and_socket(home):
    async def report(server):
        async with (
            httpx2.AsyncClient(headers=server.bearer, trust_env=False, timeout=120) as http,
            Client(streamable_http_client(f"{server.origin}/mcp", http_client=http)) as client,
        ):
            ids = {"sessionId": "s/1", "runId": "r/1"}
            session = {"sessionId": "s/1", "label": "nightly", "contextLimit": 1_000}
            await client.call_tool("cp_start_session", session)
            await client.call_tool("cp_start_run", {**ids, "label": "first"})
            call = {"toolName": "read", "output": "word " * 750, "durationMs": 25}
            result = await client.call_tool("cp_track_tool_call", {**ids, **call})
            await client.call_tool("cp_end_run", {"runId": "r/1"})
            return json.loads(result.content[0].text)

    with (
        serving(home, "serve") as server,
        listener(home, server.origin, server.bearer) as client,
    ):
        hear(client, "connected")
        told = asyncio.run(report(server))
        hear(client, "run_ended")
        heard = dict(map(json.loads, client.lines))
        [stored], [session] = server.get("/api/runs/r%2F1/tool-calls"), server.get("/api/sessions")
        assert heard["run_started"] == {"runId": "r/1", "sessionId": "s/1", "label": "first"}
        assert heard["budget_warning"]["budget"] == told["budget"]
        for key in ("toolCallId", "inputTokens", "outputTokens", "totalTokens"):
            assert heard["tool_call_end"][key] == stored[key] == told[key]
        assert stored["durationMs"] == 25
        assert server.get("/api/runs/r%2F1")["budget"] == told["budget"]
        assert (session["label"], session["contextLimit"]) == ("nightly", 1_000)
        assert server.get("/api/v1/runs/r%2F1/window")["used"] == told["totalTokens"]


def test_compat_makes_its_set_up_work_unchanged(home):
    Session(transcripts(home), "shop").call("ls", 60_000)
    (home / ".env").write_text('API_PORT=0\r\nWARNING_THRESHOLD_PCT="80"\r\n', "utf-8-sig")
    variables = {"WARNING_THRESHOLD_PCT": "30"}
    with serving(home, "serve", "--compat", "contextpulse", **variables) as server:
        url = server.process.expect(r"ContextPulse API: (\S+)")[1]
        server.wait_for_sync()
        page = {"Origin": "http://localhost:3001"}
        response = server.ask(f"{url}/api/runs", page)
        assert url != server.origin and response.json()[0]["budgetStatus"] == "warning"
        assert response.headers["Access-Control-Allow-Origin"] == page["Origin"]
        assert response.headers["Access-Control-Allow-Credentials"] == "true"
        assert server.ask(f"{url}/api/runs", page, "OPTIONS").status_code == 204
        assert server.ask(f"{url}/api/runs", {"Origin": "http://localhost:3002"}).status_code == 403
        assert server.ask(f"{url}/api/v1/runs", {}).status_code == 401
        assert server.ask("/api/v1/runs", {**server.bearer, **page}).status_code == 403
        with listener(home, url, page) as client:
            hear(client, "connected")


def test_compat_names_a_bad_variable(home):
    done = run_ctxwatch(home, "serve", "--compat", "contextpulse", LOOP_DETECTION_THRESHOLD="1")
    assert done.returncode == 1
    assert "LOOP_DETECTION_THRESHOLD must be" in done.stderr
