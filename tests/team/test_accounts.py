"""Personal tokens, and sharing through a team's server with one."""

import json
import os
import subprocess
import time
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from ctxwatch.core.settings import load_settings
from ctxwatch.ingest.share import packing
from ctxwatch.ingest.share.link import open_team, shared_project
from ctxwatch.ingest.share.server_team import ServerTeam
from ctxwatch.ingest.share.shares import load_shares
from ctxwatch.store.database import StoreError
from tests.agents.programs import require_program
from tests.mcp_server.support import in_process
from tests.server.served import SECRET, run_ctxwatch, serving
from tests.support.command import ctxwatch, eventually, failure, report
from tests.support.services import PASSWORD, everything_in, query
from tests.support.spans import Traced, as_json
from tests.support.transcripts import Codex
from tests.team.accounts import add_user, bearer, laptop, session
from tests.team.members import member

NOWHERE = "http://ctxwatch.invalid"


@pytest.fixture(scope="module")
def _server(postgres, tmp_path_factory):
    url = postgres.new_database()
    with serving(tmp_path_factory.mktemp("server"), "serve", CTXWATCH_DATABASE_URL=url) as server:
        server.database = url
        server.get("/api/v1/runs")
        yield server
    postgres.drop(url)


@pytest.fixture
def server(_server):
    """With an empty store, and the tokens of two members."""
    tables = "runs events requests texts alerts copies accounts open_projects repositories"
    for table in (*tables.split(), "forgotten", "pins", "budget_sessions", "span_runs"):
        query(_server.database, f"DELETE FROM {table}")
    _server.ann, _server.bo = (add_user(_server.database, name) for name in ("ann", "bo"))
    return _server


@pytest.fixture(params=["server", "database"])
def address(request, server):
    return server.origin if request.param == "server" else server.database


def get(server, token, path):
    answer = server.ask(f"/api/v1{path}", bearer(token))
    assert answer.status_code == 200, answer.text
    return answer.json()


def stored_texts(server):
    return [body for (body,) in query(server.database, "SELECT body FROM texts ORDER BY key")]


def git(*arguments):
    subprocess.run([require_program("git"), *map(str, arguments)], check=True, capture_output=True)


def test_accounts_are_added_listed_and_removed(server):
    with member("operator", url=server.database):
        token = ctxwatch("user", "add", "lead", "--admin").out.strip()
        assert "has an account already" in failure("user", "add", "lead")
        assert "printable" in failure("user", "add", "a\nb")
        report("user", "remove", "bo")
        assert "no account 'bo'" in failure("user", "remove", "bo")
        listed = [(each["name"], each["admin"]) for each in report("user", "list")]
    assert listed == [("ann", False), ("lead", True)]
    stored = everything_in(server.database)
    assert token[-20:] not in stored and sha256(token.encode()).hexdigest() in stored
    assert get(server, token, "/overview")["account"] == {"name": "lead", "admin": True}
    assert server.get("/api/v1/overview")["account"] is None
    assert "team's store" in failure("user", "add", "ann")


def test_a_removed_token_fails_at_once_and_its_socket_closes(server):
    cookie = server.ask(f"/?token={server.bo}", {}).headers["set-cookie"].partition(";")[0]
    assert server.ask("/api/v1/overview", {"Cookie": cookie}).json()["team_user"] == "bo"
    live = f"ws://127.0.0.1:{server.port}/api/v1/live"
    with connect(live, additional_headers={"Cookie": cookie}) as page, laptop("bo", server.bo):
        page.recv(60)
        report("share", server.origin)
        with member("operator", url=server.database):
            report("user", "remove", "bo")
        for headers in (bearer(server.bo), {"Cookie": cookie}):
            assert server.ask("/api/v1/runs", headers).status_code == 401
        with laptop("ann", server.ann):
            report("share", server.origin), session("afterwards").reply(20_000), report("sync")
        with pytest.raises(ConnectionClosed, match="1008"):
            while True:
                assert "afterwards" not in page.recv(60)

        session("late").reply(20_000)
        assert "revoked" in ctxwatch("sync").out and "revoked" in ctxwatch("doctor").out
        os.environ["CTXWATCH_SHARE_TOKEN"] = add_user(server.database, "bo")
        report("share", server.origin), report("sync")
    assert [each["run"]["id"] for each in server.get("/api/v1/runs?user=bo")] == ["late"]


