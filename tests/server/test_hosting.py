"""Starting, attaching and stopping."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.server.served import CTXWATCH, run_ctxwatch, scratch_environment, serving
from tests.support.command import eventually
from tests.support.services import free_port


@pytest.mark.parametrize("command", [[], ["serve"]])
def test_a_taken_port_gets_one_clear_line(home, command):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = str(other.getsockname()[1])
        done = run_ctxwatch(home, *command, CTXWATCH_PORT=port)
    assert done.returncode == 1
    assert done.stderr.startswith(f"ctxwatch: port {port} is already in use")
    assert done.stderr.count("\n") == 1


def test_a_second_one_attaches_and_takes_over_when_the_first_is_gone(home):
    port = str(free_port())
    with serving(home, CTXWATCH_PORT=port) as first, serving(home, CTXWATCH_PORT=port) as second:
        assert second.url == first.url
        second.process.expect("Attached")
        first.process.send_signal(9)
        first.process.wait()
        note = home / "ctxwatch/server.json"
        eventually(lambda: f'"pid": {second.process._popen.pid},' in note.read_text("utf-8"))
        assert second.get("/api/v1/runs") == []


def test_the_demo_serves_a_labelled_store_of_its_own(home):
    with serving(home, "demo") as demo:
        overview = eventually(lambda: (found := demo.get("/api/v1/overview"))["runs"] and found)
        assert overview["demo"]
        assert not (home / "ctxwatch").exists()


def test_the_terminal_view_does_not_wait_for_the_servers_imports():
    code = "import sys, ctxwatch.cli.commands.watch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ctxwatch.server.hosting" in loaded
    assert not {"fastapi", "uvicorn", "socketio", "mcp"} & set(loaded)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_a_terminal_opens_the_browser_without_the_token_in_its_arguments(home):
    browser, opened = home / "browser", home / "opened"
    browser.write_text(f'#!/bin/sh\necho "$@" > "{opened}"\n', encoding="utf-8")
    browser.chmod(0o700)
    variables = {"BROWSER": str(browser), "CTXWATCH_OPEN_BROWSER": "true"}
    with serving(home, **variables) as piped:
        piped.get("/api/v1/runs")
    assert not opened.exists()

    screen, terminal = os.openpty()
    env = scratch_environment(home, **variables)
    with subprocess.Popen(CTXWATCH, env=env, stdin=terminal, stdout=terminal) as process:
        try:
            argument = eventually(lambda: opened.exists() and opened.read_text("utf-8").strip())
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)
    assert piped.token not in argument
    assert piped.token in Path(url2pathname(urlsplit(argument).path)).read_text("utf-8")
