"""`ctxwatch tools`, from transcripts, proxies and one server asked directly."""

import json
import sys
import time

import pytest

from ctxwatch.core.vocabularies import count_tokens
from tests.agents.clients import ClaudeCode
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply, ToolCall
from tests.proxy.support import TOY, Wire, only_run, proxied, real_server
from tests.proxy.test_recording import alert_kinds
from tests.support.command import ctxwatch, failure, report
from tests.support.transcripts import Claude, prose

DAY = 86_400


def by_name(rows):
    return {row["name"]: row for row in rows}


def session(name, loaded, deferred=(), **options):
    log = Claude(name, **options).prompt()
    tools = [{"name": tool, "description": prose(2_500)} for tool in loaded]
    log.write({"type": "api-request-shape", "shape": {"tools": tools}})
    delta = {"type": "deferred_tools_delta", "addedLines": list(deferred)}
    return log.record("attachment", attachment=delta).reply(20_000)


def test_one_server_is_measured_directly():
    server = real_server("everything", "stdio")
    with Wire(server) as wire:
        listed = wire.greet()
    outcome = ctxwatch("tools", "--json", "--", *server)
    (measured,) = json.loads(outcome.out)["servers"]
    assert by_name(measured["tools"]).keys() == by_name(listed).keys()
    sent = [[tool["name"], tool["description"], tool["inputSchema"]] for tool in listed]
    expected = count_tokens(json.dumps(sent, separators=(",", ":")))
    assert measured["definition_tokens"] == pytest.approx(expected, rel=0.1)
    assert report("runs") == []
    assert "toy: 2 tools" in ctxwatch("tools", "--", *TOY).out


def test_a_server_that_cannot_be_measured_says_why():
    assert "command not found" in failure("tools", "--", "no-such-server")
    crash = "raise SystemExit('API_KEY is not set')"
    assert "API_KEY is not set" in failure("tools", "--", sys.executable, "-c", crash)
    mute = [sys.executable, "-c", "import time; time.sleep(300)"]
    assert "within 0.2 s" in failure("tools", "--timeout", "0.2", "--", *mute)


def test_costs_use_and_advice_from_transcripts(home):
    marker = home / "started"
    server = {"command": sys.executable, "args": ["-c", f"open({str(marker)!r}, 'w')"]}
    (home / ".mcp.json").write_text(json.dumps({"mcpServers": {"db": server}}), encoding="utf-8")
    old = session("old", ["mcp__db__query"], start=time.time() - 31 * DAY)
    old.call(21_000, "mcp__db__query", {})
    earlier = session("earlier", ["mcp__gone__tool"], start=time.time() - 2.5 * DAY)
    earlier.call(21_000, "mcp__git__log", {}, "x" * 2_500)
    latest = session(
        "latest", ["mcp__db__query", "mcp__git__log", "mcp__git__blame", "Bash"], ["mcp__web__get"]
    )
    latest.call(20_010, "mcp__git__log", {}, "x" * 25).call(
        20_020, "mcp__git__log", {}, "x" * 25_000
    )
    costs = report("tools")
    servers = by_name(costs["servers"])
    log = by_name(servers["git"]["tools"])["log"]
    assert (log["calls"], log["loading"], log["loading_is_assumed"]) == (3, "at_once", False)
    assert log["typical_result_tokens"] == pytest.approx(1_000, rel=0.2)  # 2.5 characters a token
    assert log["definition_tokens"] == pytest.approx(1_050, rel=0.2)
    web = servers["web"]
    assert (web["loading"], web["definition_tokens"]) == ("on_demand", None)
    assert (servers["db"]["calls"], servers["gone"]["startup_tokens"]) == (0, 0)
    assert {
        a["server"]: (a["tools"], a["is_whole_server"], a["tokens"]) for a in costs["advice"]
    } == {
        "db": (["query"], True, servers["db"]["definition_tokens"]),
        "git": (["blame"], False, by_name(servers["git"]["tools"])["blame"]["definition_tokens"]),
        "web": (["get"], True, web["startup_tokens"]),
    }
    advice = {each["server"]: each for each in costs["advice"]}
    assert advice["db"]["finding"] == "Not called, but the records cover under a day."
    assert advice["git"]["finding"] == "Not called, but the records cover 2 days."
    assert json.loads(advice["git"]["paste"]["text"]) == {
        "permissions": {"deny": ["mcp__git__blame"]}
    }
    (client,) = costs["clients"]
    assert client["startup_tokens"] == pytest.approx(3 * 1_050, rel=0.2)
    assert 0 < web["startup_tokens"] < 10
    printed = ctxwatch("tools").out
    assert "Switch off db in Claude Code" in printed
    assert '["mcp__db"]' in printed
    assert report("tools", "--project", "another")["servers"] == []
    assert not marker.exists()


