"""The buffer in front of the recorder, its spool, and who delivers that."""

import json
import os
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.actions.deleting import forget
from ctxwatch.actions.upkeep import reset
from ctxwatch.core import events as ev
from ctxwatch.core import spool_files
from ctxwatch.core.drops import DropCounter
from ctxwatch.core.events import End, Facts, Item, Request, Run, now
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.core.spool_files import SpoolFolder, store_key
from ctxwatch.ingest import buffer as buffering
from ctxwatch.ingest import spool
from ctxwatch.ingest.buffer import Buffer
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.proxied import Server, definitions_of
from ctxwatch.ingest.recorder import RunBatch
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import history, runs
from ctxwatch.store.database import LockedError, RefusedError, StoreError
from tests.support.command import contexts, ctxwatch, eventually, report

SECRET = "sk-ant-api03-" + "Zx9Qw7Er" * 11


@pytest.fixture
def workspace():
    with Workspace() as workspace:
        yield workspace


class Source:
    """A buffer on the real store, whose next flushes fail as told."""

    def __init__(self, workspace):
        self.before, self.after, self.warnings = [], [], []
        self.write = workspace.recorder.write_all

        @contextmanager
        def connect():
            if self.before:
                raise self.before.pop()
            yield workspace.db

        def write(_, batches):
            self.write(batches)
            if self.after:
                raise self.after.pop()

        drops = DropCounter("sdk", self.warnings.append)
        self.buffer = Buffer(connect, write, lambda: workspace.settings, drops)

    def call(self, tokens, run_id="r", text="Hello."):
        opening = [Run(run_id, run_id, "openai", now()), Facts(window=9_000)] if tokens == 1 else []
        said = Item(f"{run_id}{tokens}", str(tokens), now(), ev.USER, len(text), text)
        self.buffer.add(
            run_id, [*opening, said, Request(f"{run_id}{tokens}", now(), None, tokens, 1)]
        )
        return self


def stored_tokens(workspace, run_id="r"):
    stored = runs.get(workspace.db, run_id)
    events = history.events_of(workspace.db, stored) if stored else ()
    return [event.context_tokens for event in events if type(event) is Request]


STEPS = ("call", "spool", "flush", "outage", "lost commit", "other process", "undeleted file")


@settings(max_examples=20)
@given(st.lists(st.sampled_from(("call", *STEPS)), max_size=14))
def test_whatever_happens_each_call_is_stored_once_and_in_order(workspace, steps):
    source, run_id, calls = Source(workspace), os.urandom(4).hex(), 0
    for step in steps:
        if step == "call":
            source.call(calls := calls + 1, run_id)
        elif step == "spool":
            assert source.buffer.spool()
        elif step in ("other process", "undeleted file"):
            files = {file.path: Path(file.path).read_bytes() for file in SpoolFolder().files()}
            spool.deliver_waiting(workspace.settings)
            for path in files if step == "undeleted file" else ():
                Path(path).write_bytes(files[path])
        else:
            faults = {"flush": [], "outage": source.before, "lost commit": source.after}[step]
            faults.append(StoreError("the connection was lost"))
            with suppress(StoreError):
                source.buffer.flush()
    source.buffer.flush()

    assert stored_tokens(workspace, run_id) == list(range(1, calls + 1))
    assert (source.buffer.bytes, SpoolFolder().files(), source.warnings) == (0, [], [])


def test_what_is_spooled_during_a_flush_keeps_its_place(workspace):
    source = Source(workspace).call(1)
    write = source.write

    def stalled(batches):
        source.write = write
        source.call(2).buffer.spool()
        source.call(3)
        write(batches)

    source.write = stalled
    source.buffer.flush()
    source.buffer.flush()

    assert stored_tokens(workspace) == [1, 2, 3]


