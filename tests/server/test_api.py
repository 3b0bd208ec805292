"""/api/v1 against the commands, its own schema, and the counts that the transcripts hold."""

import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from ctxwatch.server import api
from tests.agents.programs import CHECKOUT
from tests.server.served import SECRET, serving, transcripts
from tests.server.session import Session
from tests.support.command import eventually


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("status", "status"),
        ("runs?project=calm", "runs --project calm"),
        ("runs/{old}", "show {old}"),
        ("usage?by=project", "usage --by project"),
        ("review", "review"),
        ("usage?by=model&project=archive", "usage --by model --project archive"),
        ("search?q=notes&run={old}", "search notes --run {old}"),
        ("diff?a={calm}&b={troubled}", "diff {calm} {troubled}"),
    ],
)
def test_it_gives_the_json_of_the_command(served, path, command):
    answer = served.get(f"/api/v1/{path.format(**vars(served))}")
    assert answer
    assert answer == served.command(*command.format(**vars(served)).split())


def test_every_read_has_the_shape_that_the_schema_gives(served):
    handle = served.get(f"/api/v1/runs/{served.troubled}")["tool_calls"][0]["handle"]
    reads = [route for route in api.router.routes if "GET" in getattr(route, "methods", ())]
    assert {r.path_format for r in reads} <= served.get("/api/v1/openapi.json")["paths"].keys()
    for route in reads:
        for run in (served.old, served.troubled):
            path = route.path_format.format(run=run, handle=handle)
            body = served.ask(f"{path}?a={run}&b={served.calm}&q=notes").content
            TypeAdapter(route.response_model).validate_json(body, strict=True, extra="forbid")


def test_the_pages_types_follow_the_schema():
    made = subprocess.check_output([sys.executable, CHECKOUT / "scripts/api_types.py"], text=True)
    assert made == (CHECKOUT / "web/src/shapes.ts").read_text(encoding="utf-8")


def test_following_the_links_gives_each_run_once(served):
    first = served.ask("/api/v1/runs?limit=2")
    last = served.ask(first.links["next"]["url"])
    ids = [entry["run"]["id"] for entry in first.json() + last.json()]
    assert sorted(ids) == sorted([served.old, served.calm, served.troubled])
    assert (first.headers["X-Total-Count"], last.links) == ("3", {})


def test_the_window_at_each_request_adds_up_to_its_tokens(served):
    path = f"/api/v1/runs/{served.old}"
    windows = [served.get(f"{path}/window?request={r['id']}") for r in served.get(path)["requests"]]
    assert [sum(item["tokens"] for item in w["items"]) for w in windows] == [20_000, 21_000, 20_500]
    holds_notes = [any(item["label"] == "cat notes.txt" for item in w["items"]) for w in windows]
    assert holds_notes == [False, True, False]


def test_a_caption_is_the_first_prompt_of_a_known_run(served):
    assert served.get(f"/api/v1/captions?run=unknown&run={served.old}") == [
        {
            "run_id": served.old,
            "title": "Keep the migrations as they are.",
            "branch": None,
            "project": "/made-up/archive",
            "project_name": "archive",
            "worktree": None,
            "place": "archive",
            "prompt": "Keep the migrations as they are.",
        }
    ]


def test_text_is_redacted_before_it_is_paged(served):
    path = f"/api/v1/runs/{served.old}"
    item = f"{path}/items/{served.get(path)['tool_calls'][0]['result_handle']}"
    first = served.get(f"{item}?limit=15")
    whole = first["text"] + served.get(f"{item}?offset={first['next_offset']}")["text"]
    assert whole.startswith("the key is [REDACTED] and so on")
    assert SECRET[4:12] not in whole


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("runs/nothing", 404, "no run 'nothing'"),
        ("runs/{old}/window?request=none", 404, "no request 'none'"),
        ("runs?limit=-1", 400, "limit"),
        ("runs?offset=99999999999999999999", 400, "offset"),
        ("usage?since=yesterday", 400, "since"),
        ("diff?a={old}", 400, "b: Field required"),
        ("diff?a={old}&b={home}/.claude/projects/made-up/{calm}.jsonl", 404, "no run"),
        ("nothing", 404, "Cannot GET"),
    ],
)
def test_a_bad_request_is_told_its_cause(served, path, status, cause):
    response = served.ask(f"/api/v1/{path.format(**vars(served))}")
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_what_the_server_keeps_at_hand_follows_the_store(home):
    old, live = Session(transcripts(home), "a", ago_s=86_400), Session(transcripts(home), "b")
    with serving(home, "serve") as server:

        def spends(tokens):
            eventually(lambda: server.get("/api/v1/usage")["totals"]["input_tokens"] == tokens)

        for session, tokens, total in ((old, 20, 20), (live, 30, 50), (old, 21, 71)):
            session.call("ls", 1_000 * tokens)
            spends(1_000 * total)
            assert server.get(f"/api/v1/runs/{session.id}/window")["used"] == 1_000 * tokens
        assert server.get("/api/v1/usage") == server.command("usage")
        server.command("forget", old.id)
        spends(30_000)
        assert server.ask(f"/api/v1/runs/{old.id}").status_code == 404


