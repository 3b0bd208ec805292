"""The bar when there is no server, no Qt or no display."""

import os
import signal
import socket
import sys
import time

import psutil

from tests.agents.process import Process
from tests.bar.desktop import DOT, bar_on, server_pid
from tests.server.served import run_ctxwatch, scratch_environment, transcripts
from tests.server.session import Session
from tests.support.command import failure
from tests.support.services import free_port

SIGNALLED_EARLY = """
import signal
from ctxwatch.__main__ import main
from ctxwatch.bar.connection import ServerConnection

ServerConnection.open = lambda _: signal.raise_signal(signal.SIGTERM)
main()
"""


def test_two_bars_start_one_server_and_again_after_each_crash(desktop, home):
    Session(transcripts(home), "shop-api").call("ls", 60_000)
    began = time.time()
    # On "any port", only the bars themselves can keep a second server from running.
    with bar_on(desktop, home) as below, bar_on(desktop, home) as bar:
        bars = [psutil.Process(each.pid) for each in (below, bar)]
        for crashes in range(3):
            below.shows("shop-api 30%")
            bar.shows("shop-api 30%")
            running = [c for b in bars for c in b.children() if c.status() != psutil.STATUS_ZOMBIE]
            assert [each.pid for each in running] == [server_pid(home)]
            (server,) = running
            # Three retries, not two. The time reads up to a second early.
            assert server.create_time() > began + 7
            if crashes < 2:
                began = time.time()
                server.kill()
                below.shows("Not connected")
                bar.shows("Not connected")
        for each in (below, bar):
            each.process.send_signal(signal.SIGTERM)
            assert each.process.wait() == 0
        assert not server.is_running()


def test_it_names_a_taken_port_and_a_server_that_cannot_start(desktop, home):
    port, token = free_port(), home / "ctxwatch/token"
    token.parent.mkdir()
    token.write_text("not a token!", encoding="utf-8")
    with (
        socket.create_server(("127.0.0.1", port)) as other,
        bar_on(desktop, home, CTXWATCH_PORT=str(port)) as bar,
    ):
        bar.shows(f"Another program holds port {port}")
        bar.keep_picture("port-taken")
        freed_at = time.time()
        other.close()
        bar.shows("The server did not start: .* holds no token")
        bar.keep_picture("failed")
        # Reading a pipe that nobody writes to, the next server stays on its way.
        token.unlink()
        os.mkfifo(token)
        bar.shows("Starting the server")
        assert time.time() > freed_at + 10  # between the first try and this one
        for colour in ("yellow", "dark", "yellow"):
            bar.turns(DOT, colour)
        bar.keep_picture("starting")


def test_a_signal_just_before_its_loop_begins_ends_it(desktop, home):
    env = scratch_environment(home, DISPLAY=desktop.display, LANG="C.UTF-8")
    with Process([sys.executable, "-c", SIGNALLED_EARLY, "bar"], home, env) as bar:
        assert bar.wait() == 0


def test_without_qt_one_line_names_the_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("PySide6.", "ctxwatch.bar"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "PySide6", None)
    assert 'uv tool install ".[bar]"' in failure("bar")


def test_without_a_display_or_sound_settings_one_line_says_so(desktop, home):
    for variables, words in (
        ({}, "needs a display"),
        ({"DISPLAY": "none"}, "check DISPLAY"),
        ({"DISPLAY": desktop.display, "CTXWATCH_PORT": "high"}, "CTXWATCH_PORT"),
    ):
        done = run_ctxwatch(home, "bar", **variables)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert words in done.stderr
