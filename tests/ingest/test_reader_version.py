"""Transcripts that the first release has read are read anew, once."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from ctxwatch.sources.opening import open_source
from ctxwatch.store.postgres import Postgres
from ctxwatch.store.schema import MIGRATIONS
from ctxwatch.store.sqlite import Sqlite
from scripts.format_fixtures import write_transcripts
from tests.memory.test_formats import FORMATS
from tests.support.command import report
from tests.support.prices import list_price
from tests.support.store import is_postgres, stored
from tests.support.transcripts import LONG_AGO
from tests.team.test_migrations import fill


def open_first_format(home):
    if is_postgres():
        fill(url := os.environ["CTXWATCH_DATABASE_URL"], 1)
        return Postgres(url, MIGRATIONS[:1])
    (path := home / "ctxwatch" / "store.db").parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript((FORMATS / "store-1.sql").read_text(encoding="utf-8"))
    return Sqlite(str(path), MIGRATIONS[:1])


def edit(path, change):
    records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    path.write_text("".join(json.dumps(change(r)) + "\n" for r in records), encoding="utf-8")


def mark_as_read(db, home):
    """Point the fixture's sources at the files under `home`, with cursors at their ends."""
    for old, position in db.rows("SELECT path, position FROM sources"):
        path = str(home) + os.fsdecode(old).removeprefix("/scripted").replace("/", os.sep)
        cursor = {**json.loads(position), "offset": os.path.getsize(path)}
        with open_source(path, cursor) as source:
            marks = [source.stamp(), source.fingerprint(), json.dumps(cursor)]
        db.execute(
            """UPDATE sources SET path = ?, stamp = ?, fingerprint = ?, position = ?,
            read_bytes = ?, text_bytes = ? WHERE path = ?""",
            [os.fsencode(path), *marks, cursor["offset"], cursor["offset"], old],
        )
        db.execute("UPDATE runs SET source = ? WHERE source = ?", [os.fsencode(path), old])


@pytest.fixture
def shop(home, monkeypatch):
    """The fixture's transcripts, with two things that the release did not see in them."""
    monkeypatch.setenv("CTXWATCH_USER_NAME", "ci")
    monkeypatch.setenv("CTXWATCH_WEBHOOK_URL", "https://hooks.invalid/")
    monkeypatch.setattr("ctxwatch.ingest.record.now", lambda: (LONG_AGO + 60) * 1000)  # fresh
    write_transcripts()
    path = home / ".claude" / "projects" / "-shop" / "shop.jsonl"

    def make_fast(record):
        if record["type"] == "assistant":
            record["message"]["model"] = "claude-opus-5"
            record["message"]["usage"]["speed"] = "fast"
        return record

    def make_a_replay(record):
        return {**record, "uuid": "shop-2"} if record["type"] == "assistant" else record

    edit(path, make_fast)
    edit(path.with_suffix("") / "subagents" / "agent-scout.jsonl", make_a_replay)
    with closing(open_first_format(home)) as db:
        mark_as_read(db, home)
        db.execute("DELETE FROM outbox")  # they were delivered
    return path


def test_stored_runs_get_the_right_cost_and_lose_nothing(shop):
    def kept():
        texts = stored("SELECT run, handle, part FROM texts ORDER BY 1, 2, 3")
        return set(texts), stored("SELECT key, kind, episode FROM alerts ORDER BY 1")

    texts, alerts = kept()
    totals = report("usage")["totals"]

    halves = [size // 2 for size in (20_000, 120_000, 120_100, 120_200, 25_000)]
    fast = sum(list_price("claude-opus-5", n, 10, read=n, speed="fast") for n in halves)
    assert (totals["requests"], totals["cost_usd"]) == (5 + 1, pytest.approx(fast))
    assert kept() == (texts, alerts)
    report("sync")
    assert kept()[0] >= texts
    assert (kept()[1], stored("SELECT * FROM outbox")) == (alerts, [])
    assert report("search", "quokka", "--all-projects", "--all-users")

    revisions = stored("SELECT path, revision FROM sources ORDER BY 1")
    assert report("usage")["totals"] == totals
    assert stored("SELECT path, revision FROM sources ORDER BY 1") == revisions


def test_a_run_whose_transcript_is_gone_keeps_its_figures(shop):
    shop.unlink()

    rows = report("usage", "--by", "model")["rows"]
    assert {row["model"]: row["requests"] for row in rows} == {"claude-sonnet-4-6": 6, "unknown": 1}


@pytest.mark.parametrize("is_gone", [False, True])
def test_stored_runs_get_titles_with_or_without_their_transcript(shop, is_gone):
    prompt = json.loads(shop.read_text(encoding="utf-8").splitlines()[0])["message"]["content"]
    if is_gone:
        shop.unlink()

    assert report("show", "shop")["run"]["title"] == prompt
