"""Typed accessors for untrusted JSON. A value of the wrong type reads as empty."""

import json
import re
from typing import Any

from ctxwatch.core.dates import EPOCH, MILLISECOND, UTC, datetime
from ctxwatch.core.events import Json

MAX_COUNT = 1 << 31
_MAX_NAME_CHARS = 4_096
_YEAR_9000_MS = 221_845_392_000_000

compact_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":")
).encode


def mapping(value: Any) -> Json:
    return value if type(value) is dict else {}


def sequence(value: Any) -> list[Any]:
    return value if type(value) is list else []


def mappings(value: Any) -> list[Json]:
    if type(value) is not list or not value:
        return []
    if len(value) == 1 and type(value[0]) is dict:  # nearly always
        return value
    return [each for each in value if type(each) is dict]


def string(value: Any) -> str:
    return value if type(value) is str else ""


def keyword(value: Any) -> str:
    """One of a fixed set of words, such as a type or a role, in lower case."""
    return value.lower() if type(value) is str else ""


def name(value: Any) -> str:
    """An id, path or name: never long, and free of NUL, which paths and databases refuse."""
    return value[:_MAX_NAME_CHARS].replace("\0", "") if type(value) is str else ""


def names(value: Any) -> tuple[str, ...]:
    return tuple(name(each) for each in sequence(value) if type(each) is str)


def count(value: Any) -> int:
    """A token count; absent is 0. Anything else would falsify a figure, so it is an error."""
    if type(value) is int and 0 <= value < MAX_COUNT:
        return value
    if value is None:
        return 0
    if type(value) is float and value.is_integer():
        return count(int(value))
    raise ValueError("a token count is not a whole number in range")


def timestamp(value: Any) -> int:
    """Milliseconds since the epoch from ISO 8601, or 0."""
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return 0
    at = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MILLISECOND
    return at if 0 < at < _YEAR_9000_MS else 0


def epoch_time(value: Any) -> int:
    """Milliseconds since the epoch from seconds since it, or 0."""
    is_time = type(value) in (int, float) and 0 < value < _YEAR_9000_MS // 1000
    return int(value * 1000) if is_time else 0


def amount(value: Any) -> float | None:
    """A number from 0 up that is no token count, such as a percentage."""
    return float(value) if type(value) in (int, float) and 0 <= value < MAX_COUNT else None


def version_numbers(version: str | None) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d{1,9}", version or "")[:3])
