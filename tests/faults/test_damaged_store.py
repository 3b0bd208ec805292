"""A damaged store is set aside and rebuilt. No other trouble is taken for damage."""

import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from ctxwatch.core.settings import load_settings
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import damage, runs
from ctxwatch.store.database import StoreError
from ctxwatch.store.opening import place_of
from tests.mcp_server.support import in_process
from tests.server.served import serving
from tests.support.command import COMMAND, contexts, ctxwatch, eventually, failure, report
from tests.support.spans import Traced, take
from tests.support.store import stored
from tests.support.transcripts import LONG_AGO, Claude, prose

PAGE = 4_096
SIZES = [20_000 + 1_000 * step for step in range(12)]


def write_run(name, start=LONG_AGO):
    log = Claude(name, start=start).prompt(f"Find the {name} walrus.")
    for size in SIZES:
        log.bash(size, f"echo {size}", prose(2_000, name))
    return log


@pytest.fixture
def path(home):
    """A store with two runs that have transcripts, and one whose transcript is gone."""
    write_run("first")
    write_run("second")
    gone = write_run("gone")
    report("sync")
    gone.path.unlink()
    return home / "ctxwatch" / "store.db"


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def wreck(path, name):
    """The root page of a table or an index."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name]).fetchone()
    overwrite(path, (page - 1) * PAGE, b"\xff" * PAGE)


def kept(path):
    return sorted((path.parent / "damaged").glob(f"*/{path.name}"))


def run_ids():
    return sorted(entry["run"]["id"] for entry in report("runs"))


def test_a_file_that_is_no_database_is_kept_and_named_once(path):
    overwrite(path, 0, b"something else" * 9)
    before = path.read_bytes()

    code, out, err = ctxwatch("runs", "--json")

    (old,) = kept(path)
    assert (code, out.count('"gauge"'), old.read_bytes()) == (0, 2, before)
    assert err.count("\n") == 1 and str(old) in err and "are lost" in err
    assert (contexts("first"), ctxwatch("runs").err) == (SIZES, "")
    assert str(old) in ctxwatch("doctor").out


@pytest.mark.parametrize("command", [["forget", "first"], ["prune", "--older-than", "0"]])
def test_deleting_names_the_copy_that_it_cannot_reach(path, command):
    overwrite(path, 0, b"something else" * 9)
    ctxwatch("sync")

    (old,) = kept(path)
    assert f"delete {old.parent} too" in ctxwatch(*command).err


def test_damage_in_the_middle_of_a_query_loses_nothing_that_can_be_read(path):
    with in_process() as agent:
        agent.add("Only the store has this narwhal.", "user")
    ids = run_ids()
    before = [report("show", each) for each in ids], report("usage")
    wreck(path, "sqlite_autoindex_events_1")

    code, _, err = ctxwatch("show", "gone")

    assert code == 0 and "Saved 2 runs without a transcript" in err and "lost" not in err
    assert ([report("show", each) for each in ids], report("usage")) == before
    assert "narwhal" in report("search", "narwhal", "--all-projects")[0]["text"]
    assert "gone walrus" in report("search", "gone walrus", "--all-projects")[0]["text"]


def test_rows_on_both_sides_of_a_bad_page_are_saved(path):
    before = stored("SELECT body FROM texts")
    for name in ("first", "second"):
        Claude(name).path.unlink()
    page = path.read_bytes().index(b"second line 00001") // PAGE
    overwrite(path, page * PAGE, bytes(PAGE))

    assert "text or usage may be missing" in ctxwatch("doctor").out
    after = stored("SELECT body FROM texts")
    assert (after[0], after[-1]) == (before[0], before[-1])
    assert 0 < sum(len(body) for (body,) in before) - sum(len(body) for (body,) in after) < PAGE


@pytest.mark.parametrize("garbage", [b"\0\0\0\0", b"\xff\xfe\xfd\xfc"])
def test_a_garbled_row_in_a_sound_page(path, garbage):
    data = path.read_bytes()
    path.write_bytes(data.replace(b'["Request"', garbage + b'uest",'))

    code, _, err = ctxwatch("show", "first")

    assert code == 0 and "a row is garbled" in err and "1 of them in part" in err
    assert contexts("first") == SIZES
    assert [entry["gauge"]["used"] for entry in report("runs")] == [SIZES[-1]] * 3


def test_whichever_page_is_damaged_the_transcripts_figures_come_back(path, tmp_path):
    clean = shutil.copytree(path.parent, tmp_path / "clean")
    expected = [report("show", "first"), report("search", "second walrus", "--run", "second")[0]]
    chance = random.Random(1)
    for page in chance.sample(range(path.stat().st_size // PAGE), 8):
        shutil.rmtree(path.parent)
        shutil.copytree(clean, path.parent)
        if page % 4:
            overwrite(path, page * PAGE, chance.randbytes(PAGE))
        else:
            os.truncate(path, page * PAGE + 100)

        assert report("show", "first") == expected[0], page
        found = report("search", "second walrus", "--run", "second")[0]
        assert found["handle"] == expected[1]["handle"]
        ctxwatch("doctor")
        assert stored("PRAGMA integrity_check") == [("ok",)]


def test_pruned_text_and_sent_alerts_do_not_come_back(path, webhook, monkeypatch):
    monkeypatch.setenv("CTXWATCH_WEBHOOK_URL", webhook.url)
    report("prune", "--older-than", "1d")
    Claude("full").reply(160_000)
    report("sync")
    wreck(path, "sources")

    report("sync")

    assert len(kept(path)) == len(webhook.taken) == 1
    assert stored("SELECT body FROM texts") == [("Done.",)]


@pytest.mark.parametrize("part", ["header", "words_data"])
def test_a_damaged_text_index(path, part):
    index = path.with_name("index.db")
    overwrite(index, 0, bytes(100)) if part == "header" else wreck(index, part)

    code, out, err = ctxwatch("search", "gone walrus", "--all-projects")

    assert code == 0 and "Find the gone walrus" in out
    assert str(*kept(index)) in err and "Nothing is lost" in err and not kept(path)


def test_an_export_to_stdout_never_starts_twice(path):
    wreck(path, "sqlite_autoindex_events_1")

    code, out, err = ctxwatch("export")

    assert (code, out.count('"header"'), "run it again" in err) == (1, 1, True)
    assert ctxwatch("export").out.count('"run_end"') == 3


def test_several_processes_find_it_and_one_rebuilds(path):
    wreck(path, "sources")
    processes = [
        subprocess.Popen([*COMMAND, "sync"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        for _ in range(4)
    ]
    said = b"".join(process.communicate()[1] for process in processes)

    assert [process.returncode for process in processes] == [0] * 4
    assert (len(kept(path)), said.count(b"\n")) == (1, 1)
    assert [contexts(each) for each in run_ids()] == [SIZES] * 3


@pytest.mark.skipif(os.name == "nt", reason="Windows moves no open file")
def test_a_connection_that_is_open_writes_to_the_new_store(path):
    with in_process() as agent:
        agent.add("Before.", "user")
        wreck(path, "sources")
        report("sync")
        agent.add("After.", "user")

    assert {("Before.",), ("After.",)} <= set(stored("SELECT body FROM texts"))
    assert stored("PRAGMA integrity_check") == [("ok",)] and len(kept(path)) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows moves no open file")
def test_a_running_server_carries_on(path, home):
    with serving(home, "serve") as served:
        served.wait_for_sync()
        wreck(path, "sqlite_autoindex_events_1")
        write_run("live", start=None)

        def sizes(run):
            return [
                r["context_tokens"]
                for r in served.ask(f"/api/v1/runs/{run}").json().get("requests", [])
            ]

        eventually(lambda: sizes("live") == SIZES)
        assert sizes("gone") == sizes("first") == SIZES
        (old,) = kept(path)
        assert [line for line in served.get("/api/v1/overview")["troubles"] if str(old) in line]
        served.process.expect("The store was damaged")


@pytest.mark.parametrize("renames", [0, 1])
def test_a_kill_while_the_files_change_places(path, renames):
    wreck(path, "sources")
    program = (
        f"import os; left, rename = [{renames}], os.rename\n"
        "def dying(*paths):\n"
        "    left[0] -= 1\n"
        "    rename(*paths) if left[0] >= 0 else os._exit(9)\n"
        "os.rename = dying\n"
        "from ctxwatch.__main__ import main; main()"
    )
    assert subprocess.run([COMMAND[0], "-c", program, "sync"], check=False).returncode == 9

    code, _, err = ctxwatch("sync")

    assert (code, err.count("\n"), len(kept(path)), contexts("gone")) == (0, 1, 1, SIZES)


def test_a_locked_store_is_not_damaged(path):
    with (
        closing(sqlite3.connect(path)) as holder,
        closing(place_of(load_settings()).open(0.05)) as db,
    ):
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"), db.writing("anything"):
            pass
    assert not kept(path)


def test_a_read_only_store_is_not_damaged(path, monkeypatch):
    with Workspace() as workspace:
        workspace.db.execute("PRAGMA query_only = ON")  # a file's mode would not stop root
        with pytest.raises(StoreError, match="readonly"):
            runs.delete(workspace.db, runs.get(workspace.db, "first"))
    assert not kept(path)


def test_a_full_store_is_not_damaged(path):
    write_run("third")
    with Workspace() as workspace:
        workspace.db.rows("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="disk is full"):
            workspace.catch_up(with_text=True)
    assert (kept(path), contexts("third")) == ([], SIZES)


def test_a_newer_store_is_left_alone_even_if_it_is_damaged(path):
    stored("PRAGMA user_version = 99")
    os.truncate(path, 3 * PAGE)
    before = path.read_bytes()

    assert "newer ctxwatch" in failure("runs")
    assert (kept(path), path.read_bytes()) == ([], before)


def test_with_no_room_for_a_new_store_the_old_one_stays(path, monkeypatch):
    wreck(path, "sources")
    with monkeypatch.context() as patch:
        usage = shutil.disk_usage(path.parent)._replace(free=1_000)
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        assert "the disk is too full" in failure("sync")
    assert not list(path.parent.glob("*.rebuil*"))

    assert ctxwatch("sync").code == 0 and contexts("gone") == SIZES


def test_a_failing_disk_is_not_filled_with_copies(home):
    report("sync")
    path = Path(home, "ctxwatch", "store.db")
    for _ in range(damage.MAX_REBUILDS_PER_HOUR):
        overwrite(path, 0, bytes(100))
        assert ctxwatch("sync").code == 0
    overwrite(path, 0, bytes(100))

    assert "times in an hour" in failure("sync")
    assert len(kept(path)) == damage.MAX_REBUILDS_PER_HOUR


def test_a_conversation_of_spans_goes_on_after_the_damage(home):
    agent = Traced("order-7")
    take([agent.chat(1_000)])
    wreck(home / "ctxwatch/store.db", "span_runs")
    ctxwatch("doctor")

    take([agent.chat(2_000)])

    assert (home / "ctxwatch/damaged").exists()
    assert sorted(entry["gauge"]["used"] for entry in report("runs")) == [1_000, 2_000]
