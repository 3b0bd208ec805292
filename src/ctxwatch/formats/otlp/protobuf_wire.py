"""OTLP as protobuf. It is slow to import, so it is loaded at the first such request."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.formats.otlp.protobuf_limit import check_messages
from ctxwatch.formats.otlp.span import (
    ERROR_STATUS,
    Span,
    SpanEvent,
    check_count,
    log_record,
    microseconds,
    placed,
)


def spans_in(body: bytes, are_logs: bool) -> Iterator[Span]:
    kind = ExportLogsServiceRequest if are_logs else ExportTraceServiceRequest
    check_messages(body, kind.DESCRIPTOR)
    try:
        if are_logs:
            return _logs(ExportLogsServiceRequest.FromString(body))
        return _spans(ExportTraceServiceRequest.FromString(body))
    except DecodeError as error:
        raise CtxwatchError(f"the body is not OTLP in protobuf: {error}") from None


def success(warning: str) -> bytes:
    """The answers for traces, logs and metrics have the same layout."""
    partial = ExportTracePartialSuccess(error_message=warning) if warning else None
    return bytes(ExportTraceServiceResponse(partial_success=partial).SerializeToString())


def failure(code: int, message: str) -> bytes:
    """A `google.rpc.Status`. That needs another package, and this message has the same layout."""
    status = ExportTracePartialSuccess(rejected_spans=code, error_message=message)
    return bytes(status.SerializeToString())


def _spans(request: ExportTraceServiceRequest) -> Iterator[Span]:
    check_count(sum(len(each.spans) for one in request.resource_spans for each in one.scope_spans))
    for source in request.resource_spans:
        resource = _attributes(source.resource.attributes)
        for scope in source.scope_spans:
            library = scope.scope.name
            for span in scope.spans:
                ids = (span.trace_id, span.span_id, span.parent_span_id)
                own, trace, parent, start, end = placed(
                    *ids, span.start_time_unix_nano, span.end_time_unix_nano
                )
                events = [
                    SpanEvent(
                        each.name, microseconds(each.time_unix_nano), _attributes(each.attributes)
                    )
                    for each in span.events
                ]
                about = (_attributes(span.attributes), resource, library, events)
                dropped, failed = span.dropped_attributes_count, span.status.code == ERROR_STATUS
                yield Span(own, trace, parent, span.name, start, end, *about, dropped, failed)


def _logs(request: ExportLogsServiceRequest) -> Iterator[Span]:
    check_count(sum(len(x.log_records) for one in request.resource_logs for x in one.scope_logs))
    for source in request.resource_logs:
        resource = _attributes(source.resource.attributes)
        for scope in source.scope_logs:
            for record in scope.log_records:
                at = record.time_unix_nano or record.observed_time_unix_nano
                about = (_attributes(record.attributes), resource, scope.scope.name)
                yield log_record(record.trace_id, record.span_id, record.event_name, at, *about)


def _attributes(pairs: Iterable[KeyValue]) -> Json:
    return {pair.key: pair.value.string_value or _plain(pair.value) for pair in pairs}


def _plain(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_plain(each) for each in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return None if kind in (None, "bytes_value") else getattr(value, str(kind))
