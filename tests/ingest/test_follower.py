import shutil
import time

import pytest

from ctxwatch.core.settings import SettingsWatch, change_settings
from ctxwatch.ingest import follower as following
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.runs import live_runs
from tests.support.command import eventually
from tests.support.transcripts import Claude, Codex


@pytest.fixture(params=["notified", "polling"])
def shows(request, monkeypatch):
    """Waits until the follower alone has brought the store to these sizes."""
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", str(request.param == "polling"))
    monkeypatch.setattr(following, "_RESCAN_S", 1_000)  # which would hide a missed change
    with Workspace() as workspace, following.Follower(SettingsWatch()) as follower:
        eventually(lambda: follower.status.has_looked)

        def sizes():
            return {e["run"]["id"]: e["gauge"]["used"] for e in live_runs(workspace)}

        yield lambda **expected: eventually(lambda: sizes() == expected, 30)


def test_new_folders_files_and_lines_show(shows):
    log = Claude().reply(20_000)
    assert shows(s1=20_000)
    log.reply(21_000)
    Codex().tokens(9_000, 9_000)
    assert shows(s1=21_000, t1=9_000)

    first_line = log.path.read_bytes().splitlines(True)[0]
    # Polling compares whole seconds, and leaves a second write within one to the rescan.
    eventually(lambda: time.time() > int(log.path.stat().st_mtime) + 1.05)
    log.path.write_bytes(first_line)
    assert shows(s1=20_000, t1=9_000)

    shutil.rmtree(log.path.parents[1])
    Claude("s2").reply(5_000)
    assert shows(s1=20_000, s2=5_000, t1=9_000)


@pytest.mark.sqlite_only("CTXWATCH_TRANSCRIPTS would override the file")
def test_a_folder_added_in_the_settings_is_followed_at_once(shows, home):
    Claude(path=home / "elsewhere" / "a.jsonl").reply(20_000)
    change_settings({"transcripts": [str(home / "elsewhere")]})

    assert shows(s1=20_000)


@pytest.mark.sqlite_only("the index is a file of its own")
def test_an_index_that_cannot_be_written_is_told_until_it_can(home, monkeypatch):
    monkeypatch.setattr("ctxwatch.ingest.index.update._RETRY_S", 0.05)
    in_the_way = home / "ctxwatch" / "index.db"
    in_the_way.mkdir(parents=True)

    with following.Follower(SettingsWatch()) as follower:
        eventually(lambda: any("index.db" in error for error in follower.errors))
        in_the_way.rmdir()
        eventually(lambda: not follower.errors)


def test_a_file_that_stays_open_is_followed_with_no_notification(monkeypatch):
    """As on macOS, which reports a change only when the writer closes the file."""
    monkeypatch.setattr(following.Changes, "take", lambda _, wait_s: time.sleep(wait_s) or set())
    monkeypatch.setattr(following, "_RESCAN_S", 1_000)
    log = Codex().tokens(9_000, 9_000)
    with Workspace() as workspace, following.Follower(SettingsWatch()) as follower:
        eventually(lambda: follower.status.has_looked)
        for tokens in (20_000, 30_000):
            log.tokens(tokens, tokens)
            assert eventually(lambda t=tokens: live_runs(workspace)[0]["gauge"]["used"] == t)
