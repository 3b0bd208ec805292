"""Server-sent events as bytes. Decoding them as text could change a message."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LINE_END = re.compile(rb"\r\n|\n|\r")


class ServerEvent(NamedTuple):
    type: bytes
    data: bytes


class EventStream:
    """One stream, through all its reconnections."""

    def __init__(self) -> None:
        self.last_id = b""
        self.retry_s = 1.0
        self.restart()

    def restart(self) -> None:
        """Forget an event that was cut off."""
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._type, self._id = b"", self.last_id
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[ServerEvent]:
        """Each event that this chunk completes."""
        *lines, rest = _LINE_END.split(chunk.removeprefix(b"\n") if self._after_return else chunk)
        self._after_return = chunk.endswith(b"\r") if chunk else self._after_return
        for end in lines:
            line, self._line = b"".join([*self._line, end]), []
            if line:
                self._read_field(line)
                continue
            data, kind = b"\n".join(self._data), self._type
            self._data, self._type, self.last_id = [], b"", self._id
            if data.strip():
                yield ServerEvent(kind or b"message", data)
        self._line.append(rest)

    def _read_field(self, line: bytes) -> None:
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._data.append(value)
        elif field == b"event":
            self._type = value
        elif field == b"id" and b"\0" not in value:
            self._id = value
        elif field == b"retry" and value.isdigit():
            self.retry_s = int(value[:9]) / 1000
