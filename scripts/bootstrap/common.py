"""The paths and helpers that all set-up steps share."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

WINDOWS = sys.platform == "win32"
EXE = ".exe" if WINDOWS else ""

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
VENV = ROOT / ".venv"
VENV_BIN = VENV / ("Scripts" if WINDOWS else "bin")


class SetupError(Exception):
    """A failure that one line explains."""


class Stamp:
    """Remembers that a step was done for the present content of its input files."""

    def __init__(self, path: Path, inputs: list[Path]) -> None:
        self._path = path
        # Installed programs hold absolute paths, so a checkout that moved counts as changed.
        content = os.fsencode(ROOT) + b"".join(file.read_bytes() for file in inputs)
        self._digest = hashlib.sha256(content).digest()

    def is_current(self) -> bool:
        return self._path.is_file() and self._path.read_bytes() == self._digest

    def write(self) -> None:
        self._path.write_bytes(self._digest)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_installer(command: list[str], cwd: Path, env: dict[str, str] | None = None) -> bool:
    """Return whether it succeeded. Stdin and stdout are left alone: they belong to ctxwatch."""
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    return done.returncode == 0


def version_of(program: str) -> tuple[int, ...]:
    """The major and minor version of a program; empty, and so lowest, if it does not run."""
    try:
        done = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return ()
    found = re.search(rb"(\d+)\.(\d+)", done.stdout)
    return tuple(map(int, found.groups())) if found else ()