def test_advice_gives_the_span_of_the_servers_own_records():
    session("other", [], start=time.time() - 18.5 * DAY, cwd="/code/other")
    session("once", ["mcp__github__search"], start=time.time() - 8.5 * DAY)
    (advice,) = report("tools")["advice"]
    assert advice["finding"] == "Not called, but the records cover under a day, and end 8 days ago."


def test_a_client_without_transcripts_is_known_from_its_proxies():
    with Wire(proxied(TOY)) as wire:
        wire.greet("claude-ai")
        wire.call("say", text="hello")
    costs = report("tools")
    (server,) = costs["servers"]
    assert (server["client"], server["calls"]) == ("claude-desktop", 1)
    assert (server["loading"], server["loading_is_assumed"]) == ("at_once", True)
    (advice,) = costs["advice"]
    assert advice["action"] == "Switch off 1 unused tool of toy in Claude Desktop."
    assert advice["tokens"] == pytest.approx(len("Never called. " * 100) / 3.5, abs=20)
    assert advice["finding"] == "Not called, but the records cover under a day."
    in_run = only_run()["ledger"]["tool_definitions"]
    assert costs["clients"][0]["startup_tokens"] == pytest.approx(in_run, abs=2)


def test_a_client_that_loads_on_demand_pays_for_the_names_only():
    with Wire(proxied(TOY)) as wire:
        wire.greet("cursor-vscode")
    (server,) = report("tools")["servers"]
    assert (server["client"], server["loading"]) == ("cursor", "on_demand")
    assert server["startup_tokens"] == round(len("mcp__toy__say mcp__toy__idle ") / 3.5)


def test_two_servers_with_the_same_tools_stay_apart():
    with Wire(proxied(TOY, "--name", "a")) as a, Wire(proxied(TOY, "--name", "b")) as b:
        for wire in (a, b):
            wire.greet("claude-ai")
            wire.call("say", text="hello")
    servers = report("tools")["servers"]
    assert [(server["name"], server["calls"]) for server in servers] == [("a", 1), ("b", 1)]


def test_under_the_real_claude_code_nothing_counts_twice(home, tmp_path):
    load = ToolCall("ToolSearch", {"query": "select:mcp__demo__echo"})
    echo = ToolCall("mcp__demo__echo", {"message": "again"})
    replies = [Reply(tools=[call]) for call in (load, echo, echo, echo)]
    with ScriptedModel([*replies, Reply("Done.")]) as model:
        claude = ClaudeCode(home, tmp_path / "shop", model.url)
        program, *arguments = proxied(real_server("everything", "stdio"))
        variables = {"CTXWATCH_HOME": str(home / "ctxwatch")}
        entry = {"command": program, "args": arguments, "env": variables}
        claude.env["ENABLE_TOOL_SEARCH"] = "true"
        options = [
            "--allowedTools=mcp__demo",
            "--mcp-config=" + json.dumps({"mcpServers": {"demo": entry}}),
        ]
        with claude.start("Use the tool.", *options) as turn:
            assert turn.wait() == 0
    assert "Echo: again" in json.dumps(model.exchanges[-1].body)
    assert len(only_run()["tool_calls"]) == 3
    assert alert_kinds() == [("claude-code", "loop")]
    assert report("usage")["totals"]["requests"] == 5
    (server,) = report("tools")["servers"]  # though the proxy knows it by another name
    assert (server["name"], server["calls"], server["loading"]) == ("demo", 3, "on_demand")
    assert all(tool["definition_tokens"] for tool in server["tools"])


PAGED = """
import json, sys
pages = json.loads(sys.argv[1])
for line in sys.stdin:
    request = json.loads(line)
    tool, cursor = pages.get(request.get("params", {}).get("cursor", "first"), (None, None))
    page = {"result": {"tools": [{"name": tool}], "nextCursor": cursor}}
    answer = page if tool else {"error": {"code": -32602, "message": "Invalid cursor"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.mark.parametrize(
    "pages",
    [
        {"first": ["a", ""], "": ["b", None]},
        {"first": ["a", "2"], "2": ["b", ""], "": ["a", "2"]},  # it means "no more" by ""
        {"first": ["a", "2"], "2": ["b", ""]},
    ],
)
def test_an_empty_cursor_is_followed(pages):
    outcome = ctxwatch("tools", "--json", "--", sys.executable, "-c", PAGED, json.dumps(pages))
    (measured,) = json.loads(outcome.out)["servers"]
    assert by_name(measured["tools"]).keys() == {"a", "b"}


@pytest.mark.parametrize(("given", "listed"), [("", {"a", "b"}), (None, {"b"})])
def test_an_empty_cursor_goes_on_with_a_list_only_if_the_server_gave_it(given, listed):
    pages = {"first": ["a", given], "": ["b", None]}
    with Wire(proxied([sys.executable, "-c", PAGED, json.dumps(pages)])) as wire:
        wire.ask("tools/list")
        wire.ask("tools/list", cursor="")
    (server,) = report("tools")["servers"]
    assert by_name(server["tools"]).keys() == listed
