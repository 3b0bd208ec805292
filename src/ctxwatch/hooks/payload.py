"""The JSON that a client writes to a hook or to the status line."""

import sys

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.formats.jsonl import MAX_LINE_BYTES, TOO_LONG, parse, shortened


def read_payload() -> Json:
    """Always as UTF-8, whatever the locale."""
    data = sys.stdin.buffer.read(MAX_LINE_BYTES + 1)
    if len(data) > MAX_LINE_BYTES:
        while sys.stdin.buffer.read(1 << 20):  # or the client's write would fail
            pass
        raise CtxwatchError(f"the input is {TOO_LONG}")
    records, problem = parse(shortened(data))
    if not records:
        raise CtxwatchError(f"the input is {problem or 'empty'}")
    return records[0]
