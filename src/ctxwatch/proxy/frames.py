"""The wire format between a relay and its recorder process."""

import struct
from typing import IO, NamedTuple

# Frames to the recorder. It answers MAY_SHORTEN and IS_WAITING with the same kind and number.
FROM_CLIENT = b"c"
FROM_SERVER = b"s"
MAY_SHORTEN = b"?"  # a server's message, held back; the answer is its replacement, or empty
IS_WAITING = b"w"  # the answer is non-empty if the client has an open request
DROPPED = b"d"  # its number says how many messages
END = b"e"

# How long a relay waits for an answer. A locked store is found out far sooner.
ANSWER_WITHIN_MS = 10_000
_HEADER = struct.Struct("<cQQ")


class Frame(NamedTuple):
    kind: bytes
    number: int  # a time in nanoseconds, unless the kind says otherwise
    data: bytes


def header(kind: bytes, number: int, size: int) -> bytes:
    return _HEADER.pack(kind, number, size)


def read_frame(stream: IO[bytes]) -> Frame | None:
    """None once the other side has gone."""
    start = stream.read(_HEADER.size)
    if len(start) < _HEADER.size:
        return None
    kind, number, size = _HEADER.unpack(start)
    data = stream.read(size)
    return Frame(kind, number, data) if len(data) == size else None
