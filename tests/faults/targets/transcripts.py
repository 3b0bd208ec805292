"""Fuzzing targets: transcripts of the first clients, hooks, the proxy's recorder and exports."""

import io
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from ctxwatch.cli.commands.handoff import handoff
from ctxwatch.cli.commands.runs import runs
from ctxwatch.cli.commands.show import show
from ctxwatch.cli.commands.tools import tools
from ctxwatch.cli.commands.transfer import export, import_
from ctxwatch.cli.commands.upkeep import sync
from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.hooks import hook, statusline
from ctxwatch.hooks.runner import Job
from ctxwatch.proxy import frames
from ctxwatch.proxy.capture import Capture
from tests.faults.targets.checks import (
    Target,
    as_lines,
    check_all_reports,
    check_ledger,
    check_round_trip,
    empty_home,
    json_of,
    printed,
)
from tests.support.transcripts import LAB, Claude, Codex, Gemini, prose

_LONGEST_SEED_TEXT = 300


def reader(data):
    """With no store, which makes it many times faster than `transcript`."""
    path = Path.home() / "read.jsonl"
    path.write_bytes(data)
    with suppress(CtxwatchError):
        check_ledger(json_of(show, str(path)))
        printed(handoff, str(path))


def transcript(data):
    empty_home()
    Claude().raw(data)
    json_of(sync)
    check_round_trip(check_all_reports())


def importer(data):
    empty_home()
    path = Path.home() / "export.jsonl"
    path.write_bytes(data)
    with suppress(CtxwatchError):
        json_of(import_, str(path))
    check_round_trip(check_all_reports())


def recorder(data):
    """A line with `method` is from the client."""
    empty_home()
    recording = Capture("session", "", "usual", 100)
    try:
        for line in data.splitlines(True):
            kind = frames.FROM_CLIENT if b'"method"' in line else frames.MAY_SHORTEN
            if stand_in := recording.take(frames.Frame(kind, now() * 10**6, line)):
                assert stand_in.count(b"\n") == 1 and "result" in json.loads(stand_in)
    finally:
        recording.finish()
    check_all_reports()
    json_of(tools)


def hook_input(data):
    """Each line is one call's input. The guard would hide a failure, so this goes without it."""
    empty_home()
    logs = {
        "claude-code": Claude().prompt("Never push.").bash(20_000, "ls").reply(160_000),
        "codex": Codex().tokens(240_000, 240_000),
        "gemini": Gemini().message("1", "gemini", context=500_000),
    }

    def fail_unless_explained(_, error):
        if not isinstance(error, CtxwatchError | OSError):
            raise error

    for line in data.splitlines()[:8]:
        for arguments in (*(["hook", c] for c in logs), ["statusline"], ["statusline", "--json"]):
            log = logs.get(arguments[-1], logs["claude-code"])
            given = line.replace(b'"PATH"', json.dumps(str(log)).encode())
            if not _stays_at_home(given):
                continue
            answer = hook.answer if arguments[0] == "hook" else statusline.answer
            with (
                patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(given), "utf-8")),
                patch.object(Job, "log_error", fail_unless_explained),
                suppress(CtxwatchError, OSError),
            ):
                answer(Job(arguments))
    json_of(runs)  # which reads what the hooks have noted


def _stays_at_home(line):
    """A made-up path must not lead to a device, or to a real transcript."""
    with suppress(ValueError, RecursionError, AttributeError):
        path = json.loads(line, strict=False).get("transcript_path")
        path = os.path.abspath(os.path.expanduser(path)) if isinstance(path, str) else os.getcwd()
        return path.startswith(str(Path.home()))
    return b"/" not in line


def _shortened(value):
    if isinstance(value, dict):
        return {key: _shortened(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value[:4]))
    return value[:_LONGEST_SEED_TEXT] if isinstance(value, str) else value


def transcript_seeds():
    real = (path.read_bytes().splitlines() for path in sorted(LAB.rglob("*.jsonl")))
    return [as_lines(*(_shortened(json.loads(x)) for x in lines)) for lines in real]


