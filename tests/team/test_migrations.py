"""A team's store of an earlier format opens whole, for the roles that it had."""

import sqlite3
from contextlib import closing

import pytest

from ctxwatch.core.events import Run, now
from ctxwatch.ingest.recorder import RunBatch
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.database import StoreError
from ctxwatch.store.postgres import Postgres
from ctxwatch.store.schema import MIGRATIONS
from ctxwatch.store.sqlite import Sqlite
from tests.memory.test_formats import FORMATS, check_content
from tests.support.command import report
from tests.support.services import PASSWORD, query


def fill(url, version):
    """With the rows of that version's fixture, which is a dump of SQLite."""
    with (
        closing(sqlite3.connect(":memory:")) as dump,
        closing(Postgres(url, MIGRATIONS[:version])) as db,
    ):
        dump.executescript((FORMATS / f"store-{version}.sql").read_text(encoding="utf-8"))
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        for (table,) in dump.execute(tables).fetchall():
            for row in dump.execute(f"SELECT * FROM {table}"):
                marks = ", ".join("?" * len(row))
                db.execute(f"INSERT INTO {table} OVERRIDING SYSTEM VALUE VALUES ({marks})", row)
        for table in ("runs", "texts", "alerts"):
            db.rows(f"SELECT setval(pg_get_serial_sequence('{table}', 'key'), 1000)")
        db.rows("SELECT setval('changes', 1000)")


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_store(team, version, monkeypatch):
    monkeypatch.setenv("CTXWATCH_USER_NAME", "ci")
    fill(team, version)

    check_content()

    assert query(team, "SELECT version FROM formats WHERE part = 'store'") == [(len(MIGRATIONS),)]


def test_a_recorder_needs_no_new_grant_for_a_new_table(team, monkeypatch):
    fill(team, 1)
    role = f"Old Recorder {team.rpartition('/')[2]}"
    query(
        team,
        f"""CREATE ROLE "{role}" LOGIN PASSWORD '{PASSWORD}';
        GRANT USAGE ON SCHEMA ctxwatch TO "{role}";
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ctxwatch TO "{role}";
        GRANT USAGE ON ALL SEQUENCES IN SCHEMA ctxwatch TO "{role}";""",
    )
    report("runs")  # the owner migrates
    login = f"//{role.replace(' ', '%20')}:"
    monkeypatch.setenv("CTXWATCH_DATABASE_URL", team.replace("//team:", login))

    with Workspace() as workspace:
        opening = Run("r", "r", "openai", now())
        workspace.recorder.write_all([RunBatch("r", [opening], "first")])

    assert query(team, "SELECT batch FROM batch_ids") == [("first",)]


@pytest.mark.parametrize("engine_class", [Sqlite, Postgres])
def test_a_step_may_be_a_function_and_a_failed_one_changes_nothing(engine_class, url, home):
    def shout(db):
        db.execute("UPDATE words SET word = ?", [db.value("SELECT word FROM words").upper()])

    def fail(db):
        raise StoreError("out of luck")

    place = url if engine_class is Postgres else str(home / "store.db")
    first = ("CREATE TABLE words (word TEXT);\nINSERT INTO words VALUES ('okapi')",)
    engine_class(place, [first]).close()
    with pytest.raises(StoreError, match="out of luck"):
        engine_class(place, [first, ("UPDATE words SET word = 'lost'", fail)])

    with closing(engine_class(place, [first, (shout,)])) as db:
        assert db.rows("SELECT word FROM words") == [("OKAPI",)]
