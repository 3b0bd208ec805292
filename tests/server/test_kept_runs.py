"""How much is replayed, counted in events: what makes a long run open at once."""

import gc
from types import SimpleNamespace

import pytest

from ctxwatch.actions.catch_up import run_with_text
from ctxwatch.analysis.replay import Replay
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live import cache
from ctxwatch.reports.live.cache import ReportCache
from ctxwatch.reports.runs import live_runs
from tests.server.served import transcripts
from tests.server.session import Session


@pytest.fixture
def workspace():
    with Workspace() as opened:
        yield opened


def test_each_event_of_a_live_run_is_replayed_once(home, workspace, monkeypatch):
    fed, feed, recent = [], Replay.feed, ReportCache()
    monkeypatch.setattr(Replay, "feed", lambda self, event: fed.append(event) or feed(self, event))
    sessions = [Session(transcripts(home), name) for name in ("one", "two")]
    for step in range(3):
        for session in sessions:
            session.call(f"ls {step}", 20_000 + 100 * step)
        workspace.catch_up()
        for session in sessions * 2:
            recent.of_history(workspace, run_with_text(workspace, session.id), lambda *_: None)
    calls = [event.label for event in fed if getattr(event, "kind", None) == "tool_inputs"]
    assert calls == ["ls 0", "ls 0", "ls 1", "ls 1", "ls 2", "ls 2"]


def test_a_run_that_nobody_has_asked_for_in_minutes_is_dropped(home, workspace, monkeypatch):
    clock, recent = [0.0], ReportCache()
    monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    sessions = [Session(transcripts(home), name) for name in ("left", "watched")]
    for session in sessions:
        session.call("ls", 20_000)
    workspace.catch_up()

    def kept(session):
        return recent.of_history(workspace, run_with_text(workspace, session.id), lambda _, k: k)

    left, watched = map(kept, sessions)
    for clock[0] in (120, 240, 360):
        assert kept(sessions[1]) is watched
    assert kept(sessions[0]) is not left


def test_a_list_of_live_runs_is_freed_without_the_collector(home, workspace):
    """A server makes many each second, and collects only now and then."""
    Session(transcripts(home), "one").call("ls", 20_000)
    workspace.catch_up()
    live_runs(workspace)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        assert len(live_runs(workspace)) == 1
        gc.collect()
        assert not [each for each in gc.garbage if type(each) is dict and "gauge" in each]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
