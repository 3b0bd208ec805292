"""A real client asks for permission in its terminal UI, and the live overview follows."""

import json
import sys
import time
from contextlib import contextmanager, suppress

import pytest
from websockets.sync.client import connect

from tests.agents.clients import ClaudeCode, Codex, Gemini
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply, ToolCall
from tests.agents.terminal import terminal_ui
from tests.server.served import serving
from tests.support.command import ctxwatch, eventually

# It runs until the test ends it, so the answer must show while nothing else happens.
COMMAND = "touch begun; for i in $(seq 600); do [ -e over ] && break; sleep 0.1; done"
PROMPT = "Please run the long job."


@contextmanager
def overviews(home):
    """A function that waits for the main run to fit a test. The refresh every 10 s is put off."""
    start = "import ctxwatch.server.broadcast as b, ctxwatch.__main__ as m; b._REFRESH_S = 1e9"
    program = (sys.executable, "-c", f"{start}; m.main()")
    with serving(home, "serve", program=program) as served:
        url = f"ws://127.0.0.1:{served.port}/api/v1/live"
        with connect(url, additional_headers=served.bearer, proxy=None, max_queue=None) as socket:

            def until(test):
                deadline = time.monotonic() + 50
                while True:
                    runs = json.loads(socket.recv(deadline - time.monotonic())).get("runs")
                    if runs and test(runs[0]["run"]):
                        return runs[0]["run"]

            yield until


def repeat(terminal, key, has_worked):
    """A UI may ignore a key that comes just after typing, or just after a dialog has opened."""
    for _ in range(20):
        terminal.tmux("send-keys", key)
        with suppress(AssertionError):
            return eventually(has_worked, 5)
    raise AssertionError(f"{key} had no effect")


def follow(client, socket, ready, dialog, key, *options):
    logs = client.transcripts
    with overviews(client.home) as until, terminal_ui(client, socket, *options) as terminal:
        terminal.screen_with(ready)
        terminal.type(PROMPT)
        repeat(terminal, "Enter", lambda: any(PROMPT.encode() in t.read_bytes() for t in logs()))
        terminal.screen_with(dialog)
        run = until(lambda run: run["activity"] == "waiting")
        repeat(terminal, key, (client.project / "begun").exists)
        until(lambda run: run["activity"] != "waiting")
        assert not ctxwatch("status").out.count("waiting for you")
        (client.project / "over").touch()
    assert run["title"] in (PROMPT, "Demo")


@pytest.fixture
def socket(tmp_path_factory):
    return tmp_path_factory.mktemp("t") / "s"


def replace_in(path, old, new):
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def test_claude_code(home, tmp_path, socket):
    with ScriptedModel([Reply(tools=[ClaudeCode.shell(COMMAND)])]) as model:
        claude = ClaudeCode(home, tmp_path / "shop", model.url)
        replace_in(home / ".claude" / "settings.json", '"Bash", ', "")
        follow(claude, socket, "for shortcuts", "Do you want to proceed?", "Enter")


def test_codex(home, tmp_path, socket):
    arguments = {"cmd": COMMAND, "sandbox_permissions": "require_escalated", "justification": "Ok?"}
    arguments["yield_time_ms"] = 30_000
    call = ToolCall("exec", f"text(await tools.exec_command({json.dumps(arguments)}));")
    # Its request for a title takes one of the replies.
    with ScriptedModel([Reply(tools=[call]), Reply(tools=[call])]) as model:
        codex = Codex(home, tmp_path / "shop", model.url)
        replace_in(config := home / ".codex" / "config.toml", '"never"', '"on-request"')
        replace_in(config, "danger-full-access", "read-only")
        assert ctxwatch("install", "codex", "--yes").code == 0
        follow(codex, socket, "for shortcuts", "Ok?", "y", "--dangerously-bypass-hook-trust")


def test_gemini(home, tmp_path, socket):
    with ScriptedModel([Reply(tools=[Gemini.shell("sh job")])]) as model:
        gemini = Gemini(home, tmp_path / "shop", model.url)
        (gemini.project / "job").write_text(COMMAND, encoding="utf-8")
        replace_in(home / ".gemini" / "settings.json", '"run_shell_command"', "")
        assert ctxwatch("install", "gemini", "--yes").code == 0
        follow(gemini, socket, "Type your message", "Allow", "Enter")
