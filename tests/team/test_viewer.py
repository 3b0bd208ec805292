"""The store itself holds a member to their rights, whatever report or action asks."""

import time

import pytest

from ctxwatch.core.errors import ForbiddenError
from ctxwatch.core.events import End, Run
from ctxwatch.core.viewer import NUMBERS_ONLY, Viewer
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import alerts, history, runs
from tests.support.command import report
from tests.support.services import query
from tests.support.transcripts import Claude
from tests.team.members import member

ANN, BO = Viewer("ann", is_admin=False), Viewer("bo", is_admin=False)


@pytest.fixture
def workspace(team):
    with member("ann"):
        log = Claude("s1", cwd="/code/shop", start=time.time())
        log.prompt("Plan okapi.")
        for _ in range(3):
            log.bash(125_000, "run okapi", "no okapi", failed=True)
        report("sync")
    with Workspace() as workspace:
        workspace.state.pin("s1", "Keep okapi.")
        yield workspace


def everything_read(workspace):
    db = workspace.db
    stored = runs.get(db, "s1")
    return [
        stored,
        list(history.events_of(db, stored)),
        alerts.newest(db, 10),
        workspace.state.pins("s1"),
        db.rows("SELECT mine.body FROM runs JOIN texts AS mine ON run = runs.key"),
        db.rows("WITH one AS (SELECT ?::INTEGER) SELECT body FROM one, texts", [1]),
        db.rows("SELECT body FROM charges"),
    ]


@pytest.mark.parametrize(
    ("viewer", "has_words"),
    [
        (ANN, True),
        (Viewer("lead", is_admin=True), True),
        (BO._replace(opened=frozenset({("ann", "/code/shop")})), True),
        (BO._replace(opened=frozenset({("ann", "/code/other"), ("bo", "/code/shop")})), False),
        (NUMBERS_ONLY, False),
    ],
)
def test_words_are_read_only_with_the_right(workspace, viewer, has_words):
    gauge = workspace.monitor_of(runs.get(workspace.db, "s1")).gauge()
    workspace.viewer = viewer

    found = everything_read(workspace)
    assert ["okapi" in repr(each) for each in found[:-1]] == [has_words] * 6
    assert bool(found[-1]) == has_words
    assert workspace.monitor_of(found[0]).gauge() == gauge and gauge["loop"]["count"] == 3


def test_only_the_owner_changes_a_run(workspace, team):
    workspace.viewer = BO._replace(opened=frozenset({("ann", "/code/shop")}))
    before = everything_read(workspace)
    for change in (
        lambda: workspace.recorder.write("s1", [End(1)]),
        lambda: workspace.recorder.write("s1", [Run("s1", "s1", "claude-code", 1)]),
        lambda: workspace.recorder.write("s2", [Run("s2", "s2", "sdk", 1, parent_id="s1")]),
        lambda: runs.delete(workspace.db, before[0]),
        lambda: workspace.state.pin("s1", "Of bo."),
        lambda: workspace.state.unpin("s1", before[3][0].id),
        lambda: workspace.state.forget("s1"),
    ):
        with pytest.raises(ForbiddenError, match="belongs to ann"):
            change()
    assert everything_read(workspace) == before

    workspace.recorder.write("s3", [Run("s3", "s3", "sdk", 1)])
    assert query(team, "SELECT id, user_name FROM runs ORDER BY id") == [
        ("s1", "ann"),
        ("s3", "bo"),
    ]


def test_with_accounts_a_sent_alert_has_the_words_of_open_projects_only(team, webhook, monkeypatch):
    monkeypatch.setenv("CTXWATCH_ALERT_TITLES", "true")

    def titles_sent(run, folder):
        Claude(run, cwd=folder).prompt("Plan the okapi work.").reply(125_000)
        report("sync")
        return webhook.taken[-1]["runId"], webhook.taken[-1].get("runTitle")

    with member("ann"):
        assert titles_sent("s1", "/code/shop") == ("s1", "Plan the okapi work.")
        report("user", "add", "ann")
        query(team, "INSERT INTO open_projects VALUES ('ann', '/code/open')")
        assert titles_sent("s2", "/code/shop") == ("s2", None)
        assert titles_sent("s3", "/code/open") == ("s3", "Plan the okapi work.")
