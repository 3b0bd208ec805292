"""A laptop keeps its own store, and forwards one project."""

import os
import time
import zlib

import pytest

from tests.mcp_server.support import in_process
from tests.server.served import SECRET, serving
from tests.support.command import contexts, ctxwatch, eventually, failure, report
from tests.support.services import PASSWORD, everything_in, query
from tests.support.transcripts import LONG_AGO, Claude, Codex
from tests.team.members import member


@pytest.fixture(autouse=True)
def _as_ann(monkeypatch):
    monkeypatch.setenv("CTXWATCH_USER_NAME", "ann")


def session(name="s1", **options):
    return Claude(name, **{"cwd": os.getcwd(), "start": time.time(), **options})


def team_sees(url, *arguments):
    with member("lead", url=url):
        return report(*arguments)


def team_runs(url):
    return sorted(run_id for (run_id,) in query(url, "SELECT id FROM runs"))


def test_only_this_projects_numbers_go_and_only_from_then_on(url):
    session("earlier", start=LONG_AGO).prompt().reply(20_000)
    assert PASSWORD not in (said := ctxwatch("share", url).out) and "numbers only" in said
    session("elsewhere", cwd="/code/other").prompt().reply(20_000)
    log = session().prompt("Plan okapi.").call(20_000, "Read", {"file_path": "okapi.txt"}, "okapi")
    for _ in range(3):
        log.bash(125_000, "run okapi", "no okapi", failed=True)
    log.subagent("a").prompt("Find okapi.").reply(9_000)
    report("sync")

    assert team_runs(url) == ["s1", "s1:a"]
    assert "okapi" not in everything_in(url)
    own, theirs = report("show", "s1"), team_sees(url, "show", "s1")
    assert theirs["run"] == own["run"] | {"title": None} and theirs["run"]["user"] == "ann"
    assert (theirs["requests"], theirs["ledger"]) == (own["requests"], own["ledger"])
    assert theirs["gauge"] | {"loop": None} == own["gauge"] | {"loop": None}
    assert theirs["gauge"]["loop"]["count"] == 3


def test_text_goes_redacted_and_from_the_moment_that_it_is_asked_for(url):
    log = session(start=time.time() - 100).prompt("Earlier: zebrafish.").bash(20_000, "zebrafish")
    report("share", url, "--text")
    log.clock = time.time()
    log.prompt(f"Plan okapi with {SECRET}").reply(21_000)
    report("sync", "--no-text"), report("sync")

    (hit,) = team_sees(url, "search", "okapi", "--all-users")
    assert hit["text"] == "Plan okapi with [REDACTED]"
    assert [each["context_tokens"] for each in team_sees(url, "show", "s1")["requests"]] == [
        20_000,
        21_000,
    ]

    report("share", url)
    log.prompt("Later: zebrafish.").reply(22_000)
    report("sync")
    assert "zebrafish" not in everything_in(url) and SECRET not in everything_in(url)


def test_earlier_text_does_not_come_along_as_a_copy_with_a_new_date(url):
    def said(text):
        return {"type": "message", "role": "user", "content": text}

    log = Codex(start=time.time() - 100).message("user", "Earlier: zebrafish.").tokens(900, 900)
    report("share", url, "--text", "--project", "/code/billing")
    log.clock = time.time()
    log.message("user", "Plan okapi.").tokens(1_000, 1_900)
    report("sync")
    call = {"type": "function_call", "name": "shell", "call_id": "c"}
    kept = [said("Earlier: zebrafish."), {**call, "arguments": '{"command": "cat zebrafish"}'}]
    log.record("compacted", message="", replacement_history=kept).message("user", "Go on.")
    report("sync")

    assert sorted(query(url, "SELECT body FROM texts")) == [("Go on.",), ("Plan okapi.",)]
    assert "zebrafish" not in everything_in(url)


def test_a_short_prompt_cannot_be_guessed_from_its_checksum(url):
    report("share", url)
    session().prompt("PIN 4711").reply(20_000)
    report("sync")

    checksum = str(zlib.crc32(b"PIN 4711"))
    assert checksum in ctxwatch("export").out
    assert team_runs(url) == ["s1"] and checksum not in everything_in(url)


