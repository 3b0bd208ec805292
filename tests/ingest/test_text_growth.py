"""Storing and finding text takes no more work in a full store. Work is counted, and not timed."""

import os
from contextlib import closing

import pytest

from ctxwatch.core.settings import SettingsWatch
from ctxwatch.store import texts
from ctxwatch.store.opening import place_of
from tests.support.command import report
from tests.support.transcripts import Claude

pytestmark = pytest.mark.sqlite_only("it counts SQLite's pages and steps")


@pytest.fixture
def db():
    with closing(place_of(SettingsWatch().current()).open()) as opened:
        yield opened


def store_prompts(session, count):
    log = Claude(session)
    for number in range(count):
        log.prompt(f"Step {number}.")
    log.reply(20_000)
    report("sync")


def bytes_written_for_a_run(db, session):
    db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    store_prompts(session, 300)
    return os.path.getsize(f"{db.name}-wal")


def steps_to_find_a_text(db):
    handle, steps = db.value("SELECT handle FROM texts ORDER BY key DESC"), []
    db._connection.set_progress_handler(lambda: steps.append(1), 1)
    assert [text.handle for text in texts.with_handle(db, handle, 2)] == [handle]
    db._connection.set_progress_handler(None, 1)
    return len(steps)


def test_a_full_store_takes_no_more_work(db):
    store_prompts("first", 300)
    written, steps = bytes_written_for_a_run(db, "early"), steps_to_find_a_text(db)

    store_prompts("long", 30_000)

    assert bytes_written_for_a_run(db, "late") < 1.5 * written
    assert steps_to_find_a_text(db) < 2 * steps
