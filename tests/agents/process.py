"""A program that a test runs in the background and reads line by line."""

import queue
import re
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

# Only a failing test waits this long, so it allows for a very busy machine.
DEADLINE_SECONDS = 120


class Process:
    """Starts at once. Leaving its `with` block ends it, and all that it started."""

    def __init__(
        self, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.lines: list[str] = []  # stdout and stderr so far
        self._name = Path(command[0]).name
        self._unread: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._popen = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._popen.poll() is None:
            for child in psutil.Process(self._popen.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            self._popen.kill()
        self._popen.wait()
        self._reader.join(DEADLINE_SECONDS)
        # pytest shows this when the test fails.
        print(f"--- output of {self._name}", *self.lines, sep="\n")

    def expect(self, pattern: str) -> re.Match[str]:
        """Wait for a matching line that comes after the one matched last."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while (line := self._next_line(deadline)) is not None:
            if match := re.search(pattern, line):
                return match
        raise self._failure(f"printed no line that matches {pattern!r}")

    def send_signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def wait(self) -> int:
        """Wait for it to end, and return its exit status."""
        try:
            status = self._popen.wait(DEADLINE_SECONDS)
        except subprocess.TimeoutExpired:
            raise self._failure("did not end") from None
        self._reader.join(DEADLINE_SECONDS)
        return status

    def _next_line(self, deadline: float) -> str | None:
        try:
            return self._unread.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            return None

    def _read(self) -> None:
        with self._popen.stdout as output:
            for line in output:
                self.lines.append(line.rstrip("\n"))
                self._unread.put(self.lines[-1])
        self._unread.put(None)

    def _failure(self, problem: str) -> AssertionError:
        return AssertionError("\n".join([f"{self._name} {problem}. Its output:", *self.lines]))
