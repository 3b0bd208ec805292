from datetime import datetime, timedelta
from uuid import UUID

import pytest

from ctxwatch.compat.contextpulse import shapes
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import budget_sessions
from tests.mcp_server.support import in_process, on_stdio
from tests.memory.transcripts import Conversation
from tests.support.command import eventually, report


def words(tokens):
    return " word" * tokens


def begin(agent, limit=1_000):
    agent.json("cp_start_session", sessionId="b", contextLimit=limit)
    agent.json("cp_start_run", sessionId="b", runId="r", label="First")


def track(agent, tool="read", **arguments):
    return agent.json("cp_track_tool_call", runId="r", sessionId="b", toolName=tool, **arguments)


def test_counts_and_shapes_survive_a_restart_and_an_end(agent):
    begin(agent)
    assert agent.json("cp_start_session", sessionId="b", contextLimit=5)["contextLimit"] == 1_000
    tracked = track(agent, arguments={"a": 1}, output=words(90), durationMs=12.4)
    assert len(tracked.pop("toolCallId")) == 36
    budget = {"used": 100, "limit": 1_000, "percentUsed": 10}
    counts = {"inputTokens": 1 + 5 + 4, "outputTokens": 90, "totalTokens": 100}
    assert tracked == {**counts, "budget": budget, "budgetStatus": "ok", "alert": None}
    assert agent.json("cp_end_run", runId="r") == {"ended": True, "runId": "r"}
    with in_process() as later:
        assert later.json("cp_start_run", sessionId="b", runId="r") == {"runId": "r"}
        assert later.json("cp_get_budget", runId="r") == {
            **budget,
            "status": "ok",
            "remaining": 900,
        }
        summary = later.json("cp_get_run_summary", runId="r")
    assert (summary["label"], summary["toolCallCount"], summary["budget"]) == ("First", 1, budget)
    assert [(point["used"], point["pct"]) for point in summary["timeline"]] == [(100, 10)]
    shown = report("show", "r")
    assert (shown["gauge"]["used"], shown["gauge"]["window"]) == (100, 1_000)
    assert (shown["ledger"]["tool_inputs"], shown["ledger"]["tool_results"]) == (10, 90)
    assert [(call["tokens"], call["duration_ms"]) for call in shown["tool_calls"]] == [(100, 12)]
    with Workspace() as workspace:
        assert shapes.session(workspace, "b")["endedAt"] == shown["run"]["ended_at"] is not None
        report("forget", "r")
        assert budget_sessions.get(workspace.db, "b") is None


def test_what_is_left_out_is_made_up_or_counts_as_nothing(agent):
    session = agent.json("cp_start_session")
    ids = {"sessionId": session["sessionId"], **agent.json("cp_start_run", **session)}
    bare = agent.json("cp_track_tool_call", toolName="read", **ids)
    assert {UUID(each).version for each in (*ids.values(), bare["toolCallId"])} == {4}
    assert (session["contextLimit"], bare["inputTokens"], bare["outputTokens"]) == (200_000, 5, 0)
    as_text, as_value = (
        agent.json("cp_track_tool_call", toolName="read", output=output, durationMs=60_000, **ids)
        for output in ('{"a":[1,2]}', {"a": [1, 2]})
    )
    assert as_text["outputTokens"] == as_value["outputTokens"] > 0
    with Workspace() as workspace:
        *slow, instant = shapes.tool_calls(workspace, ids["runId"])
    began, ended = (datetime.fromisoformat(slow[0][key]) for key in ("startedAt", "completedAt"))
    assert (ended - began, instant["durationMs"]) == (timedelta(minutes=1), 0)


def test_a_summary_past_the_limit_and_the_next_run_from_zero(agent):
    begin(agent)
    track(agent, output=words(1_229))
    budget = {"used": 1_234, "limit": 1_000, "percentUsed": 123.4}
    assert agent.json("cp_get_budget", runId="r")["remaining"] == -234
    text = agent.text("cp_get_run_summary", runId="r")
    summary = agent.json("cp_get_run_summary", runId="r")
    assert " " not in text
    assert summary.pop("startedAt") <= summary["timeline"][0].pop("at")
    assert summary == {
        "runId": "r",
        "label": "First",
        "totalInputTokens": 5,
        "totalOutputTokens": 1_229,
        "totalTokens": 1_234,
        "toolCallCount": 1,
        "budget": budget,
        "budgetStatus": "overflow",
        "timeline": [{"used": 1_234, "pct": 123.4}],
    }
    assert agent.error("cp_get_run_summary", runId="none") == '{"error":"Run not found"}'
    agent.json("cp_start_run", sessionId="b", runId="next")
    assert agent.json("cp_get_budget", runId="next")["used"] == 0


