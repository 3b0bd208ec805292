"""Walks every route, socket and MCP tool as a stranger, a member, the owner and an admin.

The ways and their rules are listed in ways_in.py.
"""

import json
import os
import re
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import pytest
from fastapi.routing import iter_route_contexts
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ctxwatch.cli.assembly import mcp_tools, web_app
from ctxwatch.core import events as ev
from ctxwatch.core.viewer import Viewer
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.server.access import LOOPBACK, Access
from ctxwatch.store.scoping import SCOPED_TABLES
from tests.server.served import scratch_environment, serving
from tests.support.command import ctxwatch, eventually, report
from tests.support.services import query, store_in
from tests.support.spans import Traced, as_json
from tests.support.transcripts import Claude, prose
from tests.team import ways_in as ways
from tests.team.accounts import add_user, agent_at, bearer, laptop
from tests.team.ways_in import ADMIN, MARKER, NUMBERS, OWNER, PUBLIC, SENDER, SOCKET, WORDS

PLAN = f"Plan the {MARKER} work"
# The admin first, to fill every cache, and the owner last, in case the member emptied one.
READERS = ("lead", "bo", "ann")


def plant_transcript(name):
    log = Claude(name, start=time.time() + 1, gitBranch=f"{MARKER}-branch")
    log.prompt(f"{PLAN}, and never touch {MARKER}.py.")
    log.write({"type": "ai-title", "aiTitle": f"Title of {MARKER}"})
    for step in range(8):
        path = f"/code/shop/{MARKER}{step % 2}.py"
        log.call(30_000 + 9_000 * step, "Read", {"file_path": path}, prose(30_000, MARKER))
    log.call(105_000, "mcp__docs__find", {"query": MARKER}, f"found {MARKER}")
    log.reply(106_000, content=f"The {MARKER} is done.").compact(110_000, f"Summary of {MARKER}.")
    helper = log.subagent("a")
    helper.path.with_suffix(".meta.json").write_text(json.dumps({"description": f"Find {MARKER}"}))
    helper.prompt(PLAN).reply(9_000)
    for _ in range(4):
        log.bash(125_000, f"pytest {MARKER}", f"Error: no {MARKER}", failed=True)


def plant_through_tools(server):
    with agent_at(server, server.tokens["ann"]) as agent:
        for session in ("notes", "spare-notes"):
            agent.add(f"{PLAN}. " * 40, session_id=session)
        agent.add(f"Keep {MARKER}.", session_id="notes", pinned=True)
        agent.text("pin", session_id="watched", text=f"Pinned {MARKER}.")
        agent.text("check_context", session_id="estimate", conversation_text=PLAN)
        agent.text("cp_start_session", sessionId="budget", label=f"Session {MARKER}")
        agent.text("cp_start_run", **ways.BUDGET, label=f"Run {MARKER}")
        call = {"toolName": "grep", "arguments": {"pattern": MARKER}, "output": PLAN}
        agent.text("cp_track_tool_call", **ways.BUDGET, **call)


def plant(server):
    """Runs of ann's from every source, with her words in every field that holds any."""
    token = server.tokens["ann"]
    with laptop("ann", token):
        report("share", server.origin, "--text", "--project", "/code/shop")
        plant_transcript("watched")
        assert report("sync")["shares"][0]["runs"] == 2
    plant_through_tools(server)
    for path, body in (
        ("/v1/traces", as_json([Traced("traced").turn(1_000, PLAN, f"Yes, {MARKER}.")])),
        ("/api/v1/requests", ways.REPORT | {"messages": [{"role": "user", "content": PLAN}]}),
    ):
        assert ask(server, token, "POST", path, body).status_code == 200
    plant_transcript("on-server")  # the server is run by ann, and reads this file
    report("sync")
    server.pin = report("pin", f"Note on {MARKER}.", "--run", "on-server")["id"]
    with Workspace() as workspace:
        workspace.viewer = Viewer("ann", is_admin=False)
        workspace.recorder.write("proxied", [ev.Run("proxied", "proxied", "proxy", ev.now())])
    prompts = """SELECT id, (SELECT handle FROM texts WHERE run = runs.key ORDER BY key LIMIT 1)
        FROM runs ORDER BY key"""
    server.places = [
        {"run": run, "handle": handle or "0" * 12}
        for run, handle in query(server.database, prompts)
    ]


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    """Under --compat, whose routes would need no token but for the accounts."""
    home, url = tmp_path_factory.mktemp("server"), postgres.new_database()
    store_in(url, home)
    variables = {"CTXWATCH_USER_NAME": "ann", "API_PORT": "0"}
    with serving(home, "serve", "--compat", "contextpulse", **variables) as server:
        with pytest.MonkeyPatch.context() as patch:  # this fixture is made before `home` is
            for name in list(os.environ):
                patch.delenv(name)
            for name, value in scratch_environment(home, **variables).items():
                patch.setenv(name, value)
            patch.chdir(home)
            server.database = url
            server.tokens = {name: add_user(url, name) for name in ("ann", "bo")}
            server.tokens["lead"] = add_user(url, "lead", "--admin")
            server.strangers = [None, "ctxw_wrong", add_user(url, "former", "--admin")]
            assert ctxwatch("user", "remove", "former").code == 0
            plant(server)
        server.wait_for_sync()
        yield server
    postgres.drop(url)