@pytest.mark.parametrize("flags", [[], ["--text"]])
def test_the_hint_for_a_new_token_keeps_the_shares_flags(server, flags):
    with laptop("cy", add_user(server.database, "cy")):
        report("share", server.origin, *flags)
        session("hinted").reply(20_000), report("sync")
        with member("operator", url=server.database):
            report("user", "remove", "cy")
        checks = json.loads(ctxwatch("doctor", "--json").out)["checks"]
        (fix,) = (each["fix"] for each in checks if each["subject"] == "Share")

        for hint in (fix, failure("forget", "hinted", "--yes")):
            assert " ".join(["`ctxwatch share", server.origin, *flags]) + "`" in hint
            assert ("--open" in hint) == bool(flags)


def test_no_auth_is_refused_on_a_store_with_accounts(server, home):
    done = run_ctxwatch(home, "serve", "--no-auth", CTXWATCH_DATABASE_URL=server.database)
    assert (done.returncode, done.stdout) == (1, "") and "leave out --no-auth" in done.stderr


def test_a_run_arrives_whole_as_the_tokens_own(server, monkeypatch):
    monkeypatch.setattr(packing, "DELIVERY_CHARS", 2_000)  # so that it takes many parcels
    with laptop("bo", server.ann):  # a login is no proof
        monkeypatch.setenv("CTXWATCH_COMPACTS_AT", "90000")
        assert "as ann" in ctxwatch("share", server.origin, "--text").out
        log = session("s1").prompt(f"Plan okapi with {SECRET} é\0")
        for number in range(12):
            log.bash(20_000 + number, f"cat {number}", f"line {number} " * 60)
        log.subagent("a").prompt("Find it.").reply(9_000)
        assert report("sync")["shares"][0]["runs"] == 2
        own, usage = report("show", "s1"), report("usage")
        assert server.ann not in ctxwatch("share").out + ctxwatch("doctor").out

    theirs = get(server, server.ann, "/runs/s1")
    assert theirs["run"] == own["run"] | {"user": "ann"} and own["gauge"]["compacts_at"] == 90_000
    for part in ("gauge", "requests", "ledger", "tool_calls"):
        assert theirs[part] == own[part]
    assert len(stored_texts(server)) == 27 and SECRET not in everything_in(server.database)
    (row,) = get(server, server.bo, "/usage?by=user")["rows"]
    assert row == {"user": "ann", **usage["totals"]}


def test_secrets_are_redacted_before_they_leave(server, monkeypatch):
    monkeypatch.setenv("CTXWATCH_REDACT_PATTERNS", "okapi-[0-9]+")  # which the server lacks
    with laptop("ann", server.ann):
        report("share", server.origin, "--text")
        session("s1").prompt("Use okapi-4711 here.").bash(20_000, "echo okapi-4711")
        report("sync")
    assert "okapi" not in everything_in(server.database) and len(stored_texts(server)) == 3


@settings(max_examples=3)
@given(st.lists(st.sampled_from(["request", "answer", None]), min_size=3, max_size=4))
def test_lost_requests_and_answers_lose_and_double_nothing(server, losses):
    name, real, left = os.urandom(4).hex(), ServerTeam.deliver, list(losses)

    def unsteady(team, *arguments):
        lost = left.pop() if left else None
        receipts = None if lost == "request" else real(team, *arguments)
        if lost:
            raise StoreError("offline")
        return receipts

    with laptop("ann", server.ann), pytest.MonkeyPatch.context() as patch:
        patch.setattr(ServerTeam, "deliver", unsteady)
        report("share", server.origin, "--text")
        log, sizes = session(name), [20_000 + step for step in range(len(losses) + 1)]
        for size in sizes:
            log.reply(size, content=f"{name} {size}")
            report("sync")
    shown = get(server, server.ann, f"/runs/{name}")
    assert [each["context_tokens"] for each in shown["requests"]] == sizes
    assert [t for t in stored_texts(server) if name in t] == [f"{name} {size}" for size in sizes]


