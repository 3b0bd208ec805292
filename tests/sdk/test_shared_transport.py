"""Whose calls are whose, and the calls that cannot be recorded."""

import gc
from contextlib import suppress

import httpx2
import openai
import pytest

import ctxwatch
from tests.agents.replies import Reply
from tests.sdk.programs import ask, contexts, stored_runs, user
from tests.support.command import eventually, report


def labelled(client):
    return [(run["run"]["label"], contexts(run)) for run in stored_runs(client)]


@pytest.fixture(autouse=True)
def model(serve):
    return serve(*(Reply("Hi.", context_tokens=100 * n) for n in range(1, 5)))


def test_clients_that_share_a_transport_keep_their_labels():
    with httpx2.Client() as http:
        first, second, unwatched = (openai.OpenAI(http_client=http) for _ in range(3))
        for client in (ctxwatch.watch(first, "first"), ctxwatch.watch(second, "second"), unwatched):
            ask(client, [user("Hello.")])

    assert (labelled(first), labelled(second)) == ([("first", [100])], [("second", [200])])
    assert len(report("runs")) == 2
    with pytest.raises(ValueError, match="not watched"):
        ctxwatch.watcher(unwatched)


def test_a_copy_is_watched_with_its_original_until_it_gets_a_label():
    with (
        ctxwatch.watch(openai.OpenAI(), "original", window=9_000) as client,
        httpx2.Client() as http,
    ):
        renamed = ctxwatch.watch(client.copy(), "copy")
        for each in (client, client.with_options(http_client=http).copy(), renamed):
            ask(each, [user("Hello.")])

    assert labelled(client) == [("original", [100]), ("original", [200])]
    assert labelled(renamed) == [("copy", [300])]
    assert ctxwatch.watcher(renamed).gauge()["window"] == 9_000


def test_hooks_that_the_program_replaces_come_back():
    with httpx2.Client() as http:
        client = ctxwatch.watch(openai.OpenAI(http_client=http))
        for _ in range(2):
            ask(client, [user("Hello.")])
            http.event_hooks = {}

    assert labelled(client) == [(None, [100]), (None, [200])]


def test_a_shared_transport_does_not_keep_a_clients_runs_open():
    with httpx2.Client() as http:
        ask(ctxwatch.watch(openai.OpenAI(http_client=http)), [user("Hello.")])
        eventually(lambda: gc.collect() >= 0 and any(e["run"]["ended_at"] for e in report("runs")))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_cannot_be_recorded_is_said_once(complaints):
    with ctxwatch.watch(openai.OpenAI(max_retries=0)) as client, openai.OpenAI() as unwatched:
        unwatched.responses.connect()
        assert complaints == []
        for _ in range(2):
            with suppress(openai.NotFoundError):
                client.responses.compact(model="gpt-4o", input="Hello.")
            client.completions.create(model="gpt-3.5-turbo-instruct", prompt="Hello.")
            client.responses.connect()  # which connects only once it is entered

    subjects = [each.partition(" cannot be recorded")[0] for each in complaints]
    calls = ("to /responses/compact", "to /completions", "over a WebSocket")
    assert subjects == [f"ctxwatch: calls {each}" for each in calls]
    complaints.clear()
