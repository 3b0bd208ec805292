"""Runs a program with little memory and CPU time, so that it fails if it ignores a limit."""

import subprocess
import sys

import pytest

MEMORY_CAP = 500 << 20
CTXWATCH = "from ctxwatch.__main__ import main; main()"
SMALL_STACKS = "import threading; threading.stack_size(1 << 20)\n"  # each counts against the cap
capped_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to the cap")


def with_caps(program=CTXWATCH, memory=MEMORY_CAP):
    caps = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({memory},) * 2)\n"
    caps += "resource.setrlimit(resource.RLIMIT_CPU, (20, 20))\n"
    return sys.executable, "-c", caps + program


def capped(*arguments, program=CTXWATCH, memory=MEMORY_CAP, **options):
    command = [*with_caps(program, memory), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
