"""Counts the messages within a protobuf body without parsing it.

An empty message takes two bytes on the wire and up to a hundred times that when parsed.
"""

from functools import cache
from typing import Any

from ctxwatch.formats.otlp.span import TooLargeError

MAX_MESSAGES = 1_000_000  # a span is one, and each of its attributes two
_VARINT, _WITH_LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def check_messages(body: bytes, descriptor: Any) -> None:
    """`descriptor` is that of the body's type. A malformed body is left to the parser."""
    if len(body) <= 2 * MAX_MESSAGES:
        return
    at, found, end, inner = 0, 0, len(body), _inner_types(descriptor)
    around: list[tuple[int, dict[int, Any]]] = []  # those of the messages that hold this one
    while at < len(body):
        while at >= end:
            end, inner = around.pop()
        tag, at = _varint(body, at)
        if tag & 7 == _WITH_LENGTH:
            length, at = _varint(body, at)
            if (kind := inner.get(tag >> 3)) is None:
                at += length
            elif (found := found + 1) > MAX_MESSAGES:
                raise TooLargeError(
                    f"the request has over the limit of {MAX_MESSAGES:,} protobuf messages"
                )
            else:
                around.append((end, inner))
                end, inner = at + length, _inner_types(kind)
        elif tag & 7 == _VARINT:
            at = _varint(body, at)[1]
        else:
            at += _FIXED_BYTES.get(tag & 7, 0)


@cache
def _inner_types(descriptor: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in descriptor.fields}


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """Its value and its end. One that is cut short or too long ends the body."""
    if at < len(body) and body[at] < 0x80:
        return body[at], at + 1
    value = 0
    for place, byte in enumerate(body[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    return 0, len(body)
