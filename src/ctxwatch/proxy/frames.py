"""What a relay and its recorder say to each other."""

import struct
from typing import IO, NamedTuple

# To the recorder. It answers the two questions with a frame of the same kind and number.
FROM_CLIENT = b"c"
FROM_SERVER = b"s"
MAY_SHORTEN = b"?"  # from the server, and held back; the answer is its stand-in, or empty
IS_WAITING = b"w"  # the answer is empty unless a request of the client has no answer yet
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