def test_settings_are_those_of_the_config_command(home):
    with serving(home, "serve") as server:

        def change(**values):
            return server.ask("/api/v1/settings", method="PATCH", json=values)

        saved = change(warning_percent=55, webhook_secret="not-for-show")
        assert saved.json() == server.command("config") == server.get("/api/v1/settings")
        assert "not-for-show" not in saved.text
        assert "must be below" in change(critical_percent=50, loop_count=9).json()["error"]
        assert change(transcripts=["/"]).status_code == 400
        assert server.command("config", "get", "loop_count") == 3
        assert server.get("/api/v1/overview")["warning_percent"] == 55


def test_a_kept_answer_follows_every_change_to_its_run(home):
    def agree(calls):
        path = f"/api/v1/runs/{session.id}"
        eventually(lambda: server.get("/api/v1/runs"))
        eventually(lambda: [call["label"] for call in server.get(path)["tool_calls"]] == calls)
        shown = server.command("show", session.id)
        assert server.get(path) == shown
        assert server.get(f"{path}/window")["ledger"] == shown["ledger"]
        return shown

    session = Session(transcripts(home), "growing")
    session.call("cat first.txt", 20_000, "a line of the file\n" * 50)
    with serving(home, "serve") as server:
        agree(["cat first.txt"])
        session.loop("pytest -x", 21_000)
        calls = ["cat first.txt", *["pytest -x"] * 3]
        assert agree(calls)["loops"][0]["count"] == 3
        session.compact()
        eventually(lambda: server.get(f"/api/v1/runs/{session.id}")["compactions"])
        session.call("ls", 20_500)
        assert agree([*calls, "ls"])["compactions"][0]["tokens_after"] == 20_500
        server.ask("/api/v1/settings", method="PATCH", json={"loop_count": 4}).raise_for_status()
        eventually(lambda: not server.get(f"/api/v1/runs/{session.id}")["loops"])
        rewritten = session.path.with_suffix(".new")
        rewritten.write_bytes(session.path.read_bytes().replace(b"first.txt", b"other.txt"))
        rewritten.replace(session.path)
        agree(["cat other.txt", *calls[1:], "ls"])
        assert server.command("prune", "--older-than", "0h")["items"]
        assert not agree(["cat other.txt", *calls[1:], "ls"])["compactions"][0]["lost"]


def test_search_is_paged_and_says_whether_a_hit_is_exact(served):
    """Each of the three runs has this prompt."""
    first = served.ask("/api/v1/search?q=the+migrations&limit=2")
    rest = served.ask(first.links["next"]["url"])
    assert (first.headers["X-Total-Count"], first.headers["X-Exact-Match"]) == ("3", "true")
    assert len({hit["run_id"] for hit in first.json() + rest.json()}) == 3
    assert "next" not in rest.links
    assert served.ask("/api/v1/search?q=--migrations").headers["X-Exact-Match"] == "false"


def test_a_hit_leads_to_its_call_in_the_conversation(served):
    [hit] = served.get("/api/v1/hits?q=key")["hits"]
    assert (hit["source"], hit["pieces"][1]) == ("Result of Bash: cat notes.txt", "key")
    run = f"/api/v1/runs/{served.old}"
    reading = served.get(f"{run}/reading/{hit['handle']}")
    assert reading["row"] in served.get(f"{run}/conversation")["turns"][0]["rows"]
    assert SECRET not in str([hit, reading])
    assert served.get(f"{run}/matches?q=AND+so+on") == [hit["handle"]]
