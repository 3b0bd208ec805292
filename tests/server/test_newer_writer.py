"""What a newer ctxwatch stored or exported still shows, as far as this one understands it."""

import json

import pytest

from ctxwatch.bar.scene import SceneBuilder, ServerState
from ctxwatch.ingest.workspace import Workspace
from tests.mcp_server.support import in_process
from tests.server.served import serving
from tests.support.command import contexts, ctxwatch, report
from tests.support.store import stored
from tests.support.transcripts import Claude

NEW_FIELDS = ["trace-1", [["nested", 1]], {"a": None}]
INNER_CALL = ["inner-1", "Grep", "walrus", "search", 2, False, 5]
CONTEXTS = [20_000, 150_000, 150_100, 150_200, 30_000, 31_000]


def rewrite(table, column, change):
    with Workspace() as workspace, (db := workspace.db).writing("s1"):
        for (old,) in db.rows(f"SELECT {column} FROM {table}"):
            new = json.dumps(change(json.loads(old)))
            db.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", [new, old])


def execute(statement):
    with Workspace() as workspace, workspace.db.writing("s1"):
        workspace.db.execute(statement)


def with_new_client():
    execute("UPDATE runs SET client = 'future-agent'")
    rewrite("sources", "position", lambda position: {**position, "client": "future-agent"})


def with_new_fields():
    def of_checkpoint(saved):
        saved["tracker"]["facts"] += NEW_FIELDS
        saved["tracker"]["later"] = saved["loops"]["later"] = saved["later"] = 1
        saved["loops"]["recent"] = [call + NEW_FIELDS for call in saved["loops"]["recent"]]
        window, trigger = [200_000, 200_000, "default"], [167_000, "default"]
        return {**saved, "limits": [window + NEW_FIELDS, trigger + NEW_FIELDS, "later"]}

    def of_event(kind, fields):
        if kind == "Item" and fields[3] == "tool_results":
            fields[13] = [INNER_CALL + NEW_FIELDS]
        return [kind, fields + NEW_FIELDS]

    rewrite("events", "batch", lambda batch: [of_event(*event) for event in batch])
    rewrite("runs", "checkpoint", of_checkpoint)
    execute("UPDATE runs SET host = 'elsewhere'")


def with_new_kinds():
    def of_event(kind, fields):
        if kind == "Item" and fields[3] == "assistant":
            fields[3] = "hologram"
        return [kind, fields]

    rewrite("events", "batch", lambda batch: [["Span", NEW_FIELDS], *(of_event(*e) for e in batch)])
    execute("UPDATE runs SET events = events + 1")
    execute("UPDATE texts SET kind = 'hologram' WHERE kind = 'assistant'")


def with_new_alerts_and_sources():
    execute("UPDATE alerts SET kind = 'drift', details = '{}' WHERE kind <> 'loop'")
    assert stored("SELECT 1 FROM alerts WHERE kind = 'drift'")
    limits = [[200_000, 200_000, "negotiated"], [167_000, "negotiated"]]
    rewrite("runs", "checkpoint", lambda saved: {**saved, "limits": limits})
    execute("UPDATE runs SET host = 'elsewhere'")


@pytest.fixture
def log(home):
    log = Claude(cwd=str(home)).prompt("Find the walrus.").reply(20_000, content="A narwhal.")
    for context in CONTEXTS[1:4]:
        log.bash(
            context, "pytest -x", "Exit code 1\nAssertionError: no walrus was found", failed=True
        )
    log.compact(150_200, trigger="manual").bash(30_000, "ls").reply(31_000)
    report("sync")
    assert len(stored("SELECT seq FROM events")) == 1
    return log


@pytest.fixture(
    params=[with_new_client, with_new_fields, with_new_kinds, with_new_alerts_and_sources]
)
def newer(request, log):
    request.param()


def test_commands(newer):
    assert contexts("s1") == CONTEXTS
    assert sum(report("show", "s1")["ledger"].values()) == 31_000
    for command in ("runs", "status"):
        assert [entry["gauge"]["used"] for entry in report(command)] == [31_000]
    (hit,) = report("search", "narwhal")
    for command, expected in {
        "runs": "31",
        "status": "31",
        "show s1 --full": "pytest -x",
        "usage --by client": "265,650",
        "diff s1 s1": "150",
        "handoff s1": "walrus",
        "snapshot s1": "31,000",
        "search narwhal": "narwhal",
        f"expand {hit['handle']}": "A narwhal.",
        "tools": "",
    }.items():
        outcome = ctxwatch(*command.split())
        assert (outcome.code, expected in outcome.out) == (0, True), (command, outcome)