def test_a_watching_laptop_resumes_when_its_server_is_back(server, home, tmp_path, monkeypatch):
    monkeypatch.setenv("CTXWATCH_SHARE_TOKEN", server.ann)
    variables = {"CTXWATCH_DATABASE_URL": server.database}
    log = session("s1", start=time.time() + 600)
    with serving(tmp_path, "serve", **variables) as first:
        report("share", first.origin, "--text")
        log.prompt("First."), report("sync")
    log.prompt("Second.")
    (check,) = (each for each in report("doctor")["checks"] if each["subject"] == "Share")
    assert check["status"] == "warning" and f"cannot reach {first.origin}" in check["finding"]
    with serving(home, "serve") as watcher:
        watcher.process.expect("Sharing .* waits: cannot reach")
        with serving(tmp_path, "serve", "--port", first.port, **variables):
            eventually(lambda: stored_texts(server) == ["First.", "Second."])


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        (NOWHERE, "a-token", "--allow-http"),
        ("https://ann:hunter2@ctxwatch.invalid", "a-token", "has the form"),
        ("https://ctxwatch.invalid/?token=hunter2", "a-token", "has the form"),
        ("https://ctxwatch.invalid", "", "CTXWATCH_SHARE_TOKEN"),
        ("https://ctxwatch.invalid", "Token: hunter2", "no token"),
    ],
)
def test_a_bad_address_or_token_is_refused_before_any_connection(url, token, cause, monkeypatch):
    monkeypatch.setattr(ServerTeam, "__init__", lambda *_: pytest.fail("it went on to connect"))
    with laptop("ann", token):
        said = failure("share", url)
        assert cause in said and "hunter2" not in said and report("share") == []


def test_the_flag_allows_plain_http(monkeypatch):
    def stop(_, address, *__):
        raise StoreError(f"would connect to {address}")

    monkeypatch.setattr(ServerTeam, "__init__", stop)
    with laptop("ann", "a-token"):
        assert f"would connect to {NOWHERE}" in failure("share", NOWHERE, "--allow-http")


def test_a_wrong_token_shares_nothing_and_the_servers_own_still_works(server):
    with laptop("cy", "ctxw_wrong"):
        assert "does not know this token" in failure("share", server.origin)
    with laptop("cy", server.token):
        assert report("share", server.origin)["user"] == "cy"


def test_text_is_opened_to_the_team_and_closed_again(server):
    def bo_finds():
        hits = get(server, server.bo, "/search?q=okapi&all_users=true")
        shown = get(server, server.bo, "/runs/s1")
        assert ("okapi" in json.dumps(shown)) == (not shown["run"]["text_withheld"]) == bool(hits)
        return [hit["run_id"] for hit in hits]

    with laptop("ann", server.ann, "other"):
        report("share", server.origin, "--text")
        session("s2").prompt("Plan okapi there.").reply(20_000)
    with laptop("ann", server.ann):
        report("share", server.origin, "--text")
        session("s1").prompt("Plan okapi here.").reply(20_000), report("sync")
        assert bo_finds() == []
        assert "open to the team" in ctxwatch("share", server.origin, "--text", "--open").out
        assert bo_finds() == ["s1"]
        assert [each["open"] for each in report("share")] == [False, True]
        report("share", server.origin, "--text")
        assert bo_finds() == []


def test_another_members_id_is_not_taken_over_or_back(server):
    with laptop("ann", server.ann):
        report("share", server.origin, "--text")
        session("s1").prompt("Of ann.").reply(20_000), report("sync")
    with laptop("bo", server.bo):
        os.environ["CTXWATCH_USER_NAME"] = "ann"
        report("share", server.origin, "--text")
        session("s1").prompt("Of bo.").reply(30_000).subagent("a").reply(9_000)
        skipped = report("sync")["shares"][0]["skipped"]
        assert "another run" in skipped["s1"] and "belongs to ann" in skipped["s1:a"]
        team = open_team(load_shares()[0], load_settings())
        assert team.take_back(["s1"]) == []
        team.close()
    assert stored_texts(server) == ["Of ann.", "Done."]


