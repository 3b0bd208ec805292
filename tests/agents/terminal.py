"""Drive a client's terminal UI through tmux."""

import shlex
import subprocess
import time
from contextlib import contextmanager

from tests.agents.programs import require_program
from tests.support.command import eventually


class Terminal:
    def __init__(self, client, socket):
        self._client = client
        self._socket = socket

    def tmux(self, *arguments):
        command = [require_program("tmux"), "-u", "-S", self._socket, *arguments]
        client = self._client
        done = subprocess.run(command, env=client.env, cwd=client.project, capture_output=True)
        return done.stdout.decode()

    def screen_with(self, text):
        return eventually(lambda: text in (shown := self.tmux("capture-pane", "-p")) and shown)

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.screen_with(text)

    def enter(self, text):
        self.type(text)
        self.tmux("send-keys", "Enter")

    def press(self, key, until):
        """A dialog ignores keys just after it has opened, so the key may have to be repeated."""
        for _ in range(4):
            self.tmux("send-keys", key)
            end = time.monotonic() + 5
            while time.monotonic() < end:
                if until in self.tmux("capture-pane", "-p"):
                    return
                time.sleep(0.1)
        raise AssertionError(f"{key} never led to {until!r}")


@contextmanager
def terminal_ui(client, socket, *options):
    terminal = Terminal(client, socket)
    start = shlex.join([str(require_program(client.program)), *options])
    terminal.tmux("new-session", "-d", "-x", "120", "-y", "40", start)
    try:
        yield terminal
    finally:
        print(terminal.tmux("capture-pane", "-p"))
        terminal.tmux("kill-server")
