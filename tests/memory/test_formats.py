"""Every version's store and export still give what scripts/format_fixtures.py put in."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ctxwatch.reports.export import VERSION
from ctxwatch.store.schema import MIGRATIONS
from tests.mcp_server.support import in_process
from tests.support.command import report
from tests.support.store import stored

FORMATS = Path(__file__).parents[1] / "fixtures" / "formats"


def check_content():
    listed = {entry["run"]["id"]: entry for entry in report("runs")}
    assert {
        run_id: (entry["run"]["client"], entry["run"]["parent_id"], entry["gauge"]["used"])
        for run_id, entry in listed.items()
    } == {
        "shop": ("claude-code", None, 25_000),
        "shop:scout": ("claude-code", "shop", 9_000),
        "billing": ("codex", None, 30_000),
        "budget": ("mcp-budget", None, 100),
        "notes": ("mcp-memory", None, 9),
    }
    assert {(e["run"]["user"], e["run"]["host"]) for e in listed.values()} == {("ci", "runner")}
    assert listed["billing"]["gauge"]["window"] == 258_400

    shop = report("show", "shop")
    contexts = [20_000, 120_000, 120_100, 120_200, 25_000]
    assert [request["context_tokens"] for request in shop["requests"]] == contexts
    assert [(call["label"], call["failed"]) for call in shop["tool_calls"]] == [
        ("cat .env", False),
        *[("make", True)] * 3,
    ]
    assert [(loop["label"], loop["count"]) for loop in shop["loops"]] == [("make", 3)]
    [compaction] = shop["compactions"]
    assert compaction["tokens_before"] == 120_300
    assert report("expand", compaction["summary_handle"])["text"] == "So far: café ☕"
    assert sum(shop["ledger"].values()) == 25_000
    assert sorted(stored("SELECT kind FROM alerts")) == [("loop",), ("warning",)]

    totals = report("usage")["totals"]
    assert totals["input_tokens"] + totals["cache_read_tokens"] == sum(contexts) + 9_000 + 30_000
    assert (totals["output_tokens"], totals["requests"]) == (6 * 10 + 50, 7)
    hits = report("search", "quokka", "--all-projects", "--all-users")
    assert hits[0]["text"] == "quokka password=[REDACTED]"

    with in_process() as agent:  # and a run can go on from where it was
        ids = {"sessionId": "nightly", "runId": "budget"}
        budget = agent.json("cp_track_tool_call", toolName="read", **ids)["budget"]
        assert budget == {"used": 105, "limit": 1_000, "percentUsed": 10.5}
        agent.add("Thanks.", session_id="notes")
        assert agent.json("get_token_ready_context", session_id="notes")["context_text"] == (
            "[USER] The wombat is blue.\n\n[ASSISTANT] Noted.\n\n[USER] Thanks."
        )
    return hits[0]["handle"]


@pytest.mark.sqlite_only("the fixture is a dump of SQLite")
@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_store(home, version):
    (home / "ctxwatch").mkdir()
    with closing(sqlite3.connect(home / "ctxwatch" / "store.db")) as db:
        db.executescript((FORMATS / f"store-{version}.sql").read_text(encoding="utf-8"))
    handle = check_content()
    assert "hunter2hunter2" in report("expand", handle, "--no-redact")["text"]
    assert stored("SELECT channel FROM outbox") == [("webhook",)] * 2
    assert stored("PRAGMA user_version") == [(len(MIGRATIONS),)]

    def columns():
        return stored(
            """SELECT t.name, c.name, c.type FROM sqlite_master t
            LEFT JOIN pragma_table_info(t.name) c ORDER BY 1, 2"""
        )

    migrated = columns()
    for path in (home / "ctxwatch").glob("store.db*"):
        path.unlink()
    assert report("runs") == []
    assert migrated == columns(), "the schema has changed, and no migration has been added"


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_an_export(version, monkeypatch):
    monkeypatch.setenv("CTXWATCH_USER_NAME", "ci")  # in a team, no other user may add to a session
    assert len(report("import", FORMATS / f"export-{version}.jsonl")["imported"]) == 5
    check_content()
    assert "Deploy on Friday." in report("handoff", "shop")["text"]
