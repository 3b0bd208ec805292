"""OpenCode's database is only read, in part, at any moment, and never holds up its owner."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from ctxwatch.clients.opencode import database
from ctxwatch.clients.opencode import source as source_module
from ctxwatch.core.events import Item, Removal, Request
from ctxwatch.sources.opening import open_source
from tests.support.command import contexts, ctxwatch, gauge, report
from tests.support.opencode import SECRET, Session


def work(log):
    log.prompt("Count the walruses.")
    log.reply(20_000, "Looking.", ("read", {"filePath": "a"}, "A"), ("grep", {"pattern": "b"}, "B"))
    note = "\n\n[ctxwatch] Your context is nearly full."
    log.patch(log.last_call, state={"output": f"B{note}", "metadata": {"ctxwatch": note}})
    tail = log.reply(167_950, "Nearly.")
    log.compact("They count.", keep_from=tail)
    log.part(log.prompt("Continue.", synthetic=True), "text", text="[ctxwatch] Hi", synthetic=True)
    log.reply(24_000, "Seven.")
    return log


@pytest.mark.parametrize("seed", range(6))
def test_reading_at_any_moment_gives_the_same_events_as_reading_afterwards(seed):
    log, chance, events = Session(), random.Random(seed), []
    saved = {"cursor": None}

    def read_on(share=1 / (seed + 1)):
        if chance.random() > share:
            return
        with open_source(str(log), saved["cursor"]) as source:
            if saved["cursor"] and not source.continues("", saved["fingerprint"]):
                source.restart()
                events.clear()
            offset, has_more = source.offset, True
            while has_more:
                batch, has_more = source.read(chance.choice((1, 1 << 20)))
                events.extend(batch)
                assert source.offset > offset or not any(type(e) is Item for _, e in batch)
                offset = source.offset
            saved.update(cursor=json.loads(json.dumps(source.cursor)))
            saved.update(fingerprint=source.fingerprint())

    log.after_write = read_on
    work(log)
    read_on(share=1)
    with open_source(str(log)) as source:
        assert events == list(source.events())
    assert [e.text for _, e in events if type(e) is Item and e.kind == "tool_results"] == ["A", "B"]


@pytest.mark.parametrize("changes_meanwhile", [False, True])
def test_batches_share_one_search_for_pruned_results_until_the_session_changes(
    changes_meanwhile, monkeypatch
):
    log, calls, searches = Session(), [], []
    for step in range(6):
        log.reply(20_000 + step, "", ("read", {"filePath": "a"}, "A"))
        calls.append(log.last_call)
    log.patch(calls[0], state={"time": {"compacted": log.now}})
    search = source_module.Session._prunings
    monkeypatch.setattr(
        source_module.Session, "_prunings", lambda *given: searches.append(1) or search(*given)
    )
    cursor, events, has_more = None, [], True
    while has_more:  # as in a sync, which opens the session anew for each batch
        with open_source(str(log), cursor) as source:
            batch, has_more = source.read(1)
        if changes_meanwhile and not cursor:
            log.patch(calls[1], state={"time": {"compacted": log.now}})
        cursor, events = json.loads(json.dumps(source.cursor)), events + batch
    assert sum(type(e) is Removal for _, e in events) == len(searches) == 1 + changes_meanwhile


def test_its_sessions_alone_show_that_it_is_there_to_install_for(home):
    Session()
    report("install", "--yes")
    assert (home / ".config/opencode/plugins/ctxwatch.js").exists()


def test_skipping_to_the_end_keeps_the_latest_request():
    with open_source(str(work(Session()))) as source:
        source.read(1)
        assert source.skip_to_last(8_192)
        assert [e.context_tokens for _, e in source.events() if type(e) is Request] == [24_000]
        assert not source.skip_to_last(8_192)


def test_text_that_was_put_off_is_stored_later():
    log = work(Session())
    reply = log.begin()
    report("sync")
    log.part(reply, "text", text="Eight narwhals.", time={"start": log.now, "end": log.now})
    log.end(reply, 25_000)
    assert gauge("ses_1")["used"] == 25_000
    report("runs")
    assert [hit["text"] for hit in report("search", "narwhals", "--all-projects")] == [
        "Eight narwhals."
    ]


def test_only_the_sessions_tables_are_read_and_nothing_is_written(home):
    path = work(Session()).path
    with closing(sqlite3.connect(path)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'credential'")
        [(size,)] = db.execute("PRAGMA page_size")
    for statement in ("SELECT * FROM credential", "DELETE FROM part", "PRAGMA wal_checkpoint"):
        with (
            pytest.raises(OSError, match=r"prohibited|not authorized"),
            database.snapshot(path) as db,
        ):
            db.execute(statement)
    # From here on, whatever read that table would fail.
    data = bytearray(path.read_bytes())
    data[(page - 1) * size] = 0xFF
    path.write_bytes(data)
    for command in (["sync"], ["show", "ses_1"], ["handoff", "ses_1"], ["doctor"], ["tools"]):
        outcome = ctxwatch(*command)
        assert (outcome.code, "malformed" in outcome.out + outcome.err) == (0, False)
    assert contexts("ses_1") == [20_000, 167_950, 24_000]
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], data)
    ours = (each for each in (home / "ctxwatch").rglob("*") if each.is_file())
    assert not any(SECRET.encode() in each.read_bytes() for each in ours)


def test_neither_side_waits_for_the_other():
    log = Session()
    with closing(sqlite3.connect(log.path, timeout=0, isolation_level=None)) as owner:
        owner.execute("SELECT * FROM session").fetchall()
        work(log)
        owner.execute("BEGIN EXCLUSIVE")
        owner.execute("DELETE FROM part")
        assert report("search", "walruses", "--all-projects")
        owner.execute("ROLLBACK")
        with database.snapshot(log.path) as db:
            db.execute("SELECT * FROM part").fetchone()
            owner.execute("UPDATE session SET title = 'Written during a read'")
        with open_source(str(log)) as source:
            assert source.read(1).has_more
            assert owner.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)


@pytest.mark.parametrize("content", [b"no database" * 99, b""], ids=["damaged", "no tables"])
def test_a_database_that_cannot_be_read_is_reported_until_it_can(content):
    path = Session().path
    path.write_bytes(content)
    assert "OpenCode's database: " in "".join(ctxwatch("sync")[1:])
    path.unlink()
    work(Session())
    assert "OpenCode's database: " not in "".join(ctxwatch("sync")[1:])


def test_damaged_rows_are_named_and_spoil_nothing_else():
    log = Session()
    log.sql("DROP TABLE credential")
    broken = log.prompt("Go.")
    log.sql("UPDATE part SET data = '{broken' WHERE message_id = ?", broken)
    odd = log.reply(9_000, "Odd.", ("bash", 7, {"output": [], "metadata": "x", "time": 1}))
    log.patch(odd, tokens={"input": -5})
    log.part(log.message("robot", time=[]), "future")
    log.reply(10_000, "Half a pair: \ud83d.")
    shown = report("show", "ses_1")
    assert [problem.partition(": ")[2] for problem in shown["problems"]] == [
        "skipped, not valid JSON",
        "skipped, a token count is not a whole number in range",
    ]
    assert shown["gauge"]["used"] == 10_000


def test_a_database_elsewhere_or_of_an_older_version(home, monkeypatch):
    moved = work(Session(path=home / "a b?#%20" / "mine.sqlite"))
    work(Session("ses_2", path=home / "backups" / "opencode.db"))
    with closing(sqlite3.connect(moved.path)) as db:
        db.execute("DROP TABLE event_sequence")
    monkeypatch.setenv("OPENCODE_DB", str(moved.path))
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(home / "backups"))
    assert {each["run"]["id"] for each in report("runs")} == {"ses_1", "ses_2"}


def test_a_run_goes_on_in_a_database_that_was_moved():
    log = work(Session())
    assert gauge("ses_1")["used"] == 24_000
    log.path = log.path.rename(log.path.with_name("opencode-beta.db"))
    log.reply(25_000, "Moved.")
    assert gauge("ses_1")["used"] == 25_000
