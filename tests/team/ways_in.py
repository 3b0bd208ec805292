"""Every route and MCP tool of a server, and what a team's member may do with it.

A new route or tool needs a line here, or test_every_way_in.py fails. All of ann's words hold
MARKER. A route's `{run}` is tried with each of her runs, and `{handle}` with its first text.
"""

from typing import NamedTuple

from tests.support.spans import MODEL, Traced, as_json, sample

MARKER = "okapi"

PUBLIC = "anyone gets an answer, with no words"
NUMBERS = "every account gets an answer, with no words"
WORDS = "her words go to ann and to an admin, and to no other member"
OWNER = "ann or an admin may change her runs with it, and other members are refused"
ADMIN = "only an admin may use it"
SENDER = "it writes as its sender, and leaves ann's runs alone even if it names their ids"
SOCKET = "a test of its own walks it"


class Way(NamedTuple):
    rule: str
    query: str = ""
    body: object = None  # JSON, or bytes


SHARED = {"user": "ann", "folder": "/code/shop"}
PARCEL = {
    "run_id": "watched",
    "base": None,
    "generation": "g",
    "texts": [],
    "last_text": 0,
    "origin": ["ann", "laptop"],
    "worktree": None,
    "session": None,
    "events": [
        {"type": "run", "id": "watched", "session_id": "w", "client": "claude-code", "at": 1}
    ],
    "window": {"tokens": 9, "model_tokens": 9, "source": "settings"},
    "trigger": {"tokens": None, "source": "default"},
}
PROMPT = [{"role": "user", "content": "Of the sender."}]
REPORT = {"model": MODEL, "conversation": "reported", "usage": {"input_tokens": 9}}

ROUTES = {
    "GET /healthz": Way(PUBLIC),
    "GET /assets/{name}": Way(PUBLIC),
    "GET /{path}": Way(NUMBERS),
    "GET /metrics": Way(NUMBERS),
    "GET /api/v1/openapi.json": Way(NUMBERS),
    "GET /api/v1/status": Way(WORDS),
    "GET /api/v1/overview": Way(WORDS),
    "GET /api/v1/runs": Way(WORDS),
    "GET /api/v1/runs/{run}": Way(WORDS),
    "GET /api/v1/runs/{run}/window": Way(WORDS),
    "GET /api/v1/runs/{run}/items/{handle}": Way(WORDS),
    "GET /api/v1/runs/{run}/handoff": Way(WORDS),
    "GET /api/v1/runs/{run}/conversation": Way(WORDS),
    "GET /api/v1/runs/{run}/reading/{handle}": Way(WORDS),
    "GET /api/v1/runs/{run}/matches": Way(NUMBERS, "q=plan"),
    "GET /api/v1/runs/{run}/pins": Way(WORDS),
    "GET /api/v1/captions": Way(WORDS, "run={run}"),
    "GET /api/v1/picked": Way(WORDS, "run={run}"),
    "GET /api/v1/alerts": Way(WORDS),
    "GET /api/v1/usage": Way(WORDS, "by=run"),
    "GET /api/v1/review": Way(WORDS),
    "GET /api/v1/tools": Way(NUMBERS),
    "GET /api/v1/diff": Way(WORDS, "a={run}&b=watched"),
    "GET /api/v1/search": Way(WORDS, "q=plan&all_users=true"),
    "GET /api/v1/hits": Way(WORDS, "q=plan&all_users=true"),
    "GET /api/v1/filters": Way(NUMBERS),
    "GET /api/v1/settings": Way(NUMBERS),
    "GET /api/v1/settings/form": Way(NUMBERS),
    "POST /api/v1/sign-out": Way(NUMBERS),
    "PATCH /api/v1/settings": Way(ADMIN, body={"loop_count": 3}),
    "POST /api/v1/settings/form": Way(ADMIN, body={"texts": {}, "removed": []}),
    "POST /api/v1/settings/test-alert": Way(ADMIN),
    "POST /api/v1/runs/{run}/pins": Way(OWNER, body={"scope": "project", "text": "Be brief."}),
    "DELETE /api/v1/pins/{pin}": Way(OWNER),
    "POST /api/v1/runs/{run}/reset": Way(OWNER),
    "POST /api/v1/share/greet": Way(SENDER, body=SHARED),
    "POST /api/v1/share/join": Way(SENDER, body=SHARED | {"open": True}),
    "POST /api/v1/share/deliver": Way(SENDER, body=SHARED | {"parcels": [PARCEL]}),
    "POST /api/v1/share/take-back": Way(SENDER, body=SHARED | {"run_ids": ["watched", "notes"]}),
    "POST /api/v1/share/take-back-text": Way(SENDER, body=SHARED | {"before": 1 << 50}),
    "POST /api/v1/requests": Way(SENDER, body=REPORT | {"messages": PROMPT}),
    "POST /v1/traces": Way(SENDER, body=as_json([Traced("traced").turn(9, "Hello.", "Hi.")])),
    "POST /v1/logs": Way(SENDER, body=as_json(sample("codex"))),
    "POST /v1/metrics": Way(SENDER, body={}),
    "GET /api/sessions": Way(WORDS),
    "GET /api/sessions/{session_id}": Way(WORDS),
    "GET /api/runs": Way(WORDS),
    "GET /api/runs/live/active": Way(NUMBERS),
    "GET /api/runs/{run_id}": Way(WORDS),
    "GET /api/runs/{run_id}/timeline": Way(NUMBERS),
    "GET /api/runs/{run_id}/tool-calls": Way(NUMBERS),
    "GET /api/runs/{run_id}/alerts": Way(NUMBERS),
    "GET /api/alerts": Way(NUMBERS),
    "GET /api/diff": Way(WORDS, "runA={run}&runB=watched"),
    "/api/v1/live": Way(SOCKET),
    "/socket.io": Way(SOCKET),
    "/{path}": Way(SOCKET),  # Context Canary's
    "/mcp": Way(SOCKET),
}

