"""Fuzzing targets: OTLP, the plain way in, a share's requests, the spool and the model APIs."""

import json
import struct
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from ctxwatch.cli.commands.transfer import import_
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import End, Item, Request, Run
from ctxwatch.core.settings import Settings
from ctxwatch.core.spool_files import SpoolFolder, store_key
from ctxwatch.formats.model_api import answers
from ctxwatch.formats.model_api.requests import PromptReader
from ctxwatch.formats.otlp import wire
from ctxwatch.formats.otlp.plain import read_report
from ctxwatch.formats.otlp.series import plan_of
from ctxwatch.ingest import spool
from ctxwatch.ingest.conversations import Conversations
from ctxwatch.ingest.proxied import Server
from ctxwatch.ingest.recorder import RunBatch
from ctxwatch.ingest.share import wire as share_wire
from ctxwatch.ingest.share.packing import Packer
from ctxwatch.ingest.share.receiving import DatabaseTeam
from ctxwatch.ingest.share.shares import Share
from ctxwatch.ingest.telemetry.intake import Intake, sightings_in
from ctxwatch.ingest.telemetry.plain import record_request
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.server import sharing
from ctxwatch.store import runs
from ctxwatch.store.database import RefusedError, StoreError
from tests.faults.mutation import spliced
from tests.faults.targets.checks import (
    Target,
    as_lines,
    check_all_reports,
    check_round_trip,
    empty_home,
    is_for_store,
    json_of,
    records_in,
)
from tests.faults.targets.transcripts import importer_seeds
from tests.support.spans import SAMPLES, as_json, as_protobuf, is_log, sample

_SPANS_IN_A_SEED = 8
_AT = 1_767_600_000_000


@contextmanager
def _perhaps_refused():
    """Bad input must not pass for an outage, after which the sender would try for ever."""
    try:
        yield
    except CtxwatchError as error:
        if isinstance(error, StoreError) and not isinstance(error, RefusedError):
            raise


def _export(data, bodies):
    batches = []
    for body, media_type, are_logs in bodies:
        with suppress(CtxwatchError):
            batches.append(sightings_in(wire.spans_in(body, media_type, are_logs)))
    if not is_for_store(data) or not any(batches):
        plan_of({each.observation.id: each.observation for batch in batches for each in batch})
        return
    empty_home()
    with Workspace() as workspace:
        for batch in batches:
            with _perhaps_refused():
                Intake().store(workspace, batch)
    check_round_trip(check_all_reports())


def spans(data):
    """Each line is a span or a log record, as in the samples. It is sent in both encodings."""
    bodies = []
    for span in records_in(data):
        for encode, media_type in (as_json, wire.JSON), (as_protobuf, wire.PROTOBUF):
            with suppress(Exception):  # the encoders are the tests' own, and take only a real span
                bodies.append((encode([span]), media_type, is_log(span)))
    _export(data, bodies[:: 1 if len(data) % 2 else -1])


def otlp_json(data):
    _export(data, [(line, wire.JSON, b"resourceLogs" in line) for line in data.splitlines()])


def otlp_protobuf(data):
    with suppress(CtxwatchError):
        wire.gunzipped(b"\x1f\x8b\x08" + data)
    _export(data, [(data, wire.PROTOBUF, are_logs) for are_logs in (False, True)])


def _samples():
    for name in sorted({path.name.partition(".")[0] for path in SAMPLES.glob("*.jsonl")}):
        for are_logs in (False, True):
            if some := [span for span in sample(name) if is_log(span) == are_logs]:
                yield some[:_SPANS_IN_A_SEED]


def plain(data):
    empty_home()
    with Workspace() as workspace:
        intake = Intake()
        for line in data.splitlines():
            with _perhaps_refused():
                record_request(workspace, intake, read_report(line))
    if is_for_store(data):
        check_round_trip(check_all_reports())


