import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mcp_server.support import in_process, on_stdio
from tests.memory.transcripts import SECRET
from tests.support.command import eventually, report
from tests.support.store import is_postgres

S = {"session_id": "s"}


def fill(agent, rounds=12):
    ids = {"task": agent.add("Port the shop to the new API."), "outputs": []}
    ids["rule"] = agent.add("Never touch the payments table.")
    ids["pinned"] = agent.add("The sky is blue.", "assistant", pinned=True)
    for n in range(rounds):
        agent.add(f"Running step {n}. " + "Some musing. " * 10, "assistant")
        ids["outputs"].append(agent.add(f"marker{n} " + "log line " * 400, "tool"))
    return ids


def window(agent):
    return agent.json("get_token_ready_context", mode="recent", token_budget=10**6, **S)


def health(agent):
    return agent.json("get_context_health", **S)


def test_the_formats_of_the_original(agent):
    added = agent.result("add_message", role="user", content="hello world", **S)
    form = r"Added message (\w+) \(importance=(\d\.\d\d), ~2 tokens\)"
    message_id, importance = re.fullmatch(form, added.content[0].text).groups()
    assert added.structured_content["message_id"] == message_id
    agent.add(f"The key is {SECRET}", "assistant")
    scored = agent.text("score_message_importance", message_id=message_id, **S)
    assert scored == f"Message {message_id} importance = {importance}"
    assert agent.text("list_sessions") == "Sessions:\n- s"
    saving = r"Original: ~(\d+) tokens\nAfter compression: ~\1 tokens\nSaved: 0 tokens \(0\.0%\)"
    assert re.fullmatch(saving, agent.text("estimate_token_savings", **S))
    best = agent.json("hybrid_search_context", query="hello", **S)[0]
    assert list(best) == ["message_id", "role", "content", "score", "reason"]
    assert agent.json("ai_context_query", question="hello?", **S)[0]["message_id"] == message_id
    packed = agent.json("get_token_ready_context", **S)
    key = "[REDACTED]" if is_postgres() else SECRET
    assert packed["context_text"] == f"[USER] hello world\n\n[ASSISTANT] The key is {key}"
    assert (packed["token_budget"], packed["source"], packed["message_count"]) == (
        2000,
        "hybrid",
        2,
    )
    assert SECRET not in report("search", "key")[0]["text"]


def test_the_fields_of_the_original_and_sessions_that_keep_apart(agent):
    assert agent.text("list_sessions") == "Sessions:"
    rule, chat = agent.add("Critical: remember the deadline."), agent.add("Hm.", "assistant")
    agent.add("Another session's deadline.", session_id="other")
    fields = {
        "get_context_health": "session_id message_count estimated_tokens health_score warnings"
        " suggestions",
        "compress_context": "original_tokens compressed_tokens tokens_saved savings_percent summary"
        " kept_message_ids",
        "get_token_ready_context": "session_id token_budget used_tokens message_count context_text"
        " source",
    }
    for tool, names in fields.items():
        assert list(agent.json(tool, **S))[:6] == names.split()
    assert health(agent)["message_count"] == 2
    found = agent.json("hybrid_search_context", query="deadline", **S)
    assert found[0]["message_id"] == rule and {each["message_id"] for each in found} <= {rule, chat}
    assert agent.json("graph_traverse_context", **S)[0]["message_id"] == rule
    agent.text("clear_session", session_id="other")
    assert agent.text("list_sessions") == "Sessions:\n- s"


def test_with_no_query_the_important_and_the_recent_come_first(agent):
    ids = [agent.add(f"Small talk {number}.", "assistant") for number in range(4)]
    ids += [agent.add("Critical: remember the final decision."), agent.add("Hm.", "assistant")]
    found = agent.json("hybrid_search_context", top_k=3, **S)
    assert [each["message_id"] for each in found] == [ids[4], ids[5], ids[3]]


def test_any_folder_reaches_a_session_and_clearing_frees_its_id(agent, tmp_path, monkeypatch):
    agent.add("An aardvark.")
    monkeypatch.chdir(tmp_path)
    with in_process("another-client") as other:
        assert other.json("hybrid_search_context", query="aardvark", **S)
        assert other.text("clear_session", **S) == "Cleared session s"
    assert "unknown session" in agent.error("get_context_health", **S)
    agent.add("A badger.")
    assert agent.json("hybrid_search_context", query="aardvark", **S) == []
    report("forget", "s")
    agent.add("A civet.")
    assert window(agent)["context_text"] == "[USER] A civet."


