"""Limits the number of values in JSON, since tiny ones take 30 times their size once parsed."""

import json
from typing import Any

MAX_VALUES = 1_000_000
TOO_MANY_VALUES = f"over the limit of {MAX_VALUES:,} JSON values"

_BLOCK_BYTES = 1 << 18
_UNCOUNTED = bytes(set(range(256)) - set(b'",[{'))


class ValueCounter:
    """Counts the commas and opening brackets outside strings: one comes before each value."""

    def __init__(self) -> None:
        self._values = self._quotes = 0
        self._open_escape = b""

    def is_past_limit_with(self, data: bytes | bytearray) -> bool:
        """Takes the next piece of the JSON, which may be cut anywhere."""
        for start in range(0, len(data), _BLOCK_BYTES):
            block = self._open_escape + data[start : start + _BLOCK_BYTES]
            if b"\\" in block:
                block = block.replace(b"\\\\", b"")
                self._open_escape = b"\\" if block.endswith(b"\\") else b""
                block = block.replace(b'\\"', b"")
            pieces = block.translate(None, _UNCOUNTED).split(b'"')
            self._values += sum(map(len, pieces[self._quotes % 2 :: 2]))
            self._quotes += len(pieces) - 1
            # A key and value have at most four quotes. More means strings with no commas between.
            if max(self._values, self._quotes // 4) > MAX_VALUES:
                return True
        return False


def has_too_many_values(data: bytes | bytearray) -> bool:
    return len(data) > MAX_VALUES and ValueCounter().is_past_limit_with(data)


def loads(text: str) -> Any:
    """`json.loads` for JSON within a string, which the check of its line did not count."""
    if len(text) > MAX_VALUES and has_too_many_values(text.encode(errors="replace")):
        raise ValueError(TOO_MANY_VALUES)
    return json.loads(text)
