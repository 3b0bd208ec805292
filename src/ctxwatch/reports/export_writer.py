"""Writes the lines of an export."""

import json
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json


def write_lines(lines: Iterable[Json], file: TextIO) -> None:
    for line in lines:  # as ASCII, which no terminal and no code page can change
        file.write(json.dumps(line, separators=(",", ":")).replace("\x7f", "\\u007f") + "\n")


def write_file(lines: Iterable[Json], path: str) -> None:
    """For the owner alone, and in one step, so that a failure leaves an earlier export whole."""
    target = os.path.realpath(os.path.expanduser(path))
    if os.path.exists(target) and not os.path.isfile(target):
        raise CtxwatchError(f"cannot write {path}: not a regular file")
    if not os.path.isdir(os.path.dirname(target)):
        raise CtxwatchError(f"cannot write {path}: its folder does not exist")
    descriptor, temporary = tempfile.mkstemp(".tmp", dir=os.path.dirname(target))
    try:
        with open(descriptor, "w", encoding="utf-8", newline="\n") as file:
            write_lines(lines, file)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