@pytest.fixture(scope="module")
def agents(server):
    """The member claims to be ann, in the header that names a user where there are no accounts."""
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(agent_at(server, token, **{"X-Ctxwatch-User": "ann"}))
            for name, token in server.tokens.items()
        }


def ask(server, token, method, path, body=None):
    content = body if isinstance(body, bytes | None) else json.dumps(body)
    headers = bearer(token) | {"Content-Type": "application/json", "X-Ctxwatch-User": "ann"}
    return server.ask(path, headers, method, content=content)


def filled(server, template):
    """Once for each of ann's runs, if it names one."""
    fixed = {"name": "icon.svg", "path": "history", "pin": server.pin}
    texts = []
    for place in server.places:
        names = fixed | place | {"run_id": place["run"]}
        names["session_id"] = place["run"].removesuffix("-run").partition(":")[0]
        texts.append(re.sub(r"\{(\w+)\}", lambda found, names=names: names[found[1]], template))
    return list(dict.fromkeys(texts))


def anns_data(server):
    own = "SELECT key FROM runs WHERE user_name = 'ann'"
    rows = [
        f"runs WHERE key IN ({own}) OR parent_id IN (SELECT id FROM runs WHERE key IN ({own}))",
        *(f"{table} WHERE run IN ({own})" for table in ("events", "requests", "texts", "copies")),
        *(f"{table} WHERE user_name = 'ann'" for table in ("budget_sessions", "open_projects")),
        *("pins", "forgotten", "accounts"),
    ]
    files = [*Path(server.home, "ctxwatch").glob("config.toml")]
    files += Path(server.home, "ctxwatch/state/user-pins").glob("*/*")
    stored = (sorted(map(repr, query(server.database, f"SELECT * FROM {each}"))) for each in rows)
    return [*stored, {file: file.read_bytes() for file in files}]


def check(server, rule, answers_for):
    """`answers_for(name)` gives, for each request, whether it succeeded, and the answer's text."""

    def outcome(name):
        answers = answers_for(name)
        return any(ok for ok, _ in answers), any(MARKER in text.lower() for _, text in answers)

    if rule in (PUBLIC, NUMBERS, WORDS):
        seen = {name: outcome(name) for name in READERS}
        assert not seen["bo"][1], "the member got her words"
        assert seen["lead"] == seen["ann"] == (True, rule == WORDS)
        assert seen["bo"][0] or rule == WORDS
        return
    before = anns_data(server)
    assert outcome("bo") == (rule == SENDER, False)
    assert anns_data(server) == before
    if rule != SENDER:
        assert outcome("lead")[0]
    if rule == ADMIN:
        assert not outcome("ann")[0]


def test_every_route_and_tool_is_listed():
    app = web_app(Mock(), Access(LOOPBACK, None))._app  # inside the guard
    routes = {
        f"{method} {route.path}".replace(":path", "").strip()
        for route in iter_route_contexts(app.routes)
        for method in (route.methods or {""}) - {"HEAD"}
    }
    advice = "add a line to tests/team/ways_in.py"
    assert routes == ways.ROUTES.keys(), advice
    assert {tool.name for tool in mcp_tools()} == ways.TOOLS.keys(), advice


def test_every_table_with_her_words_is_scoped_or_blanked(server):
    tables = query(server.database, "SELECT tablename FROM pg_tables WHERE schemaname = 'ctxwatch'")
    server.get("/api/v1/review"), server.get("/api/v1/search?q=plan")
    holding = {
        table
        for (table,) in tables
        if query(
            server.database, f"SELECT 1 FROM {table} t WHERE t::text ILIKE '%{MARKER}%' LIMIT 1"
        )
    }
    blanked = {"runs", "events", "alerts", "budget_sessions"}
    never_shown = {"words", "sources"}  # the search index, and readers' cursors
    assert holding - never_shown == SCOPED_TABLES.keys() | blanked