def test_the_api_and_the_bar(newer, home):
    with serving(home, "serve") as server:
        server.wait_for_sync()
        overview = server.get("/api/v1/overview")
        assert {alert["kind"] for alert in overview["alerts"]} >= {"loop"}
        assert (
            SceneBuilder()
            .scene(ServerState("connected", overview=overview), None, 0)
            .followed.gauge["used"]
            == 31_000
        )
        detail = server.get("/api/v1/runs/s1")
        assert [each["context_tokens"] for each in detail["requests"]] == CONTEXTS
        assert (
            sum(item["tokens"] for item in server.get("/api/v1/runs/s1/window")["items"]) == 31_000
        )
        for path in (
            "v1/status",
            "v1/runs",
            "v1/alerts",
            "v1/captions?run=s1",
            "runs",
            "runs/s1/tool-calls",
        ):
            assert "s1" in json.dumps(server.get(f"/api/{path}")), path
        for path in (
            "/api/v1/usage",
            "/api/v1/tools",
            "/api/v1/filters",
            "/api/alerts",
            "/api/runs/s1/alerts",
            "/metrics",
        ):
            assert server.ask(path).status_code == 200, path


def test_mcp_tools(newer):
    with in_process() as agent:
        assert "31" in agent.text("context_status", session_id="s1")
        assert "narwhal" in agent.text("recall", query="narwhal", all_projects=True)
        assert "s1" in agent.text("list_sessions", include_watched=True)
        assert "ls" in agent.text("get_token_ready_context", session_id="s1")


def test_its_export_can_be_imported(newer, log, home):
    report("export", "-o", home / "out.jsonl")
    log.path.unlink()
    execute("DELETE FROM runs")

    assert report("import", home / "out.jsonl")["imported"] == ["s1"]
    assert contexts("s1") == CONTEXTS


def test_an_unknown_client_is_named_and_its_cursor_is_left_alone(log, monkeypatch):
    monkeypatch.setenv("COLUMNS", "140")  # a narrow table leaves the client out
    with_new_client()
    ((before,),) = stored("SELECT position FROM sources")
    log.reply(32_000)
    detail = report("show", "s1")

    assert "future-agent" in ctxwatch("status").out
    assert "upgrade" in detail["gauge"]["note"]
    assert "does not know the client 'future-agent'" in detail["problems"][0]
    assert json.loads(stored("SELECT position FROM sources")[0][0]) == json.loads(before)


def test_known_fields_of_an_inner_call_are_kept(log):
    with_new_fields()
    call = report("show", "s1")["tool_calls"][0]

    assert (call["id"], call["name"], call["duration_ms"]) == ("inner-1", "Grep", 5)


def test_a_newer_export_is_imported_and_what_is_left_out_is_named(log, home):
    header, run, *lines = map(json.loads, ctxwatch("export").out.splitlines())
    run |= {"client": "future-agent", "events": run["events"] + 1, "branch": "main"}
    for line in lines:
        line["trace"] = NEW_FIELDS
        if line.get("kind") == "assistant":
            line["kind"] = "hologram"
        elif line.get("kind") == "tool_results":
            line["inner_calls"] = [{"id": "i", "tool": "Grep", "label": "", "trace": NEW_FIELDS}]
    event, other = {"type": "span", "at": 1}, {"type": "bookmark"}
    file = home / "newer.jsonl"
    text = "\n".join(map(json.dumps, [header, run, event, other, *lines]))
    file.write_text(text, encoding="utf-8")
    log.path.unlink()
    execute("DELETE FROM runs")

    first, again = report("import", file), report("import", file)
    assert first["imported"] == again["unchanged"] == ["s1"]
    assert "2 lines" in first["skipped"][0]["reason"]
    assert "'span'" in first["skipped"][0]["reason"]
    assert contexts("s1") == CONTEXTS
    assert {call["name"] for call in report("show", "s1")["tool_calls"]} == {"Grep"}
    assert len(report("search", "narwhal")) == 1
