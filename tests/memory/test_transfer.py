import json
import re
import shutil

import pytest

from tests.mcp_server.support import in_process
from tests.memory.transcripts import SECRET, Conversation
from tests.support.command import ctxwatch, failure, report
from tests.support.store import delete_store, is_postgres
from tests.support.transcripts import LAB


@pytest.fixture
def move_house(home, tmp_path, monkeypatch):
    """From then on, a machine with no transcripts and an empty store."""

    def move():
        delete_store()
        monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(home / ".claude"))
        shutil.rmtree(home / ".claude", ignore_errors=True)
        monkeypatch.setenv("CTXWATCH_HOME", str(tmp_path / "other"))

    return move


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"


def test_real_transcripts_make_the_round_trip_whole(file, move_house, monkeypatch):
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(LAB / "transcripts"))
    ids = report("export", "--no-redact", "-o", file)["runs"]
    assert len(ids) > 30

    def picture():
        return [{**report("show", each), "problems": None} for each in ids], report("usage")

    before = picture()
    move_house()
    assert report("import", file)["imported"] == ids
    assert report("import", file) == {"imported": [], "unchanged": ids, "skipped": []}
    assert picture() == before
    assert ctxwatch("export", "--no-redact").out == file.read_text(encoding="utf-8")


def test_self_filled_sessions_keep_their_pins_limits_and_undo(file, move_house):
    with in_process() as agent:
        for number in range(20):
            agent.add(f"Message {number}: {SECRET} \u2028 語 " + "filler " * 30, "assistant")
        agent.text("pin", text="A note.", session_id="s")
        whole = agent.json("get_token_ready_context", session_id="s", mode="recent")
        agent.json("compress_context", session_id="s", apply=True)
        agent.json("cp_start_session", sessionId="b", contextLimit=900)
        agent.json("cp_start_run", sessionId="b", runId="r")
        agent.json("cp_track_tool_call", sessionId="b", runId="r", toolName="t", output="x y")
        summary = agent.json("cp_get_run_summary", runId="r")
    report("export", "--no-redact", "-o", file)
    move_house()
    report("import", file)
    with in_process() as agent:
        agent.json("compress_context", session_id="s", undo=True)
        assert agent.json("get_token_ready_context", session_id="s", mode="recent") == whole
        assert agent.json("cp_get_run_summary", runId="r") == summary
        assert agent.json("cp_start_session", sessionId="b")["contextLimit"] == 900


def test_an_export_is_redacted_unless_told_otherwise(home):
    Conversation().user(f"Use {SECRET}").runs(f"curl -H 'token: {SECRET}'", SECRET)
    lines = ctxwatch("export").out
    assert SECRET not in lines
    header = {"type": "header", "format": "ctxwatch", "version": 1, "redacted": True}
    assert json.loads(lines.splitlines()[0]) == header
    assert (SECRET in ctxwatch("export", "--no-redact").out) != is_postgres()


def test_a_later_export_or_the_transcript_extends_an_imported_run(file, tmp_path, move_house):
    conversation = Conversation("s1").user("An oryx.")
    report("export", "-o", file)
    conversation.says("A bongo.")
    report("export", "s1", "-o", tmp_path / "later.jsonl")
    transcript = conversation.says("An eland.").log.path.read_bytes()
    move_house()
    for each in (file, tmp_path / "later.jsonl", file):
        report("import", each)
    assert [len(report("search", word)) for word in ("oryx", "bongo", "eland")] == [1, 1, 0]
    Conversation("s1").log.raw(transcript)
    assert [len(report("search", word)) for word in ("oryx", "bongo", "eland")] == [1, 1, 1]


def test_another_session_of_the_same_name_is_left_alone(file, move_house):
    with in_process() as agent:
        agent.add("Theirs.")
    report("export", "-o", file)
    move_house()
    with in_process() as agent:
        agent.add("Ours.")
        assert "different run" in report("import", file)["skipped"][0]["reason"]
        assert (
            agent.json("get_token_ready_context", session_id="s")["context_text"] == "[USER] Ours."
        )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(file, move_house, encoding):
    Conversation("s1").user("語")
    file.write_text(ctxwatch("export").out, encoding=encoding, newline="\r\n")
    move_house()
    assert report("import", file)["imported"] == ["s1"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "empty"),
        (lambda text: "name,age\n", "not a ctxwatch export"),
        (lambda text: text.replace('"version":1', '"version":2'), "upgrade"),
        (lambda text: text[: text.index('{"type":"run_end')], "cut off"),
        (lambda text: text[: text.index("Second") + 3], "line"),
        (lambda text: text.replace('"kind":"assistant"', '"kind":7'), "`kind`"),
        (lambda text: text.replace('"context_tokens":', '"context_tokens":-'), "context_tokens"),
        (lambda text: re.sub(r".*\"text\":\"First.*\n", "", text), "events"),
    ],
)
def test_a_damaged_file_names_the_cause_and_adds_no_half_run(file, move_house, damage, cause):
    Conversation().user("First.").says("Second.")
    file.write_text(damage(ctxwatch("export").out), encoding="utf-8")
    move_house()
    assert cause in failure("import", file)
    assert report("runs") == []


def test_pins_reach_a_machine_that_has_the_transcript(file, tmp_path, monkeypatch):
    session = Conversation().user("Go.").says("Done.").session
    with in_process() as agent:
        agent.text("pin", text=f"Log in with {SECRET}", session_id=session)
    report("export", "-o", file)
    assert report("import", file)["unchanged"] == [session]
    delete_store()
    monkeypatch.setenv("CTXWATCH_HOME", str(tmp_path / "other"))
    assert report("import", file)["imported"] == [session]
    assert report("import", file)["unchanged"] == [session]
    with in_process() as agent:
        assert "Log in with [REDACTED]" in agent.text("context_status", session_id=session)