def test_an_answer_is_found_by_the_words_of_its_question(agent):
    for n in range(20):
        agent.add(f"Unrelated remark {n}.", "assistant")
    question, answer = agent.add("Which database did we pick?"), agent.add("Postgres.", "assistant")
    found = agent.json("hybrid_search_context", query="pick database", top_k=2, **S)
    assert [each["message_id"] for each in found] == [question, answer]


def test_each_mode_packs_its_own_choice(agent):
    agent.add("Critical: remember the deadline.")
    agent.add("A capybara sat in config.yaml.", "assistant")
    for n in range(30):
        agent.add(f"Small talk number {n}, no more.", "assistant")

    def packed(**ask):
        return agent.json("get_token_ready_context", token_budget=16, **ask, **S)["context_text"]

    assert "number 29" in packed(mode="recent")
    assert "Critical" in packed(mode="important")
    assert "capybara" in packed(query="capybara")
    assert "capybara" in packed(mode="graph", query="capybara")


def test_every_edge_is_real_and_named(agent):
    start = agent.add("Why does src/cart.py raise a zeppelin fault?")
    reply = agent.add('{"run": "pytest"}', "assistant", tool_call_id="c1")
    agent.add("A note.", "system")
    result = agent.add("1 failed", "tool", tool_call_id="c1")
    for n in range(6):
        agent.add(f"Other {n}: lib/cart.pyc", "system")
    same_file = agent.add("Edited /work/src/cart.py", "system")
    same_term = agent.add("The zeppelin is grounded.", "system")
    walked = agent.json("graph_traverse_context", start_message_id=start, **S)
    edges = {m["message_id"]: (m["edge"], m["from_message_id"], m["via"]) for m in walked}
    assert edges[reply] == ("reply", start, None)
    assert edges[result] == ("call_and_result", reply, None)
    assert edges[same_file] == ("same_file", start, "src/cart.py")
    assert edges[same_term] == ("shared_terms", start, "zeppelin")
    assert len(edges) == 5
    assert len(agent.json("graph_traverse_context", max_depth=0, **S)) == 1


def test_a_plan_masks_old_output_first_and_changes_nothing(agent):
    ids = fill(agent)
    before = health(agent)
    planned = agent.json("compress_context", **S)
    assert health(agent) == before
    assert planned["original_tokens"] == before["estimated_tokens"] > 8_000
    assert planned["compressed_tokens"] <= 0.4 * planned["original_tokens"]
    assert planned["dropped_message_ids"] == []
    assert planned["masked_message_ids"] == ids["outputs"][: len(planned["masked_message_ids"])]
    assert planned["summary"].startswith("Compressed history highlights:")


def test_applying_improves_health_loses_nothing_and_can_be_undone(agent):
    ids = fill(agent)
    states = [(health(agent), window(agent))]
    for ratio in (0.4, 0.5):
        applied = agent.json("compress_context", apply=True, target_ratio=ratio, **S)
        states.append((health(agent), window(agent)))
        shown = report("show", "s")
        assert applied["compressed_tokens"] == shown["gauge"]["used"]
        assert applied["compressed_tokens"] == states[-1][0]["estimated_tokens"]
        assert states[-1][0]["health_score"] > states[-2][0]["health_score"]
        assert not shown["ledger"]["unattributed"]
    assert states[0][0]["warnings"]
    assert not states[-1][0]["warnings"]
    assert {ids["task"], ids["rule"], ids["pinned"]} <= set(states[-1][1]["message_ids"])
    assert "marker0 log" not in states[-1][1]["context_text"]
    found = agent.json("hybrid_search_context", query="marker0", **S)[0]
    assert found["message_id"] == ids["outputs"][0]
    assert "marker0 log" in agent.text("expand", handle=found["message_id"])
    for earlier in reversed(states[:-1]):
        agent.json("compress_context", undo=True, **S)
        assert (health(agent), window(agent)) == earlier
    assert "no compression to undo" in agent.error("compress_context", undo=True, **S)


def test_a_setting_compresses_by_itself(monkeypatch):
    monkeypatch.setenv("CTXWATCH_AUTO_COMPRESS_BELOW", "65")
    with in_process() as agent:
        fill(agent, 20)
        assert health(agent)["health_score"] >= 65
        assert agent.json("compress_context", undo=True, **S)["health_score"] < 65


