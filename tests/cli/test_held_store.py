"""Another process that holds the store: a reader in mid-transaction, or a suspended writer."""

import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from ctxwatch.core.settings import load_settings
from ctxwatch.store.opening import place_of
from tests.support.command import COMMAND, ctxwatch, report
from tests.support.transcripts import Claude, prose

WORD = "okapi4zq"
on_disk = pytest.mark.sqlite_only("PostgreSQL's files are its server's")


def files_with_the_word(home):
    files = [path for path in (home / "ctxwatch").rglob("*") if path.is_file()]
    # From another process: closing a file here would drop this one's locks on it.
    script = "import sys; print(*(p for p in sys.argv[2:] if sys.argv[1].encode() in open(p,'rb').read()))"  # noqa: E501
    return subprocess.check_output([sys.executable, "-c", script, WORD, *files], text=True).split()


@contextmanager
def reader_in_a_transaction(home):
    script = """import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("BEGIN"), db.execute("SELECT * FROM runs").fetchall(), print(flush=True), input()"""
    command = [sys.executable, "-c", script, home / "ctxwatch" / "store.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.communicate(b"\n")


@on_disk
def test_a_paused_export_does_not_block_a_wipe(home):
    Claude("large").prompt(prose(600_000)).reply(20_000)
    Claude("secret", start=2_000_000_000).prompt(f"About the {WORD}.").reply(20_000)
    ctxwatch("sync")
    assert files_with_the_word(home)

    with subprocess.Popen([*COMMAND, "export"], stdout=subprocess.PIPE) as export:
        export.stdout.read(10_000)  # the rest of the large run does not fit the pipe
        assert report("forget", "secret")["remains"] == []
        assert files_with_the_word(home) == []
        assert export.stdout.read().endswith(b'{"type":"footer"}\n')


@on_disk
@pytest.mark.parametrize("command", [("forget", "s1"), ("prune", "--older-than", "0d")])
def test_a_wipe_that_a_reader_blocks_fails_and_is_finished_later(command, home, monkeypatch):
    monkeypatch.setattr("ctxwatch.ingest.wiping.WIPE_WAITS_S", 0)
    Claude().prompt(f"About the {WORD}.").reply(20_000)
    ctxwatch("sync")

    with reader_in_a_transaction(home) as reader:
        code, out, err = ctxwatch(*command)
        assert (code, out) == (1, "")
        assert "traces in the store's files" in err
        assert f"process {reader.pid}" in err
        assert files_with_the_word(home)

    assert ctxwatch("status").code == 0
    assert files_with_the_word(home) == []


def test_a_report_says_that_it_waits_and_then_answers_from_what_is_stored():
    log = Claude().prompt().reply(20_000)
    ctxwatch("sync")
    log.reply(30_000)

    with closing(place_of(load_settings()).open()) as holder, holder.writing("s1"):
        code, out, err = ctxwatch("runs")
    assert (code, "20k" in out) == (0, True)
    waiting, gave_up = err.splitlines()
    assert "Waiting for another process" in waiting
    assert "leaves out the latest lines" in gave_up
    assert "30k" in ctxwatch("runs").out


def test_sync_says_that_it_waits_and_goes_on_once_the_lock_is_free():
    log = Claude().prompt().reply(20_000)
    ctxwatch("sync")
    log.reply(30_000)

    with closing(place_of(load_settings()).open()) as holder, holder.writing("s1"):
        sync = subprocess.Popen([*COMMAND, "sync"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert b"Waiting for another process" in sync.stderr.readline()
    assert b"1 updated" in sync.communicate()[0]
