"""The bodies of OTLP over HTTP: requests in either encoding, and the answers to them."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.formats.otlp import json_wire
from ctxwatch.formats.otlp.span import Span, TooLargeError

JSON, PROTOBUF = "application/json", "application/x-protobuf"
MAX_BODY_BYTES = 64 << 20  # both as sent and unpacked
TOO_LARGE = f"the body is larger than the limit of {MAX_BODY_BYTES >> 20} MB"
# The codes of `google.rpc.Status`, by HTTP status.
_RPC_CODES = {401: 16, 403: 7, 404: 5, 405: 12, 413: 8, 503: 14}
_INVALID_ARGUMENT = 3


def gunzipped(body: bytes) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise CtxwatchError(f"the body is not gzip, as its header says: {error}") from None
    if len(unpacked) > MAX_BODY_BYTES:
        raise TooLargeError(TOO_LARGE)
    return unpacked


def spans_in(body: bytes, media_type: str, are_logs: bool) -> Iterator[Span]:
    """A fault in the body may be raised only as the spans are read."""
    if media_type == JSON:
        return json_wire.spans_in(body, are_logs)
    from ctxwatch.formats.otlp import protobuf_wire

    return protobuf_wire.spans_in(body, are_logs)


def success(media_type: str, warning: str = "") -> bytes:
    if media_type == JSON:
        return json.dumps({"partialSuccess": {"errorMessage": warning}} if warning else {}).encode()
    from ctxwatch.formats.otlp import protobuf_wire

    return protobuf_wire.success(warning)


def failure(media_type: str, status: int, message: str) -> bytes:
    code = _RPC_CODES.get(status, _INVALID_ARGUMENT)
    if media_type == JSON:
        return json.dumps({"code": code, "message": message}).encode()
    from ctxwatch.formats.otlp import protobuf_wire

    return protobuf_wire.failure(code, message.encode(errors="replace").decode())