def test_it_is_listed_and_stopped(url):
    assert report("share") == []
    report("share", url)
    log = session().reply(20_000)
    (listed,) = report("share", "--list")
    assert (listed["project"], listed["runs"], listed["error"]) == (os.getcwd(), 1, None)
    assert PASSWORD not in ctxwatch("share").out + str(listed)

    report("share", "--stop")
    log.reply(21_000)
    report("sync")
    assert (report("share"), query(url, "SELECT COUNT(*) FROM requests")) == ([], [(1,)])
    assert "is not shared" in failure("share", "--stop")
    assert PASSWORD not in failure("share", url, url, code=2) + failure(
        "share", url, "--stop", code=2
    )


def test_a_laptop_that_was_offline_catches_up(fragile, home):
    url = fragile.new_database()
    report("share", url, "--text")
    log = session().prompt("First.").reply(20_000)
    with serving(home, "serve") as laptop:
        eventually(lambda: query(url, "SELECT COUNT(*) FROM texts") == [(2,)])
        fragile.kill()
        log.prompt("Second.").reply(21_000)
        session("s2").reply(5_000)
        laptop.process.expect("Sharing .* waits: .*postgresql://team@")
        assert "waits" in ctxwatch("sync").out
        assert contexts("s1") == [20_000, 21_000]

        fragile.start()
        log.prompt("Third.").reply(22_000)
        eventually(lambda: query(url, "SELECT COUNT(*) FROM texts") == [(7,)])

    assert team_sees(url, "usage") == report("usage")
    with member("lead", url=url):
        theirs = ctxwatch("export").out
    assert theirs == ctxwatch("export").out


def test_a_rewritten_transcript_is_sent_anew(url):
    report("share", url)
    log = session().reply(20_000).reply(21_000)
    report("sync")
    log.path.write_bytes(log.path.read_bytes().splitlines(True)[0])
    log.reply(30_000).reply(31_000)
    report("sync")

    with member("lead", url=url):
        assert contexts("s1") == [20_000, 30_000, 31_000]


def test_forgetting_on_either_side_holds(url):
    report("share", url, "--text")
    mine, theirs = (session(name).prompt("Plan okapi.").reply(20_000) for name in ("a", "b"))
    report("sync")
    report("forget", "a")
    team_sees(url, "forget", "b")
    mine.reply(21_000), theirs.reply(21_000)

    assert report("sync")["shares"][0]["skipped"] == {"b": "it was forgotten in the team's store"}
    assert team_runs(url) == []
    assert "okapi" not in everything_in(url)


@pytest.mark.parametrize("user", ["bo", "ann"])
def test_a_run_from_another_machine_is_never_overwritten(url, user):
    with member(user, url=url), in_process() as agent:
        agent.add("Of bo.", session_id="notes")
    report("share", url, "--text")
    with in_process() as agent:
        agent.add("Of ann.", session_id="notes")

    assert "another run with this id" in ctxwatch("share").out
    assert query(url, "SELECT body FROM texts") == [("Of bo.",)]


def test_a_session_that_was_cleared_and_begun_again_is_still_sent(url):
    report("share", url, "--text")
    for note in ("First.", "Second."):
        with in_process() as agent:
            agent.add(note, session_id="notes")
        assert report("sync")["shares"][0]["skipped"] == {}
        assert (note,) in query(url, "SELECT body FROM texts")
        report("forget", "notes")


def test_the_teams_server_tells_of_a_shared_runs_alerts(url, home, tmp_path, webhook, monkeypatch):
    monkeypatch.delenv("CTXWATCH_WEBHOOK_URL")
    variables = {"CTXWATCH_DATABASE_URL": url, "CTXWATCH_WEBHOOK_URL": webhook.url}
    with serving(tmp_path, "serve", **variables):
        eventually(lambda: query(url, "SELECT * FROM subscriptions"))
        report("share", url)
        session().reply(125_000)
        report("sync")
        assert eventually(lambda: webhook.types) == ["budget_warning"]