def test_each_level_is_sent_once_with_no_watcher(webhook, monkeypatch):
    monkeypatch.setenv("CONTEXT_LIMIT", "1000")
    with on_stdio("--tools", "budget", "--compat", "contextpulse") as agent:
        begin(agent, limit=None)
        sizes = {"a": 695, "b": 5, "c": 185, "d": 95, "e": 20_000}
        alerts = [track(agent, tool, output=words(size))["alert"] for tool, size in sizes.items()]
        assert alerts == ["warning", "warning", "critical", "overflow", "overflow"]
        eventually(lambda: len(webhook.taken) >= 3)
    assert [kind.removeprefix("budget_") for kind in webhook.types] == alerts[1:4]


@pytest.mark.parametrize(
    ("rule", "told"), [("", [0, 0, 0, 0, 3, 4, 0]), ("same-call", [0, 0, 0, 0, 0, 0, 0])]
)
def test_the_agent_is_told_of_a_loop(rule, told, monkeypatch):
    monkeypatch.setenv("CTXWATCH_LOOP_RULE", rule)
    with in_process() as agent:
        begin(agent)
        answers = [track(agent, tool, arguments=n) for n, tool in enumerate("abaaaab")]
    assert [answer.get("loop", {"count": 0})["count"] for answer in answers] == told


def test_bad_budget_calls_write_nothing(agent):
    begin(agent)
    call = {"runId": "r", "sessionId": "b", "toolName": "t"}
    for tool in ("cp_get_budget", "cp_get_run_summary", "cp_end_run", "cp_track_tool_call"):
        assert "Run not found" in agent.error(tool, **call | {"runId": "nobody"})
    assert "nobody" in agent.error("cp_start_run", sessionId="nobody")
    assert "belongs to" in agent.error("cp_track_tool_call", **call | {"sessionId": "other"})
    assert "NUL" in agent.error("cp_track_tool_call", output={"deep": ["\0"]}, **call)
    assert "durationMs" in agent.error("cp_track_tool_call", durationMs=-1, **call)
    for limit in (0, -5):
        assert "contextLimit" in agent.error("cp_start_session", contextLimit=limit)
    assert "another id" in agent.error("add_message", session_id="r", role="user", content="x")
    assert [(each["run"]["id"], each["gauge"]["used"]) for each in report("runs")] == [("r", 0)]


def test_the_canary_keeps_an_estimated_run(agent):
    assert agent.text("get_context_status") == "🟢 Last known: 0 / 200,000 tokens (0.0%)"
    first = agent.text("check_context", conversation_text=words(140_000))
    assert first.startswith("🟡 **Context Usage: 140,000 / 200,000 tokens (70.0%)**\n\n")
    agent.text("check_context", conversation_text=words(40_000), append=True)
    assert agent.text("get_context_status") == "🔴 Last known: 180,000 / 200,000 tokens (90.0%)"
    (entry,) = report("status")
    assert (entry["gauge"]["used"], entry["gauge"]["measured"]) == (180_000, False)
    assert "100,000 /" in agent.text("check_context", conversation_text=words(100_000))
    assert "🟢 **Context Usage: 0 /" in agent.text("check_context")


def test_the_canarys_advice_follows_its_status_and_names_its_vocabulary(agent):
    agent.text("get_context_status")
    assert report("runs") == []  # so there is nothing to broadcast
    answers = [
        agent.text("check_context", conversation_text=words(tokens), window=100)
        for tokens in (69, 70, 89, 90)
    ]
    advice = [answer.partition("\n\n")[2] for answer in answers]
    assert "".join(answer[0] for answer in answers) == "🟢🟡🟡🔴"
    assert len(set(advice)) == 3
    assert all("estimate" in each and "OpenAI's cl100k_base" in each for each in advice)


def test_parallel_conversations_do_not_overwrite_each_other(agent):
    agent.text("check_context", conversation_text=words(10))
    with in_process() as other:
        other.text("check_context", conversation_text=words(20))
        other.text("check_context", conversation_text=words(30), session_id="c", window=40)
    assert "10 / 200,000" in agent.text("get_context_status")
    assert agent.text("get_context_status", session_id="c").startswith("🟡 Last known: 30 / 40")


def test_a_client_with_a_transcript_gets_its_measured_gauge():
    Conversation().user("Hello.").says("Hello.")
    with in_process("claude-code") as agent:
        assert "20,000 / 200,000" in agent.text("get_context_status")
        assert "20,000 / 200,000" in agent.text("check_context")


def test_the_canary_asks_for_its_text_and_gives_no_all_clear_without(agent):
    (tool,) = (each for each in agent.tools() if each.name == "check_context")
    assert tool.input_schema["required"] == ["conversation_text"]
    assert agent.text("check_context").endswith("call again with conversation_text.")
