"""`import --from-contextpulse`, on tables laid out as that tool's are."""

import pytest

from tests.mcp_server.support import in_process
from tests.server.served import serving
from tests.support.command import failure, report
from tests.support.services import everything_in, query

TABLES = """
CREATE TABLE public.cp_sessions (session_id text PRIMARY KEY, started_at timestamptz DEFAULT now(),
    ended_at timestamptz, context_limit int DEFAULT 200000, label text);
CREATE TABLE public.cp_runs (run_id text PRIMARY KEY, session_id text REFERENCES cp_sessions,
    label text, started_at timestamptz DEFAULT now(), ended_at timestamptz);
CREATE TABLE public.cp_tool_calls (tool_call_id text PRIMARY KEY, run_id text REFERENCES cp_runs,
    session_id text, tool_name text, arguments jsonb, output jsonb, input_tokens int DEFAULT 0,
    output_tokens int DEFAULT 0, total_tokens int DEFAULT 0, duration_ms int,
    started_at timestamptz DEFAULT now(), completed_at timestamptz);
INSERT INTO cp_sessions VALUES ('one', '2026-03-01T10:00Z', NULL, 1000, 'A session'),
    ('zero', '2026-03-01T11:00Z', NULL, 0, NULL);
INSERT INTO cp_runs VALUES ('r1', 'one', 'A run', '2026-03-01T10:01Z', '2026-03-01T10:09Z'),
    ('empty', 'zero', NULL, '2026-03-01T11:01Z', NULL);
INSERT INTO cp_tool_calls VALUES
    ('c2', 'r1', 'one', 'search', NULL, '{"hits": ["okapi"]}', 50, 300, 350, NULL,
        '2026-03-01T10:03Z', NULL),
    ('c1', 'r1', 'one', 'read', '{"path": "a.txt"}', '"Some text."', 10, 390, 400, 250,
        '2026-03-01T10:02Z', '2026-03-01T10:02:00.25Z');
"""


@pytest.fixture
def pulse(url):
    query(url, TABLES)
    return url


def test_its_runs_come_whole_and_nothing_changes_there(pulse, home):
    before = everything_in(pulse)
    assert report("import", "--from-contextpulse", pulse)["imported"] == ["r1", "empty"]
    assert report("import", "--from-contextpulse", pulse)["unchanged"] == ["r1", "empty"]
    assert everything_in(pulse) == before

    assert report("search", "okapi", "--all-projects")[0]["text"] == '{"hits":["okapi"]}'
    with serving(home, "serve") as server:
        run, calls = server.get("/api/runs/r1"), server.get("/api/runs/r1/tool-calls")
        assert server.get("/api/sessions/one")["label"] == "A session"
        assert [each["alertType"] for each in server.get("/api/runs/r1/alerts")] == ["warning"]
    assert run["budget"] == {"used": 750, "limit": 1000, "percentUsed": 75}
    assert (run["label"], run["endedAt"]) == ("A run", "2026-03-01T10:09:00.000Z")
    fields = ("toolCallId", "toolName", "inputTokens", "outputTokens", "durationMs")
    assert [tuple(map(call.get, fields)) for call in calls] == [
        ("c1", "read", 10, 390, 250),
        ("c2", "search", 50, 300, 0),
    ]


def test_into_the_same_database_and_again_with_a_new_call(pulse, join):
    join(pulse)
    report("import", "--from-contextpulse", pulse)
    query(pulse, "INSERT INTO cp_tool_calls VALUES ('c3', 'empty', 'zero', 'ls', NULL, NULL, 7, 0)")

    assert report("import", "--from-contextpulse", pulse)["imported"] == ["empty"]
    with in_process() as agent:
        budget = agent.json("cp_get_budget", runId="empty")
    assert (budget["used"], budget["limit"]) == (7, 200_000)


def test_its_set_up_works_unchanged(pulse, home):
    variables = {"DATABASE_URL": pulse, "API_PORT": "0"}
    with serving(home, "serve", "--compat", "contextpulse", **variables) as server:
        assert server.get("/api/v1/overview")["team_user"]
    assert query(pulse, "SELECT COUNT(*) FROM ctxwatch.runs") == [(0,)]


def test_a_database_without_its_tables(url):
    assert "none of ContextPulse's tables" in failure("import", "--from-contextpulse", url)
    assert "either a FILE" in failure("import", code=2)
