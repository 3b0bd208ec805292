"""`install --proxy` puts the proxy before a client's servers, and `uninstall` takes it away."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from ctxwatch.clients.install import hosts
from ctxwatch.setup import wrapping
from ctxwatch.setup.parts import InstallChoices
from ctxwatch.setup.plans import Plan
from ctxwatch.setup.shells import Launcher
from tests.agents.clients import ClaudeCode, Codex, Gemini
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply, ToolCall
from tests.proxy.support import TOY, Wire, only_run, posix_only, proxy_runs, real_server, text_of
from tests.support.command import eventually, report

NAME = "-it's $(odd)"
ODD = ["--", "a b", "", "$HOME", 'it\'s "x"']
SERVERS = {
    NAME: {"command": TOY[0], "args": [TOY[1], "[]", *ODD], "env": {"KEY": "made-up"}},
    "bare": {"command": "some-server"},
    "remote": {"type": "http", "url": "http://127.0.0.1/mcp"},
    "one line": {"command": "npx -y some-server"},
    "by hand": {"command": "uvx", "args": ["ctxwatch", "proxy", "--", "some-server"]},
    "at home": {"command": "~/bin/server"},
    "own python": {"command": "x", "env": {"PYTHONHOME": "/opt/python"}},
    "broken": {"command": "x", "args": "not a list"},
}


@pytest.fixture
def settings(monkeypatch, home):
    for name in ("APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home / name))
    path = Path(hosts()["claude-desktop"].places(None).servers)
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"mcpServers": SERVERS}, indent="\t"), encoding="utf-8")
    return path


def servers_in(path):
    return json.loads(path.read_bytes())["mcpServers"]


def command_of(entry):
    return [entry["command"], *entry["args"]]


def install(*options):
    return report("install", "claude-desktop", "--yes", *options)["clients"][0]


def test_a_wrapped_server_is_recorded_and_uninstall_restores_the_file(settings, home):
    before = settings.read_bytes()
    install()
    assert SERVERS.items() <= servers_in(settings).items()
    left = "left as it is: remote, one line, at home, own python, broken."
    assert left in install("--proxy")["remarks"][-1]
    servers = servers_in(settings)
    assert [name for name in SERVERS if servers[name] != SERVERS[name]] == [NAME, "bare"]
    assert "proxy" not in servers["ctxwatch"]["args"]
    assert install("--proxy")["changes"] == install()["changes"] == []
    # Clients start their servers with little of the user's environment.
    variables = {"CTXWATCH_HOME": "", **servers[NAME]["env"]}
    with Wire(command_of(servers[NAME]), **variables) as wire:
        assert text_of(wire.call("say", text="hi")) == "hi"
        assert any(process.cmdline()[-len(ODD) :] == ODD for process in wire.descendants())
    assert only_run()["tool_calls"][0]["name"] == f"mcp__{NAME}__say"
    report("uninstall", "--yes")
    assert settings.read_bytes() == before


@pytest.mark.parametrize("has_fallback", [True, False])
def test_later_edits_outlast_install_and_uninstall(settings, monkeypatch, has_fallback):
    monkeypatch.setattr(wrapping, "has_fallback", lambda: has_fallback)
    warns = any("do not start without ctxwatch" in each for each in install("--proxy")["remarks"])
    assert warns != has_fallback
    servers = servers_in(settings) | {"new": {"command": "new-server", "args": ["-v"]}}
    servers["bare"]["args"].insert(-2, "--max-result-tokens=900")
    settings.write_text(json.dumps({"mcpServers": servers}), encoding="utf-8")
    install("--proxy")
    assert servers_in(settings)["bare"] == servers["bare"]
    report("uninstall", "--yes")
    assert servers_in(settings) == SERVERS | {"new": servers["new"]}


@posix_only
def test_a_server_whose_variables_a_shell_would_drop_is_left_alone(settings):
    servers = {"java": {"command": "x", "env": {"spring.profiles.active": "dev"}}}
    settings.write_text(json.dumps({"mcpServers": servers}), encoding="utf-8")
    install("--proxy")
    assert servers_in(settings)["java"] == servers["java"]


@posix_only
def test_install_mends_a_wrapper_whose_python_has_moved(settings):
    install("--proxy")
    sound = settings.read_text("utf-8")
    settings.write_text(sound.replace("__main__.py", "moved.py"), "utf-8")
    assert install()["changes"] and servers_in(settings) == json.loads(sound)["mcpServers"]


@posix_only
def test_a_wrapped_server_starts_after_ctxwatch_is_deleted(settings, tmp_path):
    program = tmp_path / "it's here" / "ctxwatch"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m ctxwatch "$@"', "utf-8")
    program.chmod(0o700)
    choices = InstallChoices(Launcher((str(program),), {}, {}), proxy=True)
    for change in Plan(hosts()["claude-desktop"], None, choices).changes:
        change.apply()
    for _ in range(2):
        with Wire(command_of(servers_in(settings)[NAME])) as wire:
            assert text_of(wire.call("say", text="hi")) == "hi"
        program.unlink(missing_ok=True)
    assert len(only_run()["tool_calls"]) == 1
    install()
    assert str(program) not in servers_in(settings)[NAME]["args"]


@pytest.mark.parametrize(
    ("client_type", "host", "call", "options"),
    [
        (ClaudeCode, "claude-code", "mcp__demo__echo", ["--allowedTools=mcp__demo"]),
        (Codex, "codex", "exec", []),
        (Gemini, "gemini", "mcp_demo_echo", []),
    ],
)
def test_the_real_clients_start_a_wrapped_server(home, tmp_path, client_type, host, call, options):
    script = "text(await tools.mcp__demo__echo({message: 'wrapped'}));"
    use = ToolCall(call, script if call == "exec" else {"message": "wrapped"})
    with ScriptedModel([Reply(tools=[use]), Reply("Done.")]) as model:
        client = client_type(home, tmp_path / "shop", model.url)
        client.env["ENABLE_TOOL_SEARCH"] = "false"
        path = Path(hosts()[host].places(None).servers)
        entry = {"command": real_server("everything")[0], "args": ["stdio"]}
        text = path.read_text("utf-8")
        if host == "codex":
            table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in entry.items())
            text += f"\n[mcp_servers.demo]\n{table}\nrequired = true\n"
        else:
            trust = {"trust": True} if host == "gemini" else {}
            text = json.dumps({**json.loads(text), "mcpServers": {"demo": entry | trust}})
        path.write_text(text, "utf-8")
        report("install", host, "--proxy", "--yes")
        with client.start("Use the tool.", *options) as turn:
            assert turn.wait() == 0
    assert "Echo: wrapped" in json.dumps(model.exchanges[-1].body)
    eventually(lambda: proxy_runs() and only_run()["tool_calls"])
    (demo,) = [server for server in report("tools")["servers"] if server["name"] == "demo"]
    assert (demo["client"], demo["calls"]) == (host, 1)
