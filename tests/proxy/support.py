"""An MCP client that shows the very bytes that it gets, and the servers to try it on."""

import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.agents.programs import PINNED_FOLDER, require_program
from tests.support.command import COMMAND, report

DEADLINE_S = 90
TOY = [sys.executable, str(Path(__file__).with_name("toy_server.py"))]
SDK = [sys.executable, str(Path(__file__).with_name("sdk_server.py"))]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or sh")


def real_server(name, *arguments):
    require_program("node")
    found = shutil.which(f"mcp-server-{name}", path=PINNED_FOLDER)
    if not found:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing(f"server-{name} is not installed: scripts/test installs it if npm exists")
    return [found, *map(str, arguments)]


def proxied(command, *options):
    return [*COMMAND, "proxy", *map(str, options), "--", *command]


def proxy_runs():
    """The earliest first."""
    found = [entry["run"] for entry in report("runs") if entry["run"]["client"] == "proxy"]
    return sorted(found, key=lambda run: run["started_at"])


def only_run():
    (run,) = proxy_runs()
    return report("show", run["id"])


def calls_so_far():
    return [call for run in proxy_runs() for call in report("show", run["id"])["tool_calls"]]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Wire:
    def __init__(self, command, **variables):
        self.lines = []  # all that was read, as it came
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | variables,
        )
        self._unread = queue.SimpleQueue()
        self._requests = 0
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.close()
        finally:
            self.process.kill()
            self._log.seek(0)
            self.stderr = self._log.read().decode(errors="replace")
            self._log.close()
            print(self.stderr)

    def close(self):
        with suppress(OSError):
            self.process.stdin.close()
        return self.process.wait(DEADLINE_S)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def line(self):
        self.lines.append(self._unread.get(timeout=DEADLINE_S))
        assert self.lines[-1], "the output ended"
        return self.lines[-1]

    def until(self, fits):
        while not fits(message := json.loads(self.line())):
            pass
        return message

    def begin(self, method, **params):
        self._requests += 1
        self.send(id=self._requests, method=method, params=params)
        return self._requests

    def answer(self, request):
        return self.until(lambda message: "method" not in message and message["id"] == request)

    def ask(self, method, **params):
        return self.answer(self.begin(method, **params))

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def greet(self, client="home-made", version="2025-11-25", **capabilities):
        info = {"name": client, "version": "1.0"}
        self.ask("initialize", protocolVersion=version, capabilities=capabilities, clientInfo=info)
        self.send(method="notifications/initialized")
        return self.list_tools()

    def list_tools(self):
        page = self.ask("tools/list")["result"]
        tools = page["tools"]
        while "nextCursor" in page:
            page = self.ask("tools/list", cursor=page["nextCursor"])["result"]
            tools += page["tools"]
        return tools

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self._unread.put(line)
        self._unread.put(b"")


def text_of(answer):
    return answer["result"]["content"][0]["text"]
