"""The `id` and `method` of a JSON-RPC message that cannot be parsed whole."""

import re

from ctxwatch.core.events import Json
from ctxwatch.formats.jsonl import parse

EDGE_BYTES = 2_048
# No possessive repeats: before Python 3.11.5, they keep what a failed last round has consumed.
_STRING = rb'"(?:[^"\\]|\\.)*"'
_PLAIN_MEMBER = rb"\s*%b\s*:\s*(?:%b|[-+.\w]+)\s*" % (_STRING, _STRING)
_OPENING = rb"\s*\{((?:%b,)*)" % _PLAIN_MEMBER
_CLOSING = rb"((?:,%b)+)\}\s*\Z" % _PLAIN_MEMBER


def envelope_of(start: bytes, end: bytes) -> Json:
    """The members before and after its parameters or result, given its two ends."""
    opening = re.match(_OPENING, start[:EDGE_BYTES])
    if opening is None:
        return {}
    closing = re.search(_CLOSING, end[-EDGE_BYTES:])
    members = opening[1] + (closing[1][1:] if closing else b"")
    records, _ = parse(b"{%b}" % members.rstrip(b","))
    return records[0] if records else {}
