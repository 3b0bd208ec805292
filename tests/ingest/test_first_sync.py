"""A history that the store has never seen is read in groups, and on other cores if it is long."""

import os
import subprocess
import sys

import psutil
import pytest

from ctxwatch.ingest import backlog, importer, parser
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.importer import Importer, Unread
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import folders_of, scan
from tests.ingest.test_sync import everything, long_history, start_afresh
from tests.support.command import contexts, eventually, report
from tests.support.store import stored
from tests.support.transcripts import LAB, LONG_AGO, Claude, prose

own_process = pytest.mark.sqlite_only("a team's store is filled by one process")


@pytest.fixture
def is_long(monkeypatch):
    monkeypatch.setattr(backlog, "_PARALLEL_SOURCES", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


def backlog_of(workspace, **options):
    importer = Importer(workspace.db, workspace.settings, workspace.state)
    waiting = Backlog(importer, with_text=True, **options)
    waiting.add(scan(folders_of(workspace.settings)))
    return waiting


def parsers_of(process):
    return [each for each in process.children() if "parser_process" in " ".join(each.cmdline())]


def large_history(runs):
    """Each run fills a group, and the pipe."""
    for number in range(runs):
        Claude(f"s{number}", start=LONG_AGO).bash(20_000, "cat", "line\n" * 900_000).reply(90_000)


def read_one_by_one():
    with Workspace() as workspace:
        importer = Importer(workspace.db, workspace.settings, workspace.state)
        for found in scan(folders_of(workspace.settings)):
            while importer.read_batch(found.path, with_text=True):
                pass


def test_a_watcher_takes_live_runs_then_all_numbers_then_the_text_of_large_files():
    Claude("live").prompt().reply(20_000)
    Claude("small", start=LONG_AGO).prompt().reply(20_000)  # changed later, as if just copied
    Claude("large", start=LONG_AGO).bash(20_000, "cat notes", prose(400_000)).reply(70_000)
    query = "SELECT id, EXISTS (SELECT 1 FROM texts WHERE run = runs.key) FROM runs"
    seen = []
    with Workspace() as workspace:
        waiting = backlog_of(workspace, numbers_first=True)
        while waiting.step():
            if (has_text := dict(stored(query))) not in seen:
                seen.append(has_text)
        assert waiting.left_bytes == 0
    assert seen == [
        {"live": True},
        {"live": True, "small": True, "large": False},
        {"live": True, "small": True, "large": True},
    ]


@own_process
def test_every_clients_history_comes_out_as_when_read_file_by_file(home, monkeypatch, is_long):
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(LAB / "transcripts"))
    monkeypatch.setattr(backlog, "may_be_live", lambda *_: False)
    read_one_by_one()
    expected = everything()
    start_afresh(home)

    with monkeypatch.context() as only_the_child_parses:
        only_the_child_parses.setattr(parser.Parser, "next_update", lambda *_: None)
        assert report("sync")["runs"] == len(expected[0]) > 10
    assert everything() == expected


@own_process
def test_runs_are_stored_the_latest_changed_first_however_many_parse(monkeypatch, is_long):
    """A reply that two transcripts hold counts for the run that was stored first."""
    monkeypatch.setattr(importer, "_GROUP_SOURCES", 2)
    for age in range(7):
        log = Claude(f"s{age}", start=LONG_AGO).prompt().reply(20_000)
        os.utime(log.path, (1_000 - age, 1_000 - age))
    monkeypatch.setattr(parser.Parser, "next_update", lambda *_: None)  # only children parse
    report("sync")
    assert stored("SELECT id FROM runs ORDER BY key") == [(f"s{age}",) for age in range(7)]


@own_process
def test_if_no_child_can_start_this_process_reads_all(home, monkeypatch, is_long):
    long_history(2)
    monkeypatch.setattr(sys, "executable", str(home / "no-python"))
    assert report("sync")["runs"] == 2
    assert len(contexts("run1")) == 26


@own_process
def test_a_child_that_dies_halfway_loses_nothing(is_long):
    large_history(4)
    with Workspace() as workspace:
        waiting = backlog_of(workspace)
        while not stored("SELECT 1 FROM runs"):
            waiting.step()
        child, _ = parsers_of(psutil.Process())
        child.kill()
        while waiting.step():
            pass
    query = "SELECT SUM(LENGTH(body)) FROM texts WHERE kind = 'tool_results' GROUP BY run"
    assert stored(query) == [(4_500_000,)] * 4


@own_process
def test_the_children_end_when_all_their_files_have_come_alive(is_long):
    large_history(3)
    with Workspace() as workspace:
        waiting = backlog_of(workspace)
        waiting.step()
        assert len(parsers_of(psutil.Process())) == 2
        waiting.add(scan(folders_of(workspace.settings)), just_changed=True)
        assert parsers_of(psutil.Process()) == []


@own_process
def test_no_child_outlives_a_killed_sync():
    large_history(3)
    stuck = (
        "import os, time; os.cpu_count = lambda: 2\n"
        "from ctxwatch.ingest import backlog, importer; backlog._PARALLEL_SOURCES = 1\n"
        "importer.Importer._store = lambda *_: time.sleep(100)\n"
        "from ctxwatch.__main__ import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", stuck, "sync"]) as process:
        try:
            eventually(lambda: len(parsers_of(psutil.Process(process.pid))) == 2)
            children = parsers_of(psutil.Process(process.pid))
        finally:
            process.kill()

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(has_ended, children)))


def test_batches_after_one_that_another_process_has_overtaken_are_dropped(monkeypatch):
    """The other's batch is larger, and its revision is the one that our next batch expects."""
    log = Claude(start=LONG_AGO).prompt()
    for step in range(12):
        log.bash(20_000 + step, "make", prose(600))
    monkeypatch.setattr(parser, "GROUP_BYTES", 2_000)
    with Workspace() as workspace:
        importer = Importer(workspace.db, workspace.settings, workspace.state)
        groups = importer.read_new(
            {str(log.path): Unread(log.path.stat().st_size, True)}, in_parallel=False
        )
        read_one_by_one()
        assert not any(groups)
    assert contexts("s1") == [20_000 + step for step in range(12)]


def test_what_one_run_teaches_holds_for_the_next_of_its_group(home):
    for age, name in enumerate(["taught", "later"]):
        log = Claude(name, start=LONG_AGO).prompt()
        for tokens in range(20_000, 111_000, 10_000):
            log.prompt().reply(tokens)
        if name == "taught":
            log.compact(110_500).reply(25_000)
        os.utime(log.path, (1_000 - age, 1_000 - age))  # the latest changed is read first
    report("sync")
    query = "SELECT kind FROM alerts JOIN runs ON runs.key = run WHERE id = 'later' ORDER BY at"
    assert stored(query) == [("warning",), ("critical",)]