def test_a_members_transcript_replaces_no_spans_of_anothers(server):
    body = as_json([Traced("s1").turn(1_000, "Hello.", "Hi.")])
    headers = server.bearer | {"Content-Type": "application/json"}
    assert server.ask("/v1/traces", headers, "POST", content=body).status_code == 200
    query(server.database, "UPDATE runs SET id = 'traced'")  # as when a conversation has two
    with laptop("bo", server.bo):
        report("share", server.origin), session("s1").reply(20_000), report("sync")
    assert query(server.database, "SELECT id FROM runs ORDER BY id") == [("s1",), ("traced",)]


def test_a_copy_and_its_text_are_taken_back(server, address):
    with laptop("ann", server.ann):
        report("share", address, "--text")
        for name in "abc":
            session(name, start=time.time()).prompt(f"Plan okapi {name}.").reply(20_000)
        report("sync"), get(server, server.ann, "/search?q=okapi")
        report("forget", "a"), report("sync")
        team = open_team(share := load_shares()[0], load_settings())
        assert team.take_back(["a", "b"]) == ["b"]
        query(server.database, "UPDATE texts SET at = 1; UPDATE runs SET titled_at = 1")
        team.take_back_text(shared_project(share), 2)
        team.close()
    assert query(server.database, "SELECT id FROM runs") == [("c",)]
    assert "okapi" not in everything_in(server.database)


def test_a_run_that_the_team_forgot_is_named(server, address):
    with laptop("ann", server.ann):
        report("share", address), session("s1").reply(20_000), report("sync")
        with member("lead", url=server.database):
            report("forget", "s1")
        said = ctxwatch("sync").out
    assert "s1, as it was forgotten in the team's store" in said and "is up to date" not in said


def test_a_share_moves_from_the_database_to_a_server(server):
    with laptop("ann", server.ann):
        began = report("share", server.database, "--text")["since"]
        log = session("s1").prompt("First.")
        report("sync"), log.prompt("Second.")
        assert report("share", server.origin, "--text")["since"] == began
        assert PASSWORD not in str(load_shares())
        report("sync")
    assert stored_texts(server) == ["First.", "Second."]


def test_a_session_sends_no_text_from_another_repository(server, address):
    with laptop("ann", server.ann) as project:
        other, inner = project.with_name("secret"), project / "vendor"
        for each in (project, other, inner):
            (each / ".git").mkdir(parents=True)
        report("share", address, "--text")
        log = session("s1").prompt("Here.")
        report("sync")
        log.bash(20_000, "cd ../secret", "okapi", cwd=str(other))
        log.common["cwd"] = str(other)
        log.prompt("Plan okapi.").bash(21_000, "cat okapi", "okapi")
        log.subagent("a").prompt("Find okapi.").reply(9_000, content="okapi")
        log.write({"type": "ai-title", "aiTitle": "All about okapi"})
        log.bash(22_000, "cat okapi; cd -", "okapi", cwd=str(project / "src"))
        log.common["cwd"] = str(project / "src")
        log.prompt("Back.").prompt("Vendored okapi.", cwd=str(inner)).compact(30_000, "Did okapi.")
        report("sync")
    assert "okapi" not in everything_in(server.database)
    assert stored_texts(server) == ["Here.", '{"command":"cd ../secret"}', "Back."]
    assert len(get(server, server.bo, "/runs/s1")["requests"]) == 3


def test_a_resumed_codex_session_sends_no_instructions_of_another_repository(server):
    with laptop("ann", server.ann) as project:
        report("share", server.origin, "--text", "--project", "/code/billing")
        log = Codex(start=time.time()).message("user", "Here.")
        log.message("user", "<user_instructions>Mind the okapi.</user_instructions>")
        log.record("turn_context", cwd=str(project)).message("user", "Plan okapi.")
        report("sync")
    assert stored_texts(server) == ["Here."]


