"""What the fuzzers feed, and what must hold whatever they feed it.

A target takes bytes, in a scratch HOME that it may empty. Any exception is a find.
"""

import io
import json
import os
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

from ctxwatch.cli.commands.handoff import handoff
from ctxwatch.cli.commands.runs import runs
from ctxwatch.cli.commands.show import show
from ctxwatch.cli.commands.snapshot import snapshot
from ctxwatch.cli.commands.tools import tools
from ctxwatch.cli.commands.transfer import export, import_
from ctxwatch.cli.commands.upkeep import sync
from ctxwatch.cli.commands.usage import usage
from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.hooks import hook, statusline
from ctxwatch.hooks.runner import Job
from ctxwatch.proxy import frames
from ctxwatch.proxy.capture import Capture
from tests.support.transcripts import LAB, Claude, Codex, Gemini, prose

_LONGEST_SEED_TEXT = 300


def _printed(command, *arguments, **options):
    """Strictly encoded, so that half a surrogate pair fails here."""
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with redirect_stdout(out), redirect_stderr(io.StringIO()):
        command(*arguments, **options)
    return out.buffer.getvalue()


def _json(command, *arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(_printed(command, *arguments, as_json=True), parse_constant=refuse)


def _empty_home():
    for name in ("CTXWATCH_HOME", "CTXWATCH_SYSTEM_ROOT", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        shutil.rmtree(os.environ[name], ignore_errors=True)
    shutil.rmtree(Path.home() / ".gemini", ignore_errors=True)


def _check_ledger(detail):
    assert min(detail["ledger"].values(), default=0) >= 0, "a component is negative"
    assert sum(detail["ledger"].values()) == detail["gauge"]["used"], "the ledger is off"


def _check_all_reports():
    """Returns the ids of the runs."""
    entries = _json(runs)
    for entry in entries[:2]:
        name = entry["run"]["id"]
        detail = _json(show, name)
        _check_ledger(detail)
        assert detail["gauge"]["used"] == entry["gauge"]["used"], "two gauges differ"
        _printed(show, name)
        for command in (handoff, snapshot):
            with suppress(CtxwatchError):
                _printed(command, name)
    _json(usage)
    assert not Path(os.environ["CTXWATCH_HOME"], "damaged").exists(), "it was taken for damage"
    return [entry["run"]["id"] for entry in entries]


def _check_round_trip(ids):
    path = Path.home() / "export.jsonl"
    path.write_bytes(_printed(export))
    _empty_home()
    assert sorted(_json(import_, str(path))["imported"]) == sorted(ids), "runs were not imported"


def reader(data):
    """With no store, which makes it many times faster than `transcript`."""
    path = Path.home() / "read.jsonl"
    path.write_bytes(data)
    with suppress(CtxwatchError):
        _check_ledger(_json(show, str(path)))
        _printed(handoff, str(path))


def transcript(data):
    _empty_home()
    Claude().raw(data)
    _json(sync)
    _check_round_trip(_check_all_reports())


def importer(data):
    _empty_home()
    path = Path.home() / "export.jsonl"
    path.write_bytes(data)
    with suppress(CtxwatchError):
        _json(import_, str(path))
    _check_round_trip(_check_all_reports())


def recorder(data):
    """A line with `method` is from the client."""
    _empty_home()
    recording = Capture("session", "", "usual", 100)
    try:
        for line in data.splitlines(True):
            kind = frames.FROM_CLIENT if b'"method"' in line else frames.MAY_SHORTEN
            if stand_in := recording.take(frames.Frame(kind, now() * 10**6, line)):
                assert stand_in.count(b"\n") == 1 and "result" in json.loads(stand_in)
    finally:
        recording.finish()
    _check_all_reports()
    _json(tools)


def hook_input(data):
    """Each line is one call's input. The guard would hide a failure, so this goes without it."""
    _empty_home()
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
    _json(runs)  # which reads what the hooks have noted


def _stays_at_home(line):
    """A made-up path must not lead to a device, or to a real transcript."""
    with suppress(ValueError, RecursionError, AttributeError):
        path = json.loads(line, strict=False).get("transcript_path")
        path = os.path.abspath(os.path.expanduser(path)) if isinstance(path, str) else os.getcwd()
        return path.startswith(str(Path.home()))
    return b"/" not in line


def _lines(*records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def _shortened(value):
    if isinstance(value, dict):
        return {key: _shortened(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value[:4]))
    return value[:_LONGEST_SEED_TEXT] if isinstance(value, str) else value


def transcript_seeds():
    stamp = "<timestamp>Monday, Jan 5, 2026, 12:06 AM (UTC+5:30)</timestamp><user_query>Hi"
    use = {"type": "tool_use", "name": "CallMcpTool", "input": {"server": "a", "toolName": "b"}}
    cursor = _lines(
        {"role": "user", "message": {"content": [{"type": "text", "text": stamp}]}},
        {"role": "assistant", "message": {"content": [{"type": "text", "text": "Hi."}, use]}},
        {"type": "turn_ended", "status": "success"},
    )
    real = (path.read_bytes().splitlines() for path in sorted(LAB.rglob("*.jsonl")))
    return [cursor, *(_lines(*(_shortened(json.loads(x)) for x in lines)) for lines in real)]


def importer_seeds():
    seeds = []
    for seed in transcript_seeds()[::6]:
        _empty_home()
        Claude().raw(seed)
        seeds.append(_printed(export))
    session = {"id": "s", "label": "x", "limit": 1_000, "started_at": 5, "ended_at": 9}
    item = {"handle": "0" * 12, "record": "r", "at": 6, "kind": "user", "size": 2, "text": "Hi"}
    rest = _lines(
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
    return [_lines(*start, *ending) for ending in endings]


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
    return [_lines(*calls[:3]), _lines(*calls[3:6]), _lines(calls[6])]


TARGETS = {
    "reader": (reader, transcript_seeds),
    "transcript": (transcript, transcript_seeds),
    "hook": (hook_input, hook_seeds),
    "recorder": (recorder, recorder_seeds),
    "importer": (importer, importer_seeds),
}