def test_a_member_gets_the_same_numbers_as_the_owner(server):
    def numbers(name):
        shown, review = (
            ask(server, server.tokens[name], "GET", f"/api/v1/{path}").json()
            for path in ("runs/watched", "review")
        )
        figures = [shown["run"]["cost_usd"], shown["requests"], shown["ledger"], review["cost_usd"]]
        return [*figures, shown["gauge"]["loop"]["count"], review["run_count"]]

    assert numbers("bo") == numbers("bo") == numbers("ann")  # the second time from the caches


def in_order(table):
    """What only reads comes first, while ann's runs are as they were planted."""
    listed = (name for name, way in table.items() if way.rule != SOCKET)
    return sorted(listed, key=lambda name: table[name].rule in (OWNER, ADMIN, SENDER))


@pytest.mark.parametrize("route", in_order(ways.ROUTES))
def test_a_route(server, route):
    way, (method, template) = ways.ROUTES[route], route.split()
    paths = filled(server, f"{template}?{way.query}")

    def answers_for(name):
        answers = [ask(server, server.tokens[name], method, path, way.body) for path in paths]
        assert all(answer.status_code in (200, 400, 403, 404) for answer in answers)
        return [(answer.is_success, f"{answer.headers} {answer.text}") for answer in answers]

    for token in server.strangers:
        answer = ask(server, token, method, paths[0], way.body)
        assert answer.status_code == (200 if way.rule == PUBLIC else 401)
    check(server, way.rule, answers_for)


@pytest.mark.parametrize("tool", in_order(ways.TOOLS))
def test_a_tool(server, agents, tool):
    way = ways.TOOLS[tool]
    calls = list(map(json.loads, filled(server, json.dumps(way.body))))

    def answers_for(name):
        results = [agents[name].result(tool, **arguments) for arguments in calls]
        assert not [each for each in results if "failed inside ctxwatch" in each.content[0].text]
        return [(not each.is_error, each.model_dump_json()) for each in results]

    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}
    assert {ask(server, t, "POST", "/mcp", call).status_code for t in server.strangers} == {401}
    check(server, way.rule, answers_for)


@pytest.mark.parametrize(
    "path",
    [
        f"/runs?words={MARKER}",
        f"/search?q={MARKER}&all_users=true",
        f"/search?q={MARKER}&run=watched",
        f"/hits?q={MARKER}&all_users=true",
        f"/runs/watched/matches?q={MARKER}",
        "/runs/Find okapi",
    ],
)
def test_a_member_cannot_tell_which_words_she_used(server, path):
    def answer(name, path):
        found = ask(server, server.tokens[name], "GET", f"/api/v1{path}")
        told = {key: value for key, value in found.headers.items() if key.startswith("x-")}
        return re.sub(
            rf"{MARKER}|zebra|nearest are.*", "", f"{found.status_code} {told} {found.text}"
        )

    other = path.replace(MARKER, "zebra")
    assert answer("ann", path) != answer("ann", other)
    assert answer("bo", path) == answer("bo", other)


def socket_at(server, path, token):
    return connect(f"ws://127.0.0.1:{server.port}{path}", additional_headers=bearer(token))


def frames_until(socket, word):
    frames = []
    eventually(lambda: frames.append(socket.recv(60)) or word in frames[-1])
    return "".join(frames)


@pytest.mark.parametrize("path", ["/api/v1/live", "/socket.io/?EIO=4&transport=websocket"])
def test_a_socket(server, agents, path):
    for token in server.strangers:
        with pytest.raises(InvalidStatus, match="403"), socket_at(server, path, token):
            pass
        assert ask(server, token, "GET", "/socket.io/?EIO=4&transport=polling").status_code == 401
    with ExitStack() as stack:
        sockets = {
            n: stack.enter_context(socket_at(server, path, server.tokens[n])) for n in READERS
        }
        for socket in sockets.values():
            socket.recv(60)
            if "socket.io" in path:
                socket.send("40/events,")
                frames_until(socket, "connected")
        run = f"live-{len(path)}"
        agents["ann"].text("cp_start_run", sessionId="budget", runId=run, label=f"Live {MARKER}")
        seen = {name: MARKER in frames_until(socket, run) for name, socket in sockets.items()}
    assert seen == {"lead": True, "bo": False, "ann": True}


def test_context_canarys_socket(server):
    for token in server.strangers:
        with pytest.raises(InvalidStatus, match="403"), socket_at(server, "/", token):
            pass
    update = json.dumps({"type": "context_update", "tokens": 5_000})
    owner = "SELECT user_name FROM runs WHERE id = 'context-canary'"
    with socket_at(server, "/", server.tokens["bo"]) as socket:
        assert MARKER not in socket.recv(60)
        socket.send(update)
        assert eventually(lambda: query(server.database, owner)) == [("bo",)]