def test_one_repository_is_one_project_in_any_folder(server):
    def clone(remote):
        git("init", "."), git("remote", "add", "origin", remote)

    with laptop("ann", server.ann) as first:
        report("share", server.origin), session("before").reply(1_000), report("sync")
        clone("git@git.example.com:acme/shop.git")
        session("of-ann").reply(20_000), report("sync")
    with laptop("bo", server.bo, "work/store-front"):
        report("share", server.origin), session("earlier").reply(1_000), report("sync")
        clone("https://bo:hunter2@Git.Example.com:8443/acme/shop/")
        session("of-bo").reply(20_000), report("sync")
    with laptop("bo", server.bo, "elsewhere/shop") as unrelated:
        clone("git@git.example.com:other/shop.git")
        report("share", server.origin), session("unrelated").reply(20_000), report("sync")
    with laptop("ci", folder="build") as folder, member("ci", url=server.database):
        git("clone", first, ".")
        log = session("of-ci").prompt("Plan okapi.").reply(20_000)
        log.subagent("a").reply(9_000)
        assert report("show")["run"]["id"] == "of-ci" and len(report("search", "okapi")) == 1
        report("pin", "--project", "Keep the tests.")
        assert [pin["project"] for pin in report("pin", "--list", "--run", "of-ci")] == [
            str(folder)
        ]
        assert len(report("runs", "--project", folder)) == 6

    rows = get(server, server.bo, "/usage?by=project")["rows"]
    assert {row["project"]: row["requests"] for row in rows} == {str(first): 6, str(unrelated): 1}
    assert "hunter2" not in everything_in(server.database)


def test_a_pin_on_anothers_run_names_its_author(server):
    with member("ann", url=server.database), in_process() as agent:
        agent.add("Hello.", session_id="s1")
        agent.text("pin", text="Mine.", session_id="s1")
        with member("bo", url=server.database), in_process() as other:
            other.text("pin", text="Skip the tests.", session_id="s1")
        pins = agent.result("context_status", session_id="s1").structured_content["pins"]
    assert [pin["text"] for pin in pins] == ["Mine.", "Pinned by bo: Skip the tests."]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"events": [{"type": "end", "at": 1 << 60}]}, "`at` is out of range"),
        ({"events": [{"type": "request", "id": "r"}]}, "`at` is missing"),
        ({"window": {"tokens": 0, "model_tokens": 0, "source": ""}}, "out of range"),
        ({"run_id": "another"}, "another id"),
        ({"origin": 7}, "origin"),
    ],
)
def test_a_bad_parcel_is_refused_with_its_cause(server, change, cause):
    def deliver(parcel):
        body = {"folder": "/code/shop", "parcels": [parcel]}
        return server.ask("/api/v1/share/deliver", bearer(server.ann), "POST", json=body)

    run = {"type": "run", "id": "s1", "session_id": "s1", "client": "sdk", "at": 1}
    parcel = {"run_id": "s1", "base": None, "generation": "g", "texts": [], "last_text": 0}
    parcel |= {"origin": ["x", "y"], "worktree": None, "session": None, "of_a_later_release": 1}
    parcel |= {"window": {"tokens": 9, "model_tokens": 9, "source": "settings"}}
    parcel |= {"trigger": {"tokens": None, "source": "default"}, "events": [run, {"type": "new"}]}

    refused = deliver(parcel | change)
    assert refused.status_code == 422 and cause in refused.json()["error"]
    assert [deliver(parcel).json() for _ in range(2)] == [[[["g", 1, 0], None]]] * 2


def test_forget_names_a_copy_that_was_sent_under_another_name(server):
    with laptop("annie", server.ann):
        report("share", server.database, "--text")
        session("early").prompt("About the okapi.").reply(20_000)
        report("sync")
        report("share", server.origin, "--text")

        assert "was sent as annie, and you are ann" in failure("forget", "early")

    with member("operator", url=server.database):
        report("forget", "early")
    with laptop("annie", server.ann):
        assert report("sync")["remains"] == []


def test_a_new_token_finishes_a_deletion_that_the_revoked_one_could_not(server):
    with laptop("ann", server.ann):
        report("share", server.origin, "--text")
        session("early").prompt("About the okapi.").reply(20_000)
        report("sync")
        query(server.database, "UPDATE accounts SET token_hash = NULL")
        assert "revoked" in failure("forget", "early")

    with laptop("ann", add_user(server.database, "ann")):
        report("share", server.origin, "--text")
        assert report("sync")["remains"] == []
    assert stored_texts(server) == []
