"""What only a team's store does: who recorded a run, who finds it, and what never gets there."""

import json
import os
import random
import subprocess
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.store.opening import Place
from tests.mcp_server.support import in_process
from tests.proxy.support import TOY, Wire, proxied
from tests.server.served import SECRET
from tests.support.command import COMMAND, contexts, ctxwatch, failure, gauge, report
from tests.support.services import PASSWORD, everything_in, free_port, query
from tests.support.transcripts import LAB, Claude, Codex
from tests.team.members import member


def ids(*arguments):
    return sorted(entry["run"]["id"] for entry in report("runs", *arguments))


def test_nothing_under_home_is_read_into_it(url, monkeypatch):
    private = Claude().prompt("My diary.").reply(20_000)
    monkeypatch.setenv("CTXWATCH_DATABASE_URL", url)

    assert "CTXWATCH_TRANSCRIPTS" in ctxwatch("sync").out
    assert report("runs") == report("status") == report("search", "diary", "--all-projects") == []
    assert contexts(private) == [20_000]  # a file can still be looked at
    for command in (("search", "diary", "--run"), ("export",)):
        assert "outside CTXWATCH_TRANSCRIPTS" in failure(*command, private)
    with in_process("claude-code") as agent:
        assert "Nothing found" in agent.text("recall", query="diary", all_projects=True)
    assert query(url, "SELECT (SELECT COUNT(*) FROM runs), COUNT(*) FROM sources") == [(0, 0)]