def importer_seeds():
    seeds = []
    for seed in transcript_seeds()[::6]:
        empty_home()
        Claude().raw(seed)
        seeds.append(printed(export))
    session = {"id": "s", "label": "x", "limit": 1_000, "started_at": 5, "ended_at": 9}
    item = {"handle": "0" * 12, "record": "r", "at": 6, "kind": "user", "size": 2, "text": "Hi"}
    rest = as_lines(
        {"type": "header", "format": "ctxwatch", "version": 1},
        {"type": "run", "id": "r", "session_id": "s", "client": BUDGET, "at": 5, "events": 5},
        {"type": "budget_session", **session},
        {"type": "facts", "window": 1_000, "model": "gpt-5", "version": "1"},
        {"type": "item", **item, "inner_calls": [{"id": "i", "tool": "t", "label": "l"}]},
        {"type": "removal", "at": 7, "records": ["r"], "results_of": ["c"], "tokens": 1},
        {"type": "rewind", "at": 7, "record": "r"},
        {"type": "end", "at": 8},
        {"type": "earlier_item", **item, "handle": "1" * 12},
        {
            "type": "earlier_request",
            "id": "q",
            "at": 6,
            "model": None,
            "context_tokens": 9,
            "output_tokens": 1,
        },
        {"type": "pin", "text": "Keep this."},
        {"type": "run_end"},
        {"type": "footer"},
    )
    return [*seeds, rest]


def recorder_seeds():
    about = {"name": "toy", "version": "1"}
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    tool = {"name": "say", "description": "Says.", "inputSchema": schema}
    content = [
        {"type": "text", "text": prose(2_000)},
        {"type": "image", "data": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "file:a", "text": "b"}},
        {"type": "resource_link", "uri": "file:a", "name": "a"},
    ]
    call = {"name": "say", "arguments": {"command": ["a"]}, "_meta": {"threadId": "t"}}
    start = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": about}},
        {"id": 1, "result": {"serverInfo": about}},
        {"id": 2, "method": "tools/list", "params": {"cursor": ""}},
        {"id": 2, "result": {"tools": [tool, {**tool, "name": "b", "outputSchema": schema}]}},
        {"id": 3, "method": "tools/call", "params": call},
    ]
    endings = [
        [{"id": 3, "result": {"content": content, "isError": False}}],
        [{"id": 3, "result": {"content": content[:1], "structuredContent": {"text": "a"}}}],
        [[{"id": 3, "error": {"code": 1, "message": "No."}}]],
        [{"method": "notifications/cancelled", "params": {"requestId": 3, "reason": "Late."}}],
        [
            {"id": 3, "result": {"task": {"taskId": "t"}}},
            {"id": 4, "method": "tasks/result", "params": {"taskId": "t"}},
            {"id": 4, "result": {"content": content[:1]}},
        ],
        [
            {"id": 3, "result": {"resultType": "input_required"}},
            {"id": 4, "method": "tools/call", "params": {**call, "requestState": "s"}},
        ],
    ]
    return [as_lines(*start, *ending) for ending in endings]


def hook_seeds():
    counts = {"input_tokens": 9, "cache_read_input_tokens": 150_000}
    window = {"context_window_size": 200_000, "used_percentage": 75, "current_usage": counts}
    common = {"session_id": "s1", "transcript_path": "PATH", "cwd": "shop", "version": "2.1.100"}
    common |= {"model": {"id": "claude-sonnet-4-6[1m]"}, "context_window": window}
    events = [
        ("PostToolBatch", {"agent_id": "a"}),
        ("PostToolUse", {"session_id": "t1"}),
        ("AfterTool", {"session_id": "g1", "tool_name": "ls"}),
        ("PreCompact", {"trigger": "auto"}),
        ("SubagentStop", {"agent_type": "", "last_assistant_message": "<summary>Hi</summary>"}),
        ("SessionStart", {"source": "compact"}),
        ("Stop", {}),
    ]
    calls = [{**common, "hook_event_name": event, **fields} for event, fields in events]
    return [as_lines(*calls[:3]), as_lines(*calls[3:6]), as_lines(calls[6])]


TARGETS = {
    "reader": Target(reader, transcript_seeds),
    "transcript": Target(transcript, transcript_seeds),
    "hook": Target(hook_input, hook_seeds),
    "recorder": Target(recorder, recorder_seeds),
    "importer": Target(importer, importer_seeds),
}
