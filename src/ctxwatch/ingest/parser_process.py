"""Runs a `Parser` on other cores, so that a long history is parsed while it is being stored.

They are plain child processes, not a pool: a pool's workers outlive a parent that is killed, while
these end at their next write to the pipe.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import islice
from typing import IO, Any

from ctxwatch.formats.source import Batch
from ctxwatch.ingest.parser import Parser, Update

_GC_THRESHOLD = 100_000
_NICENESS = 10  # agents and the dashboard come first
_CHILDREN = 2  # more would only wait for the parent, whose half takes nearly as long as theirs


def groups_from_children(
    parser: Parser, unread: Mapping[str, bool], most_sources: int
) -> Iterator[list[Update]]:
    """As `Parser.groups`. It ends early if a child fails, and closing it ends the children."""
    command = [sys.executable, "-P", f"-Xutf8={sys.flags.utf8_mode}", "-m", __name__]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with suppress(OSError, pickle.UnpicklingError), ExitStack() as stack:
        children = []
        for _ in range(min(_CHILDREN, len(unread))):
            child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, env=env)
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        outputs = []
        for number, child in enumerate(children):
            assert child.stdin and child.stdout
            share = dict(islice(unread.items(), number, None, len(children)))
            with child.stdin:
                pickle.dump((parser, share, most_sources), child.stdin)
            outputs.append(child.stdout)
        yield from _in_turn(outputs)


def _in_turn(outputs: list[IO[bytes]]) -> Iterator[list[Update]]:
    """Not by which child is quicker, so that the same history always gives the same store."""
    while outputs:
        output = outputs.pop(0)
        with suppress(EOFError):
            yield [_with_events(update) for update in pickle.load(output)]
            outputs.append(output)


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
    if sys.platform != "win32":
        os.nice(_NICENESS)
    parser, unread, most_sources = pickle.load(sys.stdin.buffer)
    for group in parser.groups(unread, most_sources):
        sys.stdout.buffer.write(pickle.dumps([_with_plain_tuples(update) for update in group]))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
