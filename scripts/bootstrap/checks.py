"""Every check that a change must pass."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from common import EXE, ROOT, VENV_BIN, say

STATIC_CHECKS = [
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    # A cache each, or every platform would invalidate the one before.
    *(
        ["mypy", "--platform", platform, f"--cache-dir=.mypy_cache/{platform}"]
        for platform in ("linux", "darwin", "win32")
    ),
    ["lint-imports"],
    ["deno", "fmt", "--check", "web"],
    ["deno", "lint", "web"],
    ["deno", "check", "--config=web/deno.json", "--frozen", "web/src/main.tsx"],
]


def run_checks(uv: Path, pytest_arguments: list[str]) -> int:
    env = check_environment(uv)

    def run(command: list[str]) -> int:
        say(f"\n$ {' '.join(command)}")
        program = str(VENV_BIN / f"{command[0]}{EXE}")
        return subprocess.run([program, *command[1:]], cwd=ROOT, env=env).returncode

    failed = [" ".join(command[:3]) for command in STATIC_CHECKS if run(command) != 0]
    # Three workers fill two cores, since many tests wait for other programs.
    status = run(["pytest", "-n", "3", "-ra", *pytest_arguments])
    if failed:
        say(f"Failed before the tests: {', '.join(failed)}")
    return status or int(bool(failed))


def check_environment(uv: Path) -> dict[str, str]:
    """Tests set up a clone under a scratch HOME; let it reuse this uv, Python and cache."""
    cache = subprocess.run([str(uv), "cache", "dir"], cwd=ROOT, capture_output=True).stdout
    path = os.pathsep.join([str(VENV_BIN), os.environ.get("PATH", os.defpath), str(uv.parent)])
    return {
        "DENO_TLS_CA_STORE": "mozilla,system",
        **os.environ,
        "PATH": path,
        "PYTHONDONTWRITEBYTECODE": "",  # or each of a thousand processes would compile ctxwatch
        "UV_CACHE_DIR": os.fsdecode(cache).strip(),
    }
