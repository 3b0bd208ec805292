"""OTLP and the plain way in, over HTTP to a real server."""

import gzip
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from ctxwatch.formats.otlp.wire import JSON, MAX_BODY_BYTES, PROTOBUF
from tests.server.served import serving
from tests.support.command import contexts, report
from tests.support.spans import MODEL, Traced, as_json, as_protobuf, sample

pytestmark = pytest.mark.sqlite_only("tests/ingest has the store's part on both engines")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("otlp"), "serve") as started:
        yield started


def post(server, body, media_type=JSON, path="/v1/traces", **headers):
    headers = server.bearer | {"Content-Type": media_type} | headers
    return server.ask(path, headers, "POST", content=body)


def used(server, label):
    found = [each for each in server.get("/api/v1/runs") if each["run"]["label"] == label]
    return [(each["gauge"]["used"], each["run"]["request_count"]) for each in found]


def test_the_real_exporter_works_with_the_variables_that_the_server_prints(server, monkeypatch):
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS"):
        value = server.process.expect(rf'{name}="?([^"]+)')[1]
        monkeypatch.setenv(name, value.replace("$(ctxwatch token)", server.token))
    exporter = OTLPSpanExporter(f"{server.origin}/v1/traces", compression=Compression.Gzip)
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={server.origin}" in "\n".join(server.process.lines)
    provider = TracerProvider(resource=Resource({"service.name": "real"}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    span = provider.get_tracer("test").start_as_current_span

    def operation(name, **attributes):
        named = {f"gen_ai.{key.replace('__', '.')}": value for key, value in attributes.items()}
        return span(name, attributes={"gen_ai.operation.name": name, **named})

    def chat(tokens):
        with operation("chat", request__model=MODEL, usage__input_tokens=tokens):
            pass

    with operation("invoke_agent", agent__name="lead", usage__input_tokens=150_000):
        chat(70_000)
        with operation("execute_tool"), operation("invoke_agent", agent__name="helper"):
            chat(400)
        chat(80_000)
    provider.shutdown()
    assert used(server, "lead") + used(server, "helper") == [(80_000, 2), (400, 1)]
    assert used(server, "real") == []


def test_json_that_is_chunked_or_gzipped(server):
    agent = Traced("order-7", service="chunks")
    body = as_json([agent.chat(1000)])
    answer = post(server, iter([body[:50], body[50:]]), f"{JSON}; charset=utf-8")
    assert (answer.status_code, answer.json()) == (200, {})
    assert "content-length" not in answer.request.headers
    post(server, gzip.compress(as_json([agent.chat(2000)])), **{"Content-Encoding": "gzip"})
    assert used(server, "chunks") == [(2000, 2)]


def test_logs_in_protobuf(server):
    assert post(server, as_protobuf(sample("codex")), PROTOBUF, "/v1/logs").status_code == 200
    [entry] = server.get("/api/v1/runs?client=codex")
    assert entry["gauge"]["used"] == 25_000


def test_the_sender_is_told_of_lost_counts(server):
    answer = post(server, as_protobuf(sample("long-openinference")), PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(answer.content).partial_success
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in partial.error_message
    assert (answer.headers["content-type"], partial.rejected_spans) == (PROTOBUF, 0)


def test_odd_values_are_taken(server):
    agent = Traced("odd\0", service="odd")
    halves = {"gen_ai.input.messages": '[{"role":"user","parts":[{"type":"text","content":"\ud83d'}
    agent.chat("1000", attributes=halves)
    agent.chat(-5, attributes={"gen_ai.output.messages": '[7, {"parts": 1, "role": []}]'})
    looped = agent.span({})
    looped["parentSpanId"] = looped["spanId"]
    agent.chat(
        2000.0, attributes={"gen_ai.input.messages": "[" * 5000}, parentSpanId=looped["spanId"]
    )
    assert post(server, as_json(agent.spans)).status_code == 200
    assert used(server, "odd") == [(2000, 2)]


def span_with(**fields):
    agent = Traced(service="refused")
    return as_json([agent.chat(1000), agent.chat(2000, **fields)])


GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("body", "media_type", "headers", "status", "cause"),
    [
        (b"{", JSON, {}, 400, "not OTLP in JSON"),
        (b'{"resourceSpans": 7}', JSON, {}, 400, "resourceSpans"),
        (b'{"resourceLogs": [{}]}', JSON, {}, 400, "/v1/logs"),
        (b'{"a":' + b"[" * 100_000, JSON, {}, 400, "not OTLP in JSON"),
        (span_with(traceId="q6urq6urq6urq6urq6urqw=="), JSON, {}, 400, "hexadecimal"),
        (span_with(spanId="abcd"), JSON, {}, 400, "8"),
        (span_with(endTimeUnixNano=10**30), JSON, {}, 400, "time"),
        (b"[" + b"0," * 1_000_001, JSON, {}, 413, "JSON values"),
        (b"\xff\xff", PROTOBUF, {}, 400, "not OTLP in protobuf"),
        (b"{}", JSON, GZIP, 400, "not gzip"),
        (b"{}", JSON, {"Content-Encoding": "br"}, 415, "gzip"),
        (b"{}", "text/plain", {}, 415, PROTOBUF),
        (b"", PROTOBUF, {"Authorization": "Bearer wrong"}, 401, "token"),
        (b"{}", JSON, {"Origin": "http://elsewhere.example"}, 403, "Origin"),
        (gzip.compress(bytes(1 << 20)) * 65, PROTOBUF, GZIP, 413, "64 MB"),
        (
            b'{"resourceSpans":[{"scopeSpans":[{"spans":[' + b"{}," * 50_000 + b"{}]}]}]}",
            JSON,
            {},
            413,
            "50,000",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_otlps_own_error(server, body, media_type, headers, status, cause):
    answer = post(server, body, media_type, **headers)
    is_protobuf = media_type == PROTOBUF
    error = Status.FromString(answer.content) if is_protobuf else Status(**answer.json())
    assert answer.status_code == status
    assert answer.headers["content-type"] == (PROTOBUF if is_protobuf else JSON)
    assert error.code and cause in error.message
    assert used(server, "refused") == []


def test_a_body_that_says_it_is_too_large_is_refused_unread(server):
    with closing(HTTPConnection("127.0.0.1", int(server.port), timeout=60)) as connection:
        headers = {"Content-Type": JSON, "Content-Length": str(MAX_BODY_BYTES + 1)}
        connection.request("POST", "/v1/traces", headers=server.bearer | headers)
        answer = connection.getresponse()
        assert answer.status == 413
        assert "OTEL_BSP_MAX_EXPORT_BATCH_SIZE" in json.load(answer)["message"]


def test_what_was_answered_survives_a_kill_and_what_failed_can_be_sent_again(home):
    agent = Traced("order-7")
    first, second = as_json([agent.chat(1000)]), as_json([agent.chat(2000)])
    with serving(home, "serve") as server:
        assert post(server, first).status_code == 200
        with closing(sqlite3.connect(home / "ctxwatch/store.db", isolation_level=None)) as db:
            db.execute("ALTER TABLE span_runs RENAME TO away")
            assert post(server, second).status_code == 503
            db.execute("ALTER TABLE away RENAME TO span_runs")
        assert used(server, "shop") == [(1000, 1)]
        assert post(server, second).status_code == 200
        server.process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
    assert contexts(report("runs")[0]["run"]["id"]) == [1000, 2000]


def test_a_reported_request_is_answered_with_its_gauge(server):
    def reported(**fields):
        body = json.dumps({"model": MODEL, "conversation": "plain-1", **fields})
        return post(server, body, path="/api/v1/requests")

    long = [{"role": "user", "content": "word " * 250_000}]  # more than other routes take
    for _ in range(2):
        entry = reported(id="a", usage={"input_tokens": 150_000}, window=200_000, messages=long)
        assert (entry.json()["run"]["id"], entry.json()["run"]["request_count"]) == ("plain-1", 1)
    assert entry.json()["gauge"] == server.get("/api/v1/runs/plain-1")["gauge"]
    assert (entry.json()["gauge"]["percent"], entry.json()["gauge"]["status"]) == (75, "warning")
    refused = reported(usage={"tokens": 5})
    assert refused.status_code == 400 and "`input_tokens`" in refused.json()["error"]


def test_protobuf_is_not_loaded_before_a_request_needs_it():
    loading = "import sys, ctxwatch.context, ctxwatch.cli.app, ctxwatch.server.reporting"
    listing = [sys.executable, "-c", f"{loading}; print(*sys.modules)"]
    modules = subprocess.run(listing, capture_output=True, text=True, check=True).stdout
    assert "ctxwatch.server.otlp" in modules and "protobuf" not in modules
