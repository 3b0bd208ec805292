"""What rules and the engine share.

Text is searched as UTF-8 bytes, because the re2 wrapper would encode a str anew on every call.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

REDACTED = "[REDACTED]"
MASK = REDACTED.encode()

# re2 ships no type information.
Match = Any
Pattern = Any


class Span(NamedTuple):
    start: int
    end: int
    replacement: bytes = MASK


class Rule(NamedTuple):
    """A pattern, and a function that picks the secrets from its matches in a text."""

    pattern: str
    find_secrets: Callable[[bytes, Iterator[Match]], Iterator[Span]]


def bytewise_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return options


@cache
def compiled(pattern: str) -> Pattern:
    """Compile a built-in pattern on first use."""
    return re2.compile(pattern.encode(), bytewise_options())


@cache
def _whole_match_test(pattern: str) -> Any:
    # A set of one answers several times faster than a pattern, which builds a match object.
    test = re2.Set.FullMatchSet(bytewise_options())
    test.Add(pattern.encode())
    test.Compile()
    return test


def matches(pattern: str, value: bytes) -> bool:
    """Whether the whole value matches."""
    return _whole_match_test(pattern).Match(value) is not None


def end_of(pattern: str, data: bytes, start: int) -> int:
    """Where a match that begins at `start` ends; `start` if there is none."""
    match = compiled(pattern).match(data, start)
    return int(match.end()) if match else start
