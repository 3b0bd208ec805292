"""Runs programs in a scratch HOME and measures what they use. For Linux and macOS."""

import http.client
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

CTXWATCH = [sys.executable, "-m", "ctxwatch"]
PEERS = Path(__file__).parents[1] / ".tools" / "node" / "node_modules" / ".bin"


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def scratch_environment(home, claude_folder):
    return {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "CLAUDE_CONFIG_DIR": str(claude_folder),
        "CODEX_HOME": str(home / ".codex"),
        "CTXWATCH_SYSTEM_ROOT": str(home / "system"),
        "CTXWATCH_HOME": str(home / "ctxwatch"),
        "CTXWATCH_PORT": "0",
        "CTXWATCH_OPEN_BROWSER": "false",
        "CTXWATCH_DESKTOP_NOTIFICATIONS": "false",
    }


def run(command, environment):
    """The cost of a command and its children, and its output."""
    started = time.monotonic()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        return finish(process, started), output


def finish(process, started):
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{process.args} exited with {process.returncode}")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, peak_mb)


def typical(costs):
    return Cost(*(median(column) for column in zip(*costs, strict=True)))


def p95(values: list[float]) -> float:
    return sorted(values)[int(0.95 * len(values))]


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, encoding="utf-8"
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def first_match(process: subprocess.Popen, pattern: str) -> re.Match:
    return next(match for line in process.stdout if (match := re.search(pattern, line)))


def fetch(port: int, path: str, token: str = "") -> tuple[float, bytes]:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        began = time.perf_counter()
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, (path, body)
        return 1000 * (time.perf_counter() - began), body