def test_a_bare_database_url_is_the_users_own_business(url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", url)
    Claude().reply(20_000)

    assert ids() == ["s1"]
    assert everything_in(url) == ""


def test_no_secret_is_written_by_any_source(url, join, monkeypatch, tmp_path):
    monkeypatch.setenv("CTXWATCH_REDACT_PATTERNS", "zebra-[0-9]+")
    words = f"kept {SECRET} zebra-42"
    log = Claude("moved").prompt(words).reply(20_000)
    report("sync")
    log.path.write_bytes(b"")
    log.prompt("Rewritten.").reply(20_000)
    report("export", "--no-redact", "-o", tmp_path / "export")
    log.path.unlink()

    join(url)
    report("import", tmp_path / "export")
    log = Claude().prompt(words).prompt("x" * 499_990 + f" {SECRET}")
    for _ in range(3):
        log.bash(20_000, f"echo {words}", words, failed=True)
    report("sync", "--no-text")
    with in_process() as agent:
        agent.add(words)
        agent.text("pin", text=words, session_id="s")
        agent.json("cp_start_session", sessionId="b", label=words)
        agent.json("cp_start_run", sessionId="b", runId="r", label=words)
        call = {"toolName": "t", "arguments": {"command": words}, "output": words}
        agent.json("cp_track_tool_call", sessionId="b", runId="r", **call)
    report("sync")

    written = everything_in(url)
    assert written.count("kept [REDACTED] [REDACTED]") >= 15
    assert SECRET[4:14].lower() not in written.lower()
    assert SECRET[-10:].lower() not in written.lower()
    assert "zebra" not in written


@pytest.mark.parametrize("first_sync", [["--no-text"], []])
def test_no_secret_is_kept_with_a_script_that_is_still_running(team, first_sync):
    log = Codex().call("exec", f'await tools.exec_command({{cmd: "deploy {SECRET}"}});')
    log.event("exec_command_end", call_id="e1", command=["login", SECRET])
    log.call("exec", f'await tools.exec_command({{cmd: "push {SECRET}"}});')
    report("sync", *first_sync)
    assert SECRET not in everything_in(team)

    log.result("Script completed").tokens(10_000, 10_000)
    report("sync")
    assert SECRET not in everything_in(team)
    assert "push [REDACTED]" in [call["label"] for call in report("show", "t1")["tool_calls"]]


@pytest.fixture
def two_members(team):
    for user, host, tokens in (("ann", "laptop", 20_000), ("bo", "ci-1", 30_000)):
        with member(user, host):
            Claude(user, cwd=os.getcwd()).prompt(f"The okapi of {user}.").reply(tokens, 0)
            report("sync")


def test_runs_carry_their_user_and_host(two_members):
    found = [(e["run"]["id"], e["run"]["user"], e["run"]["host"]) for e in report("runs")]

    assert sorted(found) == [("ann", "ann", "laptop"), ("bo", "bo", "ci-1")]
    assert (ids("--user", "ann"), ids("--host", "ci-1"), ids("--user", "cy")) == (
        ["ann"],
        ["bo"],
        [],
    )
    assert "ann@laptop" in (table := ctxwatch("runs").out) and "bo@ci-1" in table
    assert report("usage", "--user", "bo")["totals"]["total_tokens"] == 30_000


def test_status_names_the_user_of_a_teammates_run(two_members):
    with member("ann"):
        table = ctxwatch("status").out

    assert "bo: " in table and "ann: " not in table


def test_recall_stays_within_ones_own_runs_unless_asked(two_members):
    with member("ann", "desktop"), in_process() as agent:
        assert [hit["run_id"] for hit in report("search", "okapi")] == ["ann"]
        assert [hit["run_id"] for hit in report("search", "okapi", "--all-projects")] == ["ann"]
        assert len(report("search", "okapi", "--all-users")) == 2
        assert "of ann" in (own := agent.text("recall", query="okapi")) and "of bo" not in own
        assert "of bo" in agent.text("recall", query="okapi", all_users=True)
        assert report("show")["run"]["id"] == "ann"


def test_a_members_notes_are_not_added_to_or_cleared_by_another(team):
    with member("ann"), in_process() as agent:
        agent.add("Of ann.", session_id="default")
    with member("bo"), in_process() as agent:
        added = agent.error("add_message", session_id="default", role="user", content="Of bo.")
        assert "is a session of ann: choose another id" in added
        assert "is a session of ann" in agent.error("clear_session", session_id="default")
    with member("ann", "desktop"), in_process() as agent:
        agent.add("More.", session_id="default")

    assert query(team, "SELECT body FROM texts ORDER BY key") == [("Of ann.",), ("More.",)]


def test_proxies_on_two_hosts_whose_clients_have_one_id_stay_apart(team):
    for host in ("ci-1", "ci-2", "ci-1"):
        with member("ci", host), Wire(proxied(TOY)) as wire:
            wire.greet()
            wire.call("say", text="hi")

    calls = {e["run"]["host"]: report("show", e["run"]["id"])["tool_calls"] for e in report("runs")}
    assert {host: len(each) for host, each in calls.items()} == {"ci-1": 2, "ci-2": 1}


def test_all_see_the_limits_that_the_recorder_knows(team):
    with member("ann") as folder:
        Claude().reply(50_000)
        client = {"env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "30"}}
        (folder / "claude/settings.json").write_text(json.dumps(client), "utf-8")
        own = gauge("s1")
    with member("bo"):
        assert own["compacts_at_source"] == "configured"
        assert gauge("s1") == report("status")[0]["gauge"] == own


def test_pins_and_forgetting_hold_on_every_machine(team):
    with member("ann"), in_process() as agent:
        log = Claude().prompt("Plan okapi.").reply(20_000)
        agent.text("pin", text="A note.", session_id="s1")
    with member("bo"):
        assert "A note." in report("handoff", "s1")["text"]
        report("sync"), report("forget", "s1")
    with member("ann"):
        os.utime(log.path)  # so that it is read anew
        report("sync")
        assert ids() == []
    assert "okapi" not in everything_in(team)
    assert "A note." not in everything_in(team)


def test_moving_in_loses_nothing(url, join, monkeypatch, tmp_path):
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(LAB / "transcripts"))
    Claude().prompt(f"A NUL \0, its escape \ufdd00, and {SECRET}").reply(20_000).path.rename(
        tmp_path / "a.jsonl"
    )
    report("search", "NUL", "--run", tmp_path / "a.jsonl")
    moved = report("export", "--no-redact", "-o", tmp_path / "export")["runs"]

    def picture():
        shown = [{**report("show", each), "problems": None} for each in moved]
        return shown, report("usage"), ctxwatch("export").out

    before = picture()
    join(url)
    assert report("import", tmp_path / "export")["imported"] == moved
    assert len(moved) > 30
    assert picture() == before


@settings(max_examples=60)
@given(st.text(st.sampled_from("\0\ufdd001a?%$'語")))
def test_any_text_comes_back_as_it_was(url, text):
    with closing(Place(url=url).open()) as db:
        assert db.value("SELECT CAST(? AS TEXT)", [text]) == text


def test_a_value_that_postgresql_refuses_holds_up_no_other_transcript(team):
    Claude("odd").reply(20_000, id=random.Random(1).randbytes(2_000).hex())
    Claude("sound").reply(20_000)

    (problem,) = report("sync")["problems"]
    assert "odd.jsonl" in problem["path"] and "index row" in problem["problems"][0]
    assert ids() == ["sound"]


def test_servers_that_migrate_at_once(team):
    for number in range(3):
        Claude(f"s{number}").prompt("Plan okapi.").reply(20_000)
    processes = [subprocess.Popen([*COMMAND, "sync"], stdout=subprocess.DEVNULL) for _ in range(4)]

    assert [process.wait() for process in processes] == [0] * 4
    assert sorted(query(team, "SELECT * FROM formats")) == [("index", 1), ("store", 2)]
    assert len(report("search", "okapi", "--all-projects")) == 3


def test_a_store_from_a_newer_version_is_refused(team):
    report("sync")
    query(team, "UPDATE formats SET version = 99")

    assert "newer ctxwatch (format 99" in failure("runs")


def test_a_database_that_cannot_hold_all_text_is_refused(postgres, join):
    join(postgres.new_database("ENCODING LATIN1 TEMPLATE template0"))

    assert "create it as UTF8" in failure("runs")


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("postgresql://team:hunter2@{host}/postgres", "password authentication failed"),
        ("postgresql://team@{host}/postgres?password=hunter2", "password authentication failed"),
        (f"postgresql://team:{PASSWORD}@{{host}}/none", 'database "none" does not exist'),
        ("postgresql://team:hunter2@127.0.0.1:{closed}/postgres", "Connection refused"),
        ("postgresql://team:hunter2/x@{host}/postgres", "malformed"),
        ("postgresql://team:x@hunter2@{host}/postgres", "malformed"),
        ("postgresql://team:hunter2%zz@{host}/postgres", "malformed"),
        ("postgresql://team:hunter2@{host}/postgres?bogus=1", "malformed"),
        ("postgresql://team:hunter2", "malformed"),
        ("mysql://team:hunter2@{host}/postgres", "must have the form postgresql://"),
    ],
)
def test_a_wrong_url_gets_one_line_without_its_password(postgres, monkeypatch, wrong, cause):
    wrong = wrong.format(host=f"127.0.0.1:{postgres.port}", closed=free_port())
    lines = [failure("share", wrong), failure("import", "--from-contextpulse", wrong)]
    monkeypatch.setenv("CTXWATCH_DATABASE_URL", wrong)
    lines += [failure("runs"), failure("serve"), ctxwatch("doctor").out]

    assert all(cause in " ".join(line.split()) for line in lines)
    said = "".join([*lines, ctxwatch("config").out])
    assert "hunter2" not in said and PASSWORD not in said
