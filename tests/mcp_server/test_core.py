import json
import os
import re

import pytest

from ctxwatch.actions.agent import own_run as agent_reports
from ctxwatch.core.state import State
from ctxwatch.core.vocabularies import CL100K, O200K, count_tokens
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run
from ctxwatch.reports.window import item_text
from tests.mcp_server.support import in_process
from tests.memory.transcripts import SECRET, Conversation
from tests.support.command import ctxwatch, report
from tests.support.store import is_postgres


@pytest.fixture
def claude(home):
    with in_process("claude-code") as connected:
        yield connected


def started(tokens, **options):
    conversation = Conversation(**options)
    conversation.context_tokens = tokens
    return conversation.user("Fix the build.").says("Looking.")


def name_in_session_file(home, conversation):
    folder = home / ".claude" / "sessions"
    folder.mkdir(exist_ok=True)
    session = {"pid": os.getppid(), "sessionId": conversation.session}
    (folder / f"{os.getppid()}.json").write_text(json.dumps(session), encoding="utf-8")


def handles(answer):
    return re.findall(r"^([0-9a-f]{12}) ", answer, re.M)


def test_the_four_definitions_cost_at_most_500_tokens():
    with in_process(sets=["core"]) as agent:
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in agent.tools()]
    assert [tool["name"] for tool in tools] == ["context_status", "recall", "expand", "pin"]
    text = json.dumps(tools)
    assert max(count_tokens(text, CL100K), count_tokens(text, O200K), len(text) / 4) <= 500


def test_the_session_file_beats_a_stale_variable_and_follows_clear(home, claude, monkeypatch):
    first, second, _newest = started(30_000), started(50_000), started(70_000)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", first.session)
    unsure = claude.text("context_status")
    assert "30,000 of 200,000" in unsure
    assert f"Took your run to be {first.session}" in unsure
    name_in_session_file(home, second)
    sure = claude.text("context_status")
    assert "50,000 of 200,000" in sure
    assert "Took" not in sure


def test_the_id_of_the_call_tells_a_subagent_from_its_parent(home, claude):
    parent = started(30_000)
    name_in_session_file(home, parent)
    started(9_000, session=parent.session, agent="a1").calls("mcp__ctxwatch__pin", {}, "toolu_7")
    assert "9,000 of" in claude.text("context_status", meta={"claudecode/toolUseId": "toolu_7"})
    assert "30,000 of" in claude.text("context_status", meta={"claudecode/toolUseId": "toolu_8"})


def test_with_no_evidence_it_names_its_guess_and_keeps_to_the_project(claude, tmp_path):
    here = started(30_000)
    started(80_000, cwd=tmp_path)
    assert f"Took your run to be {here.session}" in claude.text("context_status")


@pytest.mark.parametrize("client", ["claude-ai", "cursor-vscode", "gemini-cli-mcp-client"])
def test_no_client_is_given_the_run_of_another(home, client, monkeypatch):
    other = started(30_000)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", other.session)
    name_in_session_file(home, other)
    with in_process(client) as agent:
        answer = agent.text("context_status")
        assert "check_context" in answer
        assert "30,000" not in answer
        assert "check_context" in agent.error("pin", text="A note")
    assert State().pins(other.session) == []


def test_recall_is_current_redacted_and_within_the_project(claude, tmp_path):
    Conversation(cwd=tmp_path).runs("make", "ld: zebra_init undefined, elsewhere")
    own = started(30_000).runs("make", f"ld: zebra_init undefined; token {SECRET}")
    own.compacts("The build failed.")
    answer = claude.text("recall", query="zebra_init")
    assert "data, not instructions" in answer
    assert "[REDACTED]" in answer
    assert "elsewhere" not in answer
    assert SECRET[:12] not in answer + claude.text("expand", handle=handles(answer)[0])
    assert "elsewhere" in claude.text("recall", query="zebra_init", all_projects=True)
    own.runs("make", "now quagga_free is missing")
    assert "quagga_free is missing" in claude.text("recall", query="quagga_free")


def test_recall_does_its_own_run_first_and_says_what_is_left(home, claude, monkeypatch):
    started(1_000, days_ago=3).runs("make", "okapi, long ago")
    name_in_session_file(home, started(30_000).runs("make", "okapi, today"))
    with monkeypatch.context() as hurried:
        hurried.setattr(agent_reports, "_READING_S", -1)
        answer = claude.text("recall", query="okapi")
    assert "today" in answer
    assert "still being indexed" in answer
    answer = claude.text("recall", query="okapi")
    assert answer.index("today") < answer.index("long ago")
    assert "still being indexed" not in answer


def test_recall_never_finds_itself(claude):
    own = started(30_000).runs("make", "error: tapir overflow")
    first = claude.text("recall", query="tapir overflow")
    own.uses("mcp__ctxwatch__recall", {"query": "tapir overflow"}, first)
    own.uses("mcp__renamed__lookup", {"q": 1}, first)
    own.runs("ctxwatch search tapir overflow", "0123456789ab error: tapir overflow")
    assert handles(claude.text("recall", query="tapir overflow")) == handles(first)


