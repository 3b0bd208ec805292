"""Events as JSON objects, as an export and a share carry them. Reading checks types and ranges."""

import re
from typing import Any

import msgspec

from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, InnerCall, Item, Json, Request

_LATEST_TIME = 221_845_392_000_000  # the year 9000
_MOST_TOKENS = 1 << 40  # a stored figure may be the sum of many counts, each up to 2**31
_UNBOUNDED = ("digest", "duration_ms")
EVENTS: dict[str, Any] = {
    kind.__name__.lower(): kind
    for kind in (
        Item,
        Request,
        ev.Facts,
        ev.Compaction,
        ev.Removal,
        ev.Rewind,
        ev.Unmetered,
        ev.PlanUsage,
        ev.End,
    )
}


def as_line(kind: str, event: Event) -> Json:
    """Without the fields that have their default."""
    defaults = event._field_defaults
    line = {k: v for k, v in event._asdict().items() if k not in defaults or v != defaults[k]}
    for key in line.keys() & ("inner_calls", "extra_rounds"):
        line[key] = [each._asdict() for each in line[key]]
    return {"type": kind, **line}


def from_line(kind: Any, line: Json) -> Any:
    """An event, or another named tuple. ValueError names the field that is wrong."""
    for key, inner_kind in (("inner_calls", InnerCall), ("extra_rounds", ev.Round)):
        if key in line:
            inner = msgspec.convert(line[key], list[dict[str, Any]])
            line[key] = [tuple(_build(inner_kind, each)) for each in inner]
    value = _build(kind, line)
    if type(value) is Item and value.kind not in ev.COMPONENTS:
        return value._replace(kind=ev.UNATTRIBUTED)
    return value


def _build(kind: Any, line: Json) -> Any:
    """Fields that it does not know are from a later release of the same version."""
    given = {**kind._field_defaults, **line}
    for name in kind._fields:
        if name not in given:
            raise ValueError(f"`{name}` is missing")
        value = given[name]
        is_time = name == "at" or name.endswith("_at")
        most = _LATEST_TIME if is_time or name in _UNBOUNDED else _MOST_TOKENS
        least = -most if kind is ev.Removal and not is_time else 1 if name == "limit" else 0
        if type(value) is int and not least <= value <= most:
            raise ValueError(f"`{name}` is out of range")
    try:
        return msgspec.convert([given[name] for name in kind._fields], kind)
    except msgspec.ValidationError as error:  # which names a field by its number
        problem = re.sub(r"\$\[(\d+)\]", lambda place: kind._fields[int(place[1])], str(error))
        raise ValueError(problem) from None
