"""Unwraps the binary event stream in which Amazon Bedrock sends a model's events."""

import json
import struct
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

# A frame: its length, that of its headers, a checksum, the headers, the payload, another checksum.
_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4


def is_event_stream(data: bytes) -> bool:
    return data[:1] == b"\0"  # the top of a frame's length, with which no text starts


def payloads(data: bytes) -> Iterator[bytes]:
    """The JSON of each event, up to where the stream was cut short."""
    start = 0
    while start + _PRELUDE.size <= len(data):
        length, headers, _ = _PRELUDE.unpack_from(data, start)
        if length < _PRELUDE.size + _CHECKSUM_BYTES:
            return
        payload = data[start + _PRELUDE.size + headers : start + length - _CHECKSUM_BYTES]
        with suppress(ValueError, TypeError, RecursionError):  # half a frame
            event = json.loads(payload)
            # Converse's events are the payloads themselves. InvokeModel wraps the model's own.
            yield b64decode(event["bytes"]) if "bytes" in event else payload
        start += length