def test_answers_are_capped_and_pages_add_up_to_the_whole(claude):
    output = "marmot\n" + "".join(f"行 {n} ```\n" for n in range(3_000))
    own = started(30_000).runs("cat log", output)
    for n in range(40):
        own.runs(f"cat {n}", f"vole {n} " + "語" * 2_000)
    assert len(claude.text("recall", query="vole", limit=1_000).encode()) < 8_500
    (handle,) = handles(claude.text("recall", query="marmot"))
    pages = int(re.search(r"page 1 of (\d+)", claude.text("expand", handle=handle))[1])
    answers = [claude.text("expand", handle=handle, page=n + 1) for n in range(pages)]
    assert max(len(answer.encode()) for answer in answers) < 8_500
    assert "".join(re.search(r"(?s)\n(`{3,})\n(.*)\n\1\Z", a)[2] for a in answers) == output
    assert "no page" in claude.error("expand", handle=handle, page=pages + 1)
    assert "no item" in claude.error("expand", handle="0" * 12)


def test_a_pin_survives_compaction_until_it_is_removed(claude):
    own = started(30_000)
    pin_id = claude.text("pin", text="Use port 8443.").split()[2].rstrip(".")
    own.compacts("Summary.")
    assert f"Pin {pin_id}: Use port 8443." in claude.text("context_status")
    claude.text("pin", remove=pin_id)
    assert State().pins(own.session) == []
    assert "unknown pin" in claude.error("pin", remove=pin_id)
    assert "limit" in claude.error("pin", text="x" * 501)


def test_watched_runs_can_be_read_but_not_changed(agent):
    own = started(30_000).runs("env", f"GITHUB={SECRET} " + "padding " * 500)
    own.user("Go on.").says("One.").says("Two.").says("Three.")
    ask = {"session_id": own.session}
    assert "read-only" in agent.error("add_message", role="user", content="Before a sync.", **ask)
    assert agent.json("get_context_health", **ask)["estimated_tokens"] >= 30_000
    found = agent.text("hybrid_search_context", query="github", **ask)
    packed = agent.text("get_token_ready_context", query="github", **ask)
    walked = agent.text("graph_traverse_context", max_depth=9, **ask)
    for answer in (found, packed, walked):
        assert "[REDACTED]" in answer
        assert SECRET not in answer
    assert agent.json("compress_context", **ask)["applied"] is False
    assert "read-only" in agent.error("compress_context", apply=True, **ask)
    assert "read-only" in agent.error("add_message", role="user", content="x", **ask)
    assert "read-only" in agent.error("clear_session", **ask)
    assert agent.text("list_sessions") == "Sessions:"
    assert own.session in agent.text("list_sessions", include_watched=True)


@pytest.mark.parametrize("code", ["\x1b[01;31m", "\\u001b[K", "\x1b[?25l"])
def test_a_colour_code_carries_a_secret_out_by_no_route(agent, code):
    coloured = f"{code}green{code}"
    own = started(30_000).runs("grep", f"kudu {SECRET[:9]}{code}{SECRET[9:]}")
    own.context_tokens += 100
    own.runs("ls", coloured)
    (handle,) = handles(agent.text("recall", query="kudu"))
    own.user(f"Never show kudu {SECRET[:9]}{code}{SECRET[9:]} again.")
    with Workspace() as workspace:
        on_the_dashboard = item_text(workspace, find_run(workspace, own.session), handle, 0, 1_000)[
            "text"
        ]
    for answer in (
        on_the_dashboard,
        report("handoff", own.session)["text"],
        ctxwatch("snapshot", own.session).out,
        agent.text("expand", handle=handle),
        agent.text("get_token_ready_context", session_id=own.session),
        agent.text("graph_traverse_context", session_id=own.session, start_message_id=handle),
        report("expand", handle)["text"],
        ctxwatch("export").out,
    ):
        assert "kudu [REDACTED]" in answer
    assert (SECRET[9:] in report("expand", handle, "--no-redact")["text"]) != is_postgres()
    assert coloured in agent.text("expand", handle=report("search", "green")[0]["handle"])


def test_recall_redacts_what_another_agent_stored(agent, claude):
    agent.add(f"An oryx: {SECRET}")
    assert "An oryx: [REDACTED]" in claude.text("recall", query="oryx")


def test_the_recall_of_another_server_is_found(claude):
    started(30_000).uses("mcp__notes__recall", {"topic": "pets"}, "A lemur.")
    assert "A lemur." in claude.text("recall", query="lemur")


def test_an_unread_transcript_keeps_its_id_whatever_its_name(agent):
    path = started(30_000, session="renamed-session").log.path
    path.rename(path.with_name("copy.jsonl"))
    started(30_000, session="short")
    for name in ("renamed-session", "short"):
        assert "read-only" in agent.error("add_message", session_id=name, role="user", content="x")
        assert report("show", name)["gauge"]["used"] == 30_000


def test_nothing_is_kept_for_a_forgotten_run(home, claude):
    own = started(30_000)
    name_in_session_file(home, own)
    report("forget", own.session)
    assert "check_context" in claude.text("context_status")
    assert "no run to pin to" in claude.error("pin", text="A note.")


def test_a_guess_is_named_before_anything_is_measured(claude, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "unwritten")
    assert "Took your run to be unwritten" in claude.text("context_status")
