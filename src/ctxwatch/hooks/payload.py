"""The JSON that a client writes to a hook or to the status line."""

import sys

from ctxwatch.clients.lines import parse
from ctxwatch.errors import CtxwatchError
from ctxwatch.events import Json


def read_payload() -> Json:
    """Always as UTF-8, whatever the locale."""
    records, problem = parse(sys.stdin.buffer.read())
    if not records:
        raise CtxwatchError(f"the input is {problem or 'empty'}")
    return records[0]
