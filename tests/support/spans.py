"""Spans and log records for tests: recorded samples, made-up ones, and their OTLP bodies."""

import base64
import json
import os
import time
from itertools import count
from pathlib import Path

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ctxwatch.core.viewer import UNRESTRICTED
from ctxwatch.formats.otlp import wire
from ctxwatch.ingest.telemetry.intake import Intake, sightings_in
from ctxwatch.ingest.workspace import Workspace

SAMPLES = Path(__file__).parents[1] / "fixtures" / "otlp"
_MADE = count()  # agents start in the order in which they are made
MODEL = "claude-sonnet-4-6"


def sample(*names):
    """Each span has its `resource` and `scope` with it."""
    spans = []
    for name in names:
        for path in sorted(SAMPLES.glob(f"{name}.*jsonl")):
            for entry in map(json.loads, path.read_text("utf-8").splitlines()):
                if "scope" in entry:
                    head = entry
                else:
                    spans.append(entry | head)
    assert spans
    return spans


def is_log(span):
    return "startTimeUnixNano" not in span


def _value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [*map(_value, value)]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _pairs(value)}}
    kind = {bool: "bool", int: "int", float: "double", str: "string"}[type(value)]
    return {f"{kind}Value": str(value) if kind == "int" else value}


def _pairs(attributes):
    return [{"key": key, "value": _value(v)} for key, v in attributes.items() if v is not None]


def _request(spans, spell_id):
    signal, entries = ("Logs", "logRecords") if spans and is_log(spans[0]) else ("Spans", "spans")
    sources = []
    for span in spans:
        entry = {key: value for key, value in span.items() if key not in ("resource", "scope")}
        entry |= {key: spell_id(value) for key, value in entry.items() if key.endswith("Id")}
        entry["attributes"] = _pairs(span["attributes"])
        if events := span.get("events"):
            entry["events"] = [each | {"attributes": _pairs(each["attributes"])} for each in events]
        scope = {"scope": {"name": span["scope"]}, entries: [entry]}
        sources.append(
            {"resource": {"attributes": _pairs(span["resource"])}, f"scope{signal}": [scope]}
        )
    return {f"resource{signal}": sources}


def as_json(spans):
    return json.dumps(_request(spans, str)).encode()


def as_protobuf(spans):
    request = _request(spans, lambda text: base64.b64encode(bytes.fromhex(text)).decode())
    kind = ExportLogsServiceRequest if is_log(spans[0]) else ExportTraceServiceRequest
    return ParseDict(request, kind()).SerializeToString()


def take(spans, intake=None, viewer=UNRESTRICTED, media_type=wire.JSON):
    """Into the test's store. Without `intake`, as by a server that has just started."""
    with Workspace() as workspace:
        workspace.viewer = viewer
        take_into(workspace, intake or Intake(), spans, media_type)


def take_into(workspace, intake, spans, media_type=wire.JSON):
    for are_logs in (False, True):
        if some := [span for span in spans if is_log(span) == are_logs]:
            body = as_json(some) if media_type == wire.JSON else as_protobuf(some)
            intake.store(workspace, sightings_in(wire.spans_in(body, media_type, are_logs)))


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


class Traced:
    """A made-up agent in the GenAI conventions. Each span takes a second."""

    def __init__(self, conversation=None, service="shop", clock=None):
        self.conversation, self.service = conversation, service
        self.clock = clock or time.time_ns() - 300 * 10**9 + next(_MADE) % 1000 * 10**6
        self.history, self.spans = [], []
        self.trace = os.urandom(16).hex()

    def span(self, attributes, **fields):
        self.clock += 10**9
        self.spans.append(
            {
                "name": "work",
                "traceId": self.trace,
                "spanId": os.urandom(8).hex(),
                "startTimeUnixNano": self.clock - 10**9 + 10**6,
                "endTimeUnixNano": self.clock,
                "attributes": {"gen_ai.conversation.id": self.conversation, **attributes},
                "resource": {"service.name": self.service},
                "scope": "made-up",
                **fields,
            }
        )
        return self.spans[-1]

    def chat(self, tokens, reply=None, attributes=(), **fields):
        """With a reply, it has content."""
        own = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": MODEL,
            "gen_ai.response.id": os.urandom(8).hex(),
            "gen_ai.usage.input_tokens": tokens,
            "gen_ai.usage.output_tokens": 20,
        }
        if reply:
            own["gen_ai.input.messages"] = json.dumps(self.history)
            own["gen_ai.output.messages"] = json.dumps([reply])
            self.history.append(reply)
        return self.span(own | dict(attributes), **fields)

    def turn(self, tokens, prompt, answer):
        self.trace = os.urandom(16).hex()
        self.history.append(said("user", prompt))
        return self.chat(tokens, said("assistant", answer))

    def call(self, tokens, tool, arguments, result):
        call_id = os.urandom(6).hex()
        call = {"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments}
        span = self.chat(tokens, {"role": "assistant", "parts": [call]})
        answer = {"type": "tool_call_response", "id": call_id, "response": result}
        self.history.append({"role": "tool", "parts": [answer]})
        return span

    def tool(self, name, arguments=None, result=None):
        return self.span(
            {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "gen_ai.tool.call.id": os.urandom(6).hex(),
                "gen_ai.tool.call.arguments": arguments,
                "gen_ai.tool.call.result": result,
            }
        )
