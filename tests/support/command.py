"""Runs the `ctxwatch` command: in this process for speed, or in its own."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from ctxwatch.cli.app import run

COMMAND = [sys.executable, "-m", "ctxwatch"]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def ctxwatch(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    return Outcome(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def report(*arguments):
    outcome = ctxwatch(*arguments, "--json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def gauge(run):
    return report("show", run)["gauge"]


def contexts(run):
    return [request["context_tokens"] for request in report("show", run)["requests"]]


def failure(*arguments, code=1):
    """The one line with which a command fails."""
    outcome = ctxwatch(*arguments)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (code, "", 1), outcome
    return outcome.err


def in_own_process(*arguments, **variables):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)


def eventually(probe, deadline_s=120):
    """The first true value of `probe()`."""
    end = time.monotonic() + deadline_s
    while not (value := probe()):
        assert time.monotonic() < end, "the condition never came true"
        time.sleep(0.02)
    return value