def plain_seeds():
    use = {"type": "tool_use", "id": "c", "name": "ls", "input": {"path": "."}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "a.py"}
    call = {"id": "c", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    prompt = {"role": "user", "content": "List the files of this folder."}
    forms = [
        (
            {"input_tokens": 900, "cache_read_input_tokens": 100, "output_tokens": 9},
            [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}],
        ),
        (
            {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 100}},
            [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c"}],
        ),
    ]
    common = {"model": "gpt-5", "system": "Be brief.", "tools": [{"name": "ls"}], "window": 9_000}
    return [
        as_lines(
            common | {"usage": usage, "messages": [prompt], "reply": later[0], "label": "a"},
            common | {"usage": usage, "messages": [prompt, *later], "reply": "Done.", "id": "2"},
            {"model": "gpt-5", "usage": usage, "conversation": "c1", "id": "3"},
        )
        for usage, later in forms
    ]


def share(data):
    """Each line is a request's body. One with `parcels` is a delivery."""
    empty_home()
    with Workspace() as w:
        for line in data.splitlines():
            try:
                asked = msgspec.json.decode(line, type=share_wire.Question)
            except (msgspec.MsgspecError, UnicodeError, RecursionError):
                continue
            team = DatabaseTeam(w.db, w.settings, w.state, asked.user or "ann")
            with _perhaps_refused():
                if asked.parcels:
                    sharing._receive(w, [sharing._Delivery(None, asked, None)])
                elif asked.run_ids:
                    team.take_back(asked.run_ids, asked.generations)
                else:
                    team.join(sharing._project_of(asked), asked.open)
    check_all_reports()


def share_seeds():
    seeds, path = [], Path.home() / "export.jsonl"
    project = {"user": "ann", "folder": "/work/shop", "repository": "example.com/shop"}
    for export in importer_seeds()[-3:]:
        empty_home()
        path.write_bytes(export)
        run_id = json_of(import_, str(path))["imported"][0]
        with Workspace() as w:
            packer = Packer(w.db, Share("/work/shop", "", 1, 1))
            parcel = packer.parcel(runs.get(w.db, run_id), None, w.evidence())
        parcel = parcel._replace(events=parcel.events[:12], texts=parcel.texts[:3])
        delivery = project | {"parcels": [share_wire.parcel_as_json(parcel)]}
        take_back = project | {"run_ids": ["other"], "generations": ["g"]}
        seeds.append(as_lines(project | {"open": True}, delivery, take_back))
    return seeds


def spooled(data):
    """Each line is a file of the spool. None may be left, or keep the reports from working."""
    empty_home()
    folder = SpoolFolder()
    with Workspace() as workspace:
        settings = workspace.settings
    for line in data.splitlines():
        folder.add(store_key(settings.database_url), "sdk", 1, line.decode("ascii", "ignore"))
    spool.deliver_waiting(settings)
    assert not folder.files(), "a file blocks the spool"
    check_all_reports()


def spool_seeds():
    empty_home()
    folder, settings = SpoolFolder(), Settings()
    item = Item("0" * 12, "r", _AT, "user", 2, "Hi")
    events = [Run("r", "r", "openai", _AT), item, Request("q", _AT, "gpt-5", 900, 9), End(_AT)]
    spool.write_to_spool(folder, settings, [RunBatch("r", events, "batch")], None)
    server = Server("session", "toy", "client", None, True, (item,))
    spool.write_to_spool(folder, settings, [RunBatch("", [item], "other")], server)
    spool.write_report_to_spool(folder, settings, read_report(plain_seeds()[0].splitlines()[1]))
    return [Path(file.path).read_bytes() + b"\n" for file in folder.files()]


