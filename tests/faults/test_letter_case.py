"""A type, role or status reads the same in any letter case, however deep in a record it lies."""

import os
import re
import shutil

import pytest

from ctxwatch.clients import client_named
from ctxwatch.clients.todos import still_open
from ctxwatch.core.events import TOOL_DEFINITIONS, Item
from ctxwatch.sources.transcript import Transcript
from tests.support.command import gauge
from tests.support.transcripts import LAB, LONG_AGO, Claude, Codex, Gemini, Log

KEYS = "type|subtype|role|kind|status|trigger|commandMode|hookEvent|content_item_kinds"
ENUMERATED = re.compile(rf'("(?:{KEYS})": ?\[?")([\w.-]+)(?=")')
IMAGE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}


def events_of(path):
    with Transcript(str(path)) as source:
        return [event for _, event in source.events()], source.problems


def meaning(path, text):
    """JSON that an item quotes keeps its spelling, and so do the checksums made of it."""

    def unquoted(event):
        if type(event) is not Item or not ENUMERATED.search(event.text):
            return event
        event = event._replace(text=event.text.lower(), digest=0, likeness=0)
        return event._replace(handle="", record="") if event.kind == TOOL_DEFINITIONS else event

    path.write_text(text, encoding="utf-8")
    os.utime(path, (LONG_AGO, LONG_AGO))
    events, problems = events_of(path)
    return list(map(unquoted, events)), problems


def recased(text, only=None):
    return ENUMERATED.sub(lambda m: m[1] + m[2].swapcase() if only in (None, m[0]) else m[0], text)


def values_that_matter(path, tried):
    """All at once, and then in turn those that no earlier file had. The file is left re-cased."""
    text = path.read_text(encoding="utf-8")
    expected = meaning(path, text)
    values = {found[0] for found in ENUMERATED.finditer(text)} - tried
    tried |= values
    turns = [*sorted(values), None]
    return [v or path.name for v in turns if meaning(path, recased(text, v)) != expected]


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_each_value_that_the_real_clients_wrote(client, tmp_path):
    for scenario in (LAB / "transcripts").glob(f"{client}-*"):
        shutil.copytree(scenario, tmp_path / "lab" / scenario.name)
    paths, tried = sorted((tmp_path / "lab").rglob("*.jsonl")), set()

    assert [value for path in paths for value in values_that_matter(path, tried)] == []
    assert len(tried) > 10


def rare_claude():
    note = {"type": "document", "source": {"type": "text", "data": "A note."}}
    pdf = {"type": "document", "source": {"type": "base64", "data": "AAAA"}}
    rounds = [{"type": "message", "input_tokens": 7_000}, {"type": "advisor", "input_tokens": 9}]
    log = Claude().prompt([IMAGE, note, pdf]).reply(9_000, usage={"iterations": rounds})
    log.call(9_500, "Read", {"file_path": "a.pdf"}, [pdf])
    log.record("system", subtype="microcompact_boundary", microcompactMetadata={"tokensSaved": 5})
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "And this."}
    heard = {"type": "hook_success", "hookEvent": "SessionStart", "content": "Hello."}
    return log.record("attachment", attachment=queued).record("attachment", attachment=heard)


def rare_codex():
    log = Codex(dynamic_tools=[{"type": "web_search"}]).call("exec", "run()")
    log.event("exec_command_end", command=["ls"], status="declined").event("patch_apply_end")
    log.event("mcp_tool_call_end").event("item_completed", item={"type": "FileChange"})
    log.result([{"type": "input_image", "image_url": "data:,AAAA"}]).item("web_search_call")
    return log.message("user", "Go.").event("thread_rolled_back", num_turns=1)


def rare_gemini():
    call = {"id": "c", "name": "glob", "result": "Stopped.", "status": "cancelled"}
    reply = {"id": "2", "type": "gemini", "tokens": {"input": 9_000}, "toolCalls": [call]}
    return Gemini().write({"$set": {"messages": [{"type": "user", "content": "Go."}, reply]}})


def cursor():
    thought, use = {"type": "thinking", "thinking": "Hm."}, {"type": "tool_use", "name": "Shell"}
    text, result = {"type": "text", "text": "Go."}, {"type": "tool_result", "content": "ok"}
    log = Log("cursor.jsonl")
    for role, blocks in (("user", [text, IMAGE, result]), ("assistant", [thought, use, text])):
        log.write({"role": role, "message": {"content": blocks}})
    return log.write({"role": "tool", "message": {"content": [text]}}).write({"type": "turn_ended"})


@pytest.mark.parametrize("write", [rare_claude, rare_codex, rare_gemini, cursor])
def test_each_value_that_they_did_not(write):
    assert values_that_matter(write().path, set()) == []


def test_the_history_that_a_fork_reads_from_its_parent():
    parent = Codex("parent")
    parent.path.write_text('{"ordinal": 0, "type": "session_meta"}\n', encoding="utf-8")
    said = {"type": "Message", "role": "User", "content": "Go."}
    parent.write({"ordinal": 1, "type": "Response_Item", "payload": said})
    fork = Codex("fork", forked_from_id="parent", forked_from_ordinal_exclusive=2)

    items = [event for event in events_of(fork.path)[0] if type(event) is Item]
    assert [(item.kind, item.text) for item in items] == [("user", "Go.")]


def test_the_status_of_a_to_do():
    todos = [{"content": "A", "status": "Completed"}, {"content": "B", "status": "PENDING"}]
    log = Claude().call(9_000, "TodoWrite", {"todos": todos})
    log.call(9_100, "TaskCreate", {"subject": "C"})
    log.call(9_200, "TaskUpdate", {"taskId": 7, "status": "Deleted"})
    listed = {}
    for event in events_of(log.path)[0]:
        if type(event) is Item and event.tool:
            listed = client_named("claude-code").todos.after(listed, event, "Task #7")

    assert [entry[:2] for entry in still_open(listed)] == [("B", "pending")]


def test_the_window_of_a_model():
    logs = (
        Claude(model="Claude-Sonnet-4-5[1M]", requestedModel="Claude-Sonnet-4-5[1M]").reply(9_000),
        Codex().record("turn_context", model="GPT-5-Next").tokens(9_000, 9_000, window=None),
        Gemini().message("1", "gemini", "", 9_000, model="Gemma-4-31B"),
    )

    assert [gauge(log)["window"] for log in logs] == [1_000_000, 258_400, 256_000]