def test_several_deliver_at_once(workspace):
    source = Source(workspace)
    for tokens in range(1, 21):
        source.call(tokens).buffer.spool()
    threads = [
        threading.Thread(target=spool.deliver_waiting, args=[workspace.settings]) for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert contexts("r") == list(range(1, 21))


def test_only_a_locked_store_is_tried_again(workspace):
    source = Source(workspace).call(1)
    source.before += [LockedError("locked"), LockedError("locked"), StoreError("down")]
    with pytest.raises(StoreError, match="down"):
        source.buffer.flush(retry_s=60)
    source.buffer.flush(retry_s=60)

    assert stored_tokens(workspace) == [1]


def test_the_spool_is_private_and_redacted_as_its_store(workspace, engine):
    Source(workspace).call(1, text=f"Use {SECRET}.").buffer.spool()
    tools = definitions_of({"say": {"name": "say", "description": f"With {SECRET}."}})
    server = Server("session", "toy", "", None, True, tools)
    spool.write_to_spool(SpoolFolder(), workspace.settings, [], server)

    paths = [Path(file.path) for file in SpoolFolder().files()]
    assert [SECRET in path.read_text("utf-8") for path in paths] == [engine == "sqlite"] * 2
    assert os.name == "nt" or {path.stat().st_mode & 0o777 for path in paths} == {0o600}


@pytest.mark.sqlite_only("no store is opened")
def test_every_kind_of_event_comes_back_the_same(workspace):
    extra = (ev.Round("m", 5, 6, tier="fast"),)
    events = [
        Run("r", "s", "openai", 1, label="naïve"),
        ev.Naming(1, "title"),
        Facts(window=9),
        Request("q", 2, "m", 3, 4, extra_rounds=extra, estimated=True),
        Item("h", "1", 3, ev.USER, 4, "a\0\ud83d\n", inner_calls=(ev.InnerCall("i", "t", "l"),)),
        ev.Compaction("c", 4, kept_records=("1",)),
        ev.Removal(5, ("1",)),
        ev.Rewind(6, "1"),
        ev.Unmetered(7),
        ev.PlanUsage(8, "week", 1, 2.5, 3),
        End(9),
    ]
    spool.write_to_spool(SpoolFolder(), workspace.settings, [RunBatch("r", events, "id")], None)

    (file,) = SpoolFolder().files()
    ((batch,), _) = spool._batches_in(json.loads(Path(file.path).read_text("utf-8")))
    assert [(type(each), each) for each in batch.events] == [(type(each), each) for each in events]


def test_when_all_is_full_the_newest_are_dropped_and_counted(workspace, monkeypatch):
    monkeypatch.setattr(spool_files, "MAX_SPOOL_BYTES", 1 << 20)
    monkeypatch.setattr(buffering, "MAX_BUFFERED_BYTES", 300_000)
    source, text = Source(workspace), "word " * 40_000
    for tokens in range(1, 10):  # two files of two calls fit, and two more calls in memory
        source.call(tokens, text=text)
    source.call(1, "late", text)
    on_disk = sum(path.stat().st_size for path in Path(SpoolFolder().path).iterdir())
    source.buffer.flush()
    source.call(2, "late").buffer.flush()

    assert 800_000 < on_disk <= 1 << 20
    assert (contexts("r"), contexts("late")) == ([1, 2, 3, 4, 5, 6], [2])
    assert report("show", "late")["gauge"]["window"] == 9_000
    line = "the SDK left 4 calls unrecorded: the spool is at its limit of 1 MB"
    assert f"Missing: {line}" in ctxwatch("status").out
    assert (source.buffer.finish(None), source.warnings[-1]) == ("", line)


def test_a_damaged_file_is_counted_and_blocks_nothing(workspace):
    source = Source(workspace)
    for tokens in (1, 2, 3):
        source.call(tokens).buffer.spool()
    os.truncate(SpoolFolder().files()[1].path, 40)

    assert "1 call unrecorded: a file of the spool was damaged" in ctxwatch("status").out
    assert (contexts("r"), SpoolFolder().files()) == ([1, 3], [])


def test_a_batch_that_the_store_refuses_takes_no_other_with_it(workspace):
    source = Source(workspace).call(1).call(2).call(3)
    write = source.write

    def picky(batches):
        if any(batch.events[-1].context_tokens == 2 for batch in batches):
            raise RefusedError("out of range")
        write(batches)

    source.write = picky
    source.buffer.flush()

    assert stored_tokens(workspace) == [1, 3]
    assert source.warnings == [
        "the SDK left 1 call unrecorded: the store refused them: out of range"
    ]


def test_another_stores_files_are_left_alone_and_named(workspace):
    other = workspace.settings._replace(database_url="postgresql://me:old@127.0.0.1:9/other")
    batch = RunBatch("r", [Run("r", "r", "openai", now())], "id")
    spool.write_to_spool(SpoolFolder(), other, [batch], None)

    assert "Waiting: 1 call in" in (out := ctxwatch("status").out) and "another store" in out
    assert report("runs") == []
    assert SpoolFolder().files(store_key("postgresql://me:new@127.0.0.1:9/other"))


def test_a_forgotten_run_does_not_come_back(workspace):
    source = Source(workspace).call(1)
    source.buffer.flush()
    source.call(2).buffer.spool()
    forget(workspace, "r")

    assert (report("runs"), SpoolFolder().files()) == ([], [])


def test_a_proxys_batch_that_comes_again_starts_no_second_run(workspace):
    call = Item("", "call", now(), ev.TOOL_INPUTS, 2, "{}", tool="say", call_id="1")
    server = Server("session", "toy", "", None, True, definitions_of({"say": {"name": "say"}}))
    for _ in range(2):
        batch = RunBatch("session", [call], "id")
        spool.write_to_spool(SpoolFolder(), workspace.settings, [batch], server)
        (entry,) = report("runs")
        reset(workspace, entry["run"]["id"])

    shown = report("show", entry["run"]["id"])
    assert len(shown["tool_calls"]) == 1 and shown["ledger"]["tool_definitions"]


def test_a_running_watcher_delivers(workspace):
    with Follower(SettingsWatch()):
        Source(workspace).call(1).buffer.spool()
        eventually(lambda: stored_tokens(workspace) == [1])
