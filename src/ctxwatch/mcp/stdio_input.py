"""The lines of standard input, within the limits. The SDK's own reader has none."""

import os
from typing import BinaryIO

from mcp import types

from ctxwatch.formats.mcp.traffic import EDGE_BYTES, envelope_of
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values
from ctxwatch.mcp.tool import MAX_REQUEST_BYTES

_BLOCK_BYTES = 1 << 20


def take_stdin() -> BinaryIO:
    """For this reader alone: a child process would otherwise inherit the client's messages."""
    stream = open(os.dup(0), "rb")  # noqa: SIM115 (read until the process ends)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return stream


def next_line(stream: BinaryIO) -> str | types.JSONRPCError:
    """A line, or the answer that refuses it. Empty once the input has closed."""
    line = bytearray()
    while len(line) <= MAX_REQUEST_BYTES and not line.endswith(b"\n"):
        if not (block := stream.readline(_BLOCK_BYTES)):
            break
        line += block
    if len(line) - line.endswith(b"\n") > MAX_REQUEST_BYTES:
        start, end = bytes(line[:EDGE_BYTES]), bytes(line[-EDGE_BYTES:])
        del line
        while not end.endswith(b"\n") and (block := stream.readline(_BLOCK_BYTES)):
            end = end[-EDGE_BYTES:] + block
        return _refusal(start, end, f"longer than the limit of {MAX_REQUEST_BYTES:,} bytes")
    if has_too_many_values(line):
        return _refusal(bytes(line[:EDGE_BYTES]), bytes(line[-EDGE_BYTES:]), TOO_MANY_VALUES)
    return line.decode(errors="replace")


def _refusal(start: bytes, end: bytes, cause: str) -> types.JSONRPCError:
    """With the request's id if that can be told, or its client would wait for ever."""
    envelope = envelope_of(start, end)
    has_id = "method" in envelope and type(envelope.get("id")) in (int, str)
    error = types.ErrorData(code=types.INVALID_REQUEST, message=f"the message is {cause}")
    return types.JSONRPCError(jsonrpc="2.0", id=envelope["id"] if has_id else None, error=error)
