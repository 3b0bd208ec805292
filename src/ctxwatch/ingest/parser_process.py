"""Runs a `Parser` on another core, so that a long history is parsed while it is being stored.

It is a plain child process, not a pool: a pool's workers outlive a parent that is killed, while
this one ends at its next write to the pipe.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ctxwatch.formats.source import Batch
from ctxwatch.ingest.parser import Parser, Update

_GC_THRESHOLD = 100_000


def groups_from_child(
    parser: Parser, unread: Mapping[str, bool], most_sources: int
) -> Iterator[list[Update]]:
    """As `Parser.groups`. It ends early if the child fails, and closing it ends the child."""
    command = [sys.executable, "-P", f"-Xutf8={sys.flags.utf8_mode}", "-m", __name__]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        suppress(OSError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, env=env) as child,
    ):
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                pickle.dump((parser, unread, most_sources), child.stdin)
            while True:
                yield [_with_events(update) for update in pickle.load(child.stdout)]
        finally:
            child.kill()


def _with_plain_tuples(update: Update) -> tuple[Any, ...]:
    """Pickling a named tuple takes several calls of Python code, and a history has millions."""
    path, (events, has_more), *rest = update
    return path, [(run_id, type(each), tuple(each)) for run_id, each in events], has_more, *rest


def _with_events(sent: tuple[Any, ...]) -> Update:
    path, rows, has_more, *rest = sent
    events = [(run_id, tuple.__new__(kind, fields)) for run_id, kind, fields in rows]
    return Update(path, Batch(events, has_more), *rest)


def _main() -> None:
    gc.set_threshold(_GC_THRESHOLD)
    parser, unread, most_sources = pickle.load(sys.stdin.buffer)
    for group in parser.groups(unread, most_sources):
        sys.stdout.buffer.write(pickle.dumps([_with_plain_tuples(update) for update in group]))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