def test_a_given_window_replaces_the_8000(agent):
    agent.add("word " * 9_000, window=100_000)
    assert health(agent)["warnings"] == []
    assert report("show", "s")["gauge"]["window"] == 100_000


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("add_message", {"role": "user", "content": "a\0b"}, "NUL"),
        ("add_message", {"role": "user", "content": "é" * 5_000_001}, "10 MB"),
        ("add_message", {"role": "wizard", "content": "a"}, "role"),
        ("add_message", {"role": "user"}, "content is required"),
        ("add_message", {"role": "user", "content": "a", "session_id": "a\n- b"}, "one line"),
        ("get_token_ready_context", {"token_budget": -1}, "token_budget"),
        ("get_token_ready_context", {"mode": "magic"}, "hybrid"),
        ("compress_context", {"target_ratio": 1.5}, "target_ratio"),
        ("hybrid_search_context", {"top_k": True}, "top_k"),
        ("hybrid_search_context", {"session_id": "nobody"}, "nobody"),
        ("clear_session", {"session_id": "nobody"}, "nobody"),
        ("score_message_importance", {"message_id": "nothing"}, "nothing"),
        ("graph_traverse_context", {"start_message_id": "nothing"}, "nothing"),
        ("add_context", {}, "Unknown tool: add_context"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_writes_nothing(agent, tool, arguments, cause):
    agent.add("One.")
    assert cause in agent.error(tool, **S | arguments)
    assert agent.text("list_sessions") == "Sessions:\n- s"
    assert health(agent)["message_count"] == 1


def test_the_documented_rule_is_loaded_through_its_entry_point(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "memory.md").read_text(encoding="utf-8")
    source = re.search(r"(?s)```python\n(.*?)```", page)[1]
    group, entry = re.search(r'entry-points\."(.*)"\]\n(.*)', page).groups()
    (tmp_path / "ticket_rules.py").write_text(source, encoding="utf-8")
    info = tmp_path / "ticket_rules-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: ticket-rules\nVersion: 1\n", encoding="utf-8")
    entries = [f"[{group}]", entry.replace('"', ""), "broken = no_such_module:rule"]
    (info / "entry_points.txt").write_text("\n".join(entries), encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with on_stdio() as agent:
        plain, ticket = (
            agent.result("add_message", role="user", content=text, **S).structured_content
            for text in ("See the shop.", "See SHOP-42.")
        )
    assert ticket["importance"] == pytest.approx(plain["importance"] + 0.3)
    assert "names the ticket SHOP-42" in ticket["reasons"]


def test_plain_orders_outlast_a_compression_and_small_talk_does_not(agent):
    agent.add("Port the shop.")
    orders = ["Use tabs.", "Answer in French.", "Good. Please keep the old API.", "- No new files"]
    kept = {agent.add(order) for order in orders}
    chat = {agent.add(text) for text in ("Thanks!", "What is the use of it?", "Useful.")}
    for number in range(8):
        agent.add(f"Musing {number}. " * 50, "assistant")
    agent.add("Go on.")
    plan = agent.json("compress_context", target_ratio=0.1, **S)
    assert kept <= set(plan["kept_message_ids"])
    assert chat <= set(plan["dropped_message_ids"])


def test_the_graph_after_a_compression(agent):
    for number in range(30):
        agent.add(
            f"Turn {number} on cart.py. " + "Musing. " * 40, ("user", "assistant")[number % 2]
        )
    dropped = agent.json("compress_context", apply=True, **S)["dropped_message_ids"]
    packed = agent.json("get_token_ready_context", mode="graph", token_budget=10**6, **S)
    assert len(packed["message_ids"]) > 1
    assert set(dropped).isdisjoint(packed["message_ids"])
    summary = agent.json("hybrid_search_context", query="highlights", **S)[0]["message_id"]
    walked = agent.json("graph_traverse_context", start_message_id=summary, **S)
    assert [each["edge"] for each in walked[:2]] == ["start", "same_file"]


def test_a_pinned_message_shows_as_its_text_until_that_is_pruned(agent):
    agent.add("The sky is blue.", pinned=True)
    assert agent.text("context_status", **S).endswith(": The sky is blue.")
    eventually(lambda: report("prune", "--older-than", "0h")["items"])
    assert window(agent)["context_text"] == ""
    assert agent.json("hybrid_search_context", **S) == []


def test_prune_wipes_the_traces_of_a_cleared_session(agent, home):
    def stored():
        # In another process: closing a file here would drop the server's locks on it.
        read = "import sys; [sys.stdout.buffer.write(open(p, 'rb').read()) for p in sys.argv[1:]]"
        files = [*(home / "ctxwatch").glob("*.db"), *(home / "ctxwatch").glob("*-wal")]
        return subprocess.check_output([sys.executable, "-c", read, *files])

    agent.add("qqxzvkwjq")
    assert agent.json("hybrid_search_context", query="qqxzvkwjq", **S)
    agent.text("clear_session", **S)
    assert report("prune")["items"] == 0
    assert b"qqxzvkwjq" not in stored()
