"""OTLP as JSON. Protobuf's own JSON parser would read its hexadecimal ids as Base64."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.formats.model_api.requests import decode, encode
from ctxwatch.formats.otlp.span import (
    ERROR_STATUS,
    Span,
    SpanEvent,
    TooLargeError,
    check_count,
    log_record,
    microseconds,
    placed,
)
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values


class _Message(Struct, rename="camel", gc=False):
    """Any field may be null, which stands for its default."""


class _Value(_Message):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None


class _Pair(_Message):
    key: str = ""
    value: _Value | None = None


class _Array(_Message):
    values: list[_Value] | None = None


class _Pairs(_Message):
    values: list[_Pair] | None = None


class _Named(_Message):
    """A resource, a scope or a span's event."""

    name: str | None = None
    attributes: list[_Pair] | None = None
    time_unix_nano: int | None = None


class _Status(_Message):
    code: int | str | None = None


class _Entry(_Named):
    """A span or a log record."""

    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    observed_time_unix_nano: int | None = None
    event_name: str | None = None
    dropped_attributes_count: int | None = None
    events: list[_Named] | None = None
    status: _Status | None = None


class _Scope(_Message):
    scope: _Named | None = None
    spans: list[Raw] | None = None
    log_records: list[Raw] | None = None


class _Resource(_Message):
    resource: _Named | None = None
    scope_spans: list[_Scope] | None = None
    scope_logs: list[_Scope] | None = None


class _Request(_Message):
    resource_spans: list[_Resource] | None = None
    resource_logs: list[_Resource] | None = None


# Not strict, since 64-bit numbers may come as strings.
_decode_request = msgspec.json.Decoder(_Request, strict=False).decode
_decode_entry = msgspec.json.Decoder(_Entry, strict=False).decode


def spans_in(body: bytes, are_logs: bool) -> Iterator[Span]:
    if has_too_many_values(body):
        raise TooLargeError(f"the request is {TOO_MANY_VALUES}")
    try:
        yield from _spans(_decoded(_decode_request, body), are_logs)
    except (ValueError, RecursionError) as error:
        raise CtxwatchError(f"the body is not OTLP in JSON: {error}") from None


def _decoded(decode_as: Any, data: bytes | Raw) -> Any:
    try:
        return decode_as(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:  # JavaScript cuts a long value within a surrogate pair
        return decode_as(encode(decode(data)))


def _spans(request: _Request, are_logs: bool) -> Iterator[Span]:
    own, other = request.resource_spans, request.resource_logs
    if are_logs:
        own, other = other, own
    if other and not own:
        raise ValueError("spans go to /v1/traces, and log records to /v1/logs")
    total = 0
    for source in own or ():
        resource = _attributes(source.resource.attributes if source.resource else None)
        for scope in (source.scope_logs if are_logs else source.scope_spans) or ():
            entries = (scope.log_records if are_logs else scope.spans) or ()
            check_count(total := total + len(entries))
            library = (scope.scope.name if scope.scope else None) or ""
            for entry in entries:
                read = _log if are_logs else _span
                yield read(_decoded(_decode_entry, entry), resource, library)


def _span(span: _Entry, resource: Json, scope: str) -> Span:
    own, trace, parent, start, end = placed(
        *(_id(span.trace_id), _id(span.span_id), _id(span.parent_span_id)),
        *(span.start_time_unix_nano or 0, span.end_time_unix_nano or 0),
    )
    events = [
        SpanEvent(
            each.name or "", microseconds(each.time_unix_nano or 0), _attributes(each.attributes)
        )
        for each in span.events or ()
    ]
    failed = span.status is not None and span.status.code in (ERROR_STATUS, "STATUS_CODE_ERROR")
    about = (_attributes(span.attributes), resource, scope, events)
    dropped = span.dropped_attributes_count or 0
    return Span(own, trace, parent, span.name or "", start, end, *about, dropped, failed)


def _log(record: _Entry, resource: Json, scope: str) -> Span:
    at = record.time_unix_nano or record.observed_time_unix_nano or 0
    ids, attributes = (_id(record.trace_id), _id(record.span_id)), _attributes(record.attributes)
    return log_record(*ids, record.event_name or "", at, attributes, resource, scope)


def _id(text: str | None) -> bytes:
    try:
        return bytes.fromhex(text or "")
    except ValueError:
        raise ValueError("the id of a trace or a span must be hexadecimal") from None


def _attributes(pairs: list[_Pair] | None) -> Json:
    return {pair.key: _plain(pair.value) for pair in pairs or () if pair.value}


def _plain(value: _Value) -> Any:
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return value.int_value
    if value.array_value:
        return [_plain(each) for each in value.array_value.values or ()]
    if value.kvlist_value:
        return _attributes(value.kvlist_value.values)
    return value.bool_value if value.double_value is None else value.double_value
