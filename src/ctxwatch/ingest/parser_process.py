"""Runs a `Parser` on other cores, so that a long history is parsed while it is being stored.

They are plain child processes, not a pool: a pool's workers outlive a parent that is killed, while
these end at their next write to the pipe.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from ctxwatch.formats.source import Batch
from ctxwatch.ingest.parser import Parser, Update

_GC_THRESHOLD = 100_000
_NICENESS = 10  # agents and the dashboard come first
_CHILDREN = 2  # storing takes nearly as long as parsing, so a third would sit idle


def groups_from_children(
    parser: Parser, blocks: Sequence[Mapping[str, bool]]
) -> Iterator[list[Update]]:
    """The `Parser.groups` of each block, in order. The children take the blocks in turn.

    It ends early if a child fails, and closing it ends the children.
    """
    command = [sys.executable, "-P", f"-Xutf8={sys.flags.utf8_mode}", "-m", __name__]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with suppress(OSError, EOFError, pickle.UnpicklingError), ExitStack() as stack:
        children = []
        for _ in range(min(_CHILDREN, len(blocks))):
            child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, env=env)
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        outputs = []
        for number, child in enumerate(children):
            assert child.stdin and child.stdout
            with child.stdin:
                pickle.dump((parser, blocks[number::_CHILDREN]), child.stdin)
            outputs.append(child.stdout)
        for number in range(len(blocks)):
            while (group := pickle.load(outputs[number % _CHILDREN])) is not None:
                yield [_with_events(update) for update in group]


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
    parser, blocks = pickle.load(sys.stdin.buffer)
    for block in blocks:
        for group in parser.groups(block):
            _send([_with_plain_tuples(update) for update in group])
        _send(None)


def _send(group: list[tuple[Any, ...]] | None) -> None:
    """None ends a block."""
    sys.stdout.buffer.write(pickle.dumps(group))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
