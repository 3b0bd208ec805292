"""Runs programs in a scratch HOME and measures what they use. For Linux and macOS."""

import os
import subprocess
import sys
import time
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
