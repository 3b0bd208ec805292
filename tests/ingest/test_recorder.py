"""Batches that come twice."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.actions.deleting import forget
from ctxwatch.alerts.sender import AlertSender
from ctxwatch.core.events import Request, Run, now
from ctxwatch.ingest.recorder import RunBatch
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import history, runs
from ctxwatch.store.opening import place_of
from tests.support.command import contexts, eventually
from tests.support.store import stored

DAY_MS = 86_400_000


@pytest.fixture
def workspace():
    with Workspace() as workspace:
        yield workspace


def opening(run_id="r"):
    return Run(run_id, run_id, "openai", now())


def request(tokens):
    return Request(f"request-{tokens}", now(), None, tokens, 1)


def send(workspace, events, batch_id, run_id="r"):
    workspace.recorder.write_all([RunBatch(run_id, events, batch_id)])


def stored_tokens(workspace, run_id="r"):
    events = history.events_of(workspace.db, runs.get(workspace.db, run_id))
    return [event.context_tokens for event in events]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 4), st.booleans()), max_size=12))
def test_each_batch_counts_once_for_its_run_however_it_is_repeated(workspace, sent):
    recorder, batches = workspace.recorder, []
    for run_id in "ab":
        if earlier := runs.get(workspace.db, run_id):
            runs.delete(workspace.db, earlier)
        batches.append(RunBatch(run_id, [opening(run_id)]))
    for run_id, number, flushes in sent:
        batches.append(RunBatch(run_id, [request(number)], f"batch-{number}"))
        if flushes:
            recorder.write_all(batches)
            batches = []
    recorder.write_all(batches)

    for run_id in "ab":
        own = [number for each, number, _ in sent if each == run_id]
        assert stored_tokens(workspace, run_id) == list(dict.fromkeys(own))


def test_a_repeated_opening_does_not_empty_the_run(workspace):
    send(workspace, [opening(), request(100)], "first")
    send(workspace, [request(200)], "second")
    send(workspace, [opening(), request(100)], "first")

    assert contexts("r") == [100, 200]


def test_a_batch_that_came_before_its_run_can_be_sent_again(workspace):
    send(workspace, [request(200)], "early")
    send(workspace, [opening()], "opening")
    send(workspace, [request(200)], "early")

    assert stored_tokens(workspace) == [200]


def test_ids_expire_after_a_week_and_go_with_their_run(workspace):
    send(workspace, [opening()], "old")
    send(workspace, [request(100)], "recent")
    for batch, days in (("old", 7.1), ("recent", 6.9)):
        at = now() - int(days * DAY_MS)
        workspace.db.execute("UPDATE batch_ids SET at = ? WHERE batch = ?", [at, batch])
    send(workspace, [opening("other")], "new", "other")
    assert sorted(stored("SELECT batch FROM batch_ids")) == [("new",), ("recent",)]

    forget(workspace, "r")
    assert stored("SELECT batch FROM batch_ids") == [("new",)]


def test_an_alert_wakes_a_sender_that_stands_by(webhook):
    with Workspace() as workspace:
        sender = AlertSender(place_of(workspace.settings), lambda: workspace.settings)
        sender.stand_by()
        try:
            workspace.recorder.write("r", [opening(), request(100)])
            assert not sender.has_woken
            workspace.recorder.write("r", [request(150_000)])
            assert [body["type"] for body in eventually(lambda: webhook.taken)] == [
                "budget_warning"
            ]
        finally:
            sender.stop()
