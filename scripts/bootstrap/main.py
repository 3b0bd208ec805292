"""What scripts/run and scripts/test do, on every platform.

This folder runs before anything is installed: keep it to the standard library of Python 3.9.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys

from checks import run_checks
from common import EXE, VENV_BIN, WINDOWS, SetupError, say
from install import install_agent_clients, install_database_servers, install_project, project_stamp


def run(arguments: list[str]) -> int:
    ctxwatch = VENV_BIN / f"ctxwatch{EXE}"
    # The Python is a link, which breaks when the one that it was made from is removed.
    is_whole = ctxwatch.exists() and (VENV_BIN / f"python{EXE}").exists()
    if not (is_whole and project_stamp().is_current()):
        from get_uv import find_or_install_uv  # slow to import, and seldom needed

        install_project(find_or_install_uv(), dev=False)
    command = [str(ctxwatch), *arguments]
    if not WINDOWS:
        os.execv(ctxwatch, command)
    # Windows has no true exec. Its console sends Ctrl+C to the child too, which decides.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.run(command).returncode


def test(arguments: list[str]) -> int:
    from frameworks import install_frameworks
    from get_uv import find_or_install_uv

    uv = find_or_install_uv()
    install_project(uv, dev=True)
    install_agent_clients()
    install_database_servers()
    if "--frameworks" in arguments:
        arguments.remove("--frameworks")
        install_frameworks(uv)
        os.environ["TEST_FRAMEWORKS"] = "1"  # without which tests/frameworks skips
    return run_checks(uv, arguments)


def main(action: str, *arguments: str) -> int:
    try:
        return {"run": run, "test": test}[action](list(arguments))
    except (SetupError, OSError) as error:
        say(f"set-up failed: {error}")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
