"""Writing to the terminal. Reports go to stdout; progress and remarks go to stderr."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import one_line
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.workspace import Workspace

if TYPE_CHECKING:
    from rich.console import Console

_PIPE_COLUMNS = 120
_QUIET_S = 0.4  # work that ends sooner needs no progress bar


def print_json(report: Any) -> None:
    """In ASCII, so that neither an escape sequence nor the locale can touch it."""
    json.dump(report, sys.stdout, indent=2)
    print()


def print_report(report: Any, as_json: bool, *lines: str) -> None:
    """As JSON, or else as these lines."""
    if as_json:
        print_json(report)
    else:
        print(*lines, sep="\n")


def console(*, stderr: bool = False, pipe_columns: int = _PIPE_COLUMNS) -> "Console":
    """One that reads no markup, as most of what it prints comes from transcripts."""
    import os

    from rich.console import Console

    is_piped = not (sys.stderr if stderr else sys.stdout).isatty() and "COLUMNS" not in os.environ
    width = pipe_columns if is_piped else None

    class Quitting(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # where rich would exit with 1

    return Quitting(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def remark(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def is_at_terminal() -> bool:
    """Whether a person can see a question and answer it."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def confirm(question: str) -> None:
    """Raises unless the answer is yes."""
    print(f"{one_line(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
        raise CtxwatchError("nothing was changed")


def catch_up(workspace: Workspace) -> int:
    """Read the numbers of all transcripts. Returns how many transcripts there are."""
    with progress_bar() as on_progress:
        return len(workspace.catch_up(on_progress=on_progress))


@contextmanager
def progress_bar() -> Iterator[Callable[[Backlog], None]]:
    started = time.monotonic()
    bar = None

    def advance(backlog: Backlog) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - started < _QUIET_S or not sys.stderr.isatty():
                return
            from rich.progress import Progress

            bar = Progress(console=console(stderr=True), transient=True)
            bar.add_task("")
            bar.start()
        done, total = backlog.done_bytes, backlog.done_bytes + backlog.left_bytes
        bar.update(bar.task_ids[0], description=backlog.stage or "", completed=done, total=total)

    try:
        yield advance
    finally:
        if bar:
            bar.stop()
