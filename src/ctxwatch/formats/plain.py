"""Turns a program's own objects into JSON values."""

import dataclasses
import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

_MAX_DEPTH = 50


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """A copy that JSON can hold, also of the providers' own message objects."""
    if isinstance(value, Enum):
        value = value.value
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if id(value) in within or len(within) > _MAX_DEPTH:
        return "[nested too deeply]"
    within = (*within, id(value))
    if isinstance(value, Mapping):
        return {str(key): plain(each, within) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, within) for each in value]
    if not isinstance(value, type):
        if callable(dump := getattr(value, "model_dump", None)):
            return plain(dump(exclude_none=True), within)
        if dataclasses.is_dataclass(value):
            return plain(
                {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, within
            )
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