def model_api(data):
    """The first line names the API and has the request. The others are its answer, or events."""
    head, *rest = [*data.splitlines(), b""]
    sent, events = next(records_in(head), {}), [each for each in rest if each]
    endpoint = sent.get("endpoint")
    if endpoint not in [*answers._DIALECTS]:
        return
    if len(events) == 1:
        body = events[0]
    elif endpoint == answers.CONVERSE:
        body = b"".join(struct.pack(">III", len(e) + 16, 0, 0) + e + bytes(4) for e in events)
    else:
        body = b"".join(b"data: %b\n\n" % each for each in events)
    answer = answers.read_answer(endpoint, 200, body)
    conversations = Conversations("openai", Settings(), lambda *_: None)
    for request in (sent.get("first"), sent.get("second")):
        try:
            request = answers.readable_request(endpoint, json.dumps(request).encode())
            read = PromptReader().read(request)
        except (ValueError, RecursionError):  # the provider refuses such a request too
            continue
        prompt, live = conversations.find(read, _AT)
        conversations.advance(live, prompt, answer, _AT, _AT)
        assert live.monitor.gauge(str)["used"] >= 0


def model_api_seeds():
    def exchange(endpoint, key, first, later, *events, **rest):
        requests = {"first": rest | {key: [first]}, "second": rest | {key: [first, *later]}}
        return as_lines({"endpoint": endpoint, **requests}, *events)

    def says(role, *content, key="content"):
        return {"role": role, key: list(content)}

    prompt, usage = {"role": "user", "content": "Hi"}, {"input_tokens": 900, "output_tokens": 9}
    call = {"index": 0, "id": "c", "function": {"name": "ls", "arguments": "{}"}}
    use = {"type": "tool_use", "id": "c", "name": "ls", "input": {}}
    item = {"type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}"}
    tool_use = {"toolUse": {"toolUseId": "c", "name": "ls", "input": {}}}
    asks = says("model", {"functionCall": {"name": "ls", "args": {}}}, key="parts")
    delta = {"type": "input_json_delta", "partial_json": "{}"}
    return [
        exchange(
            *(answers.CHAT, "messages", prompt),
            [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c"}],
            {"id": "a", "choices": [{"index": 0, "delta": {"content": "A", "tool_calls": [call]}}]},
            {"usage": {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 9}}},
            model="gpt-5",
            tools=[{"type": "function", "function": {"name": "ls"}}],
        ),
        exchange(
            *(answers.RESPONSES, "input", prompt),
            [item, {"type": "function_call_output", "call_id": "c", "output": "a"}],
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"output": [item], "usage": usage}},
            instructions="Be brief.",
            max_output_tokens=100,
        ),
        exchange(
            *(answers.MESSAGES, "messages", prompt),
            [says("assistant", use), says("user", {"type": "tool_result", "tool_use_id": "c"})],
            {"type": "message_start", "message": {"id": "a", "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": use},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "message_delta", "usage": usage | {"iterations": [usage]}},
            context_management={"edits": [{"type": "compact_20260112", "trigger": {"value": 9}}]},
        ),
        exchange(
            *(answers.GEMINI, "contents", says("user", {"text": "Hi"}, key="parts")),
            [asks, says("user", {"functionResponse": {"name": "ls"}}, key="parts")],
            {"candidates": [{"content": asks}], "responseId": "a"},
            {"usageMetadata": {"promptTokenCount": 900, "thoughtsTokenCount": 9}},
            tools=[{"functionDeclarations": [{"name": "ls"}]}],
        ),
        exchange(
            *(answers.CONVERSE, "messages", says("user", {"text": "Hi"})),
            [says("assistant", tool_use), says("user", {"toolResult": {"toolUseId": "c"}})],
            {"contentBlockIndex": 0, "start": tool_use},
            {"contentBlockIndex": 0, "delta": {"toolUse": {"input": "{}"}}},
            {"usage": {"inputTokens": 900, "outputTokens": 9}},
            toolConfig={"tools": [{"toolSpec": {"name": "ls"}}]},
        ),
    ]


TARGETS = {
    "spans": Target(spans, lambda: [as_lines(*some) for some in _samples()]),
    "otlp_json": Target(otlp_json, lambda: [as_json(some[:3]) for some in _samples()]),
    "otlp_protobuf": Target(otlp_protobuf, lambda: [*map(as_protobuf, _samples())], spliced),
    "plain": Target(plain, plain_seeds),
    "share": Target(share, share_seeds, needs_postgres=True),
    "spool": Target(spooled, spool_seeds),
    "model_api": Target(model_api, model_api_seeds),
}
