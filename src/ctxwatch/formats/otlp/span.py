"""A span or a log record, the same from either encoding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, blake2b
from ctxwatch.formats.values import count, name

MAX_SPANS = 50_000  # in one request
ERROR_STATUS = 2
_LATEST_NS = 1 << 63


class TooLargeError(CtxwatchError):
    """A request is past a stated limit."""


class SpanEvent(NamedTuple):
    name: str
    at: int
    attributes: Json


class Span(NamedTuple):
    """Times are microseconds since the epoch. A log record is an instant within its parent."""

    id: str  # with its trace's, so that it is unique
    trace: str
    parent: str
    name: str
    start: int
    end: int
    attributes: Json
    resource: Json
    scope: str  # the library that made it
    events: Sequence[SpanEvent] = ()
    dropped: int = 0  # attributes that the sender's limit left out
    failed: bool = False
    is_log: bool = False

    def text(self, *keys: str) -> str:
        """The first of these attributes that holds a name."""
        for key in keys:
            if value := self.attributes.get(key):
                return str(value) if type(value) is int else name(value)
        return ""

    def count(self, *keys: str) -> int:
        """The first of these attributes that holds a count above zero, or 0."""
        for key in keys:
            if (value := self.attributes.get(key)) and (number := count_in(value)):
                return number
        return 0


def count_in(value: Any) -> int:
    """Some senders write counts as strings. What is no count reads as none."""
    try:
        return count(int(value) if type(value) is str else value)
    except ValueError:
        return 0


def microseconds(nanoseconds: int) -> int:
    if not 0 <= nanoseconds < _LATEST_NS:
        raise CtxwatchError(f"{nanoseconds} is not a time in nanoseconds since 1970")
    return nanoseconds // 1000


def placed(trace: bytes, span: bytes, parent: bytes, start: int, end: int) -> tuple[Any, ...]:
    """A span's id, trace, parent, start and end. The times are given in nanoseconds."""
    if len(trace) != 16 or len(span) != 8 or len(parent) not in (0, 8):
        raise CtxwatchError("a trace's id has 16 bytes and a span's has 8: this span's do not")
    prefix, start = trace.hex(), start or end
    above = prefix + parent.hex() if any(parent) else ""
    return prefix + span.hex(), prefix, above, microseconds(start), microseconds(max(start, end))


def log_record(
    trace: bytes, span: bytes, event: str, at: int, attributes: Json, resource: Json, scope: str
) -> Span:
    """A record has no id, so what it says stands in for one."""
    own = blake2b(msgspec.json.encode([at, event, attributes], order="sorted"), digest_size=12)
    prefix = trace.hex() if any(trace) else ""
    parent = prefix + span.hex() if prefix and any(span) else ""
    title, moment = name(attributes.get("event.name")) or event, microseconds(at)
    about = (attributes, resource, scope)
    return Span(own.hexdigest(), prefix, parent, title, moment, moment, *about, is_log=True)


def check_count(spans: int) -> None:
    if spans > MAX_SPANS:
        raise TooLargeError(f"the request has over the limit of {MAX_SPANS:,} spans or records")