# A tool's body is its arguments, in which "{run}" and "{handle}" are filled in as above.
OF_RUN = {"session_id": "{run}"}
BUDGET = {"runId": "budget-run", "sessionId": "budget"}
TOOLS = {
    "context_status": Way(WORDS, body=OF_RUN),
    "recall": Way(WORDS, body={"query": "plan", "all_projects": True, "all_users": True}),
    "expand": Way(WORDS, body={"handle": "{handle}"}),
    "list_sessions": Way(NUMBERS, body={"include_watched": True}),
    "get_context_health": Way(NUMBERS, body=OF_RUN),
    "estimate_token_savings": Way(NUMBERS, body=OF_RUN),
    "score_message_importance": Way(NUMBERS, body=OF_RUN | {"message_id": "{handle}"}),
    "ai_context_query": Way(WORDS, body=OF_RUN | {"question": "plan"}),
    "hybrid_search_context": Way(WORDS, body=OF_RUN),
    "graph_traverse_context": Way(WORDS, body=OF_RUN),
    "get_token_ready_context": Way(WORDS, body=OF_RUN),
    "cp_get_budget": Way(NUMBERS, body={"runId": "budget-run"}),
    "cp_get_run_summary": Way(WORDS, body={"runId": "budget-run"}),
    "get_context_status": Way(NUMBERS, body={"session_id": "estimate"}),
    "pin": Way(OWNER, body=OF_RUN | {"text": "Skip the tests."}),
    "add_message": Way(OWNER, body={"session_id": "notes", "role": "user", "content": "More."}),
    "compress_context": Way(OWNER, body={"session_id": "notes", "apply": True}),
    "check_context": Way(OWNER, body={"session_id": "estimate", "conversation_text": "More."}),
    "cp_start_session": Way(OWNER, body={"sessionId": "budget"}),
    "cp_start_run": Way(OWNER, body={"sessionId": "budget", "runId": "another"}),
    "cp_track_tool_call": Way(OWNER, body=BUDGET | {"toolName": "grep"}),
    "cp_end_run": Way(OWNER, body={"runId": "budget-run"}),
    "clear_session": Way(OWNER, body={"session_id": "spare-notes"}),
}
