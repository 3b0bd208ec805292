"""Upkeep beside a recorder that has several runs in one transaction."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

from ctxwatch.actions.deleting import forget, prune
from ctxwatch.core.events import End, now
from ctxwatch.ingest.record import record
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import runs
from ctxwatch.store.postgres import _lock_key
from tests.support.command import eventually, report
from tests.support.services import query
from tests.support.transcripts import Claude


def once_it_waits(pool, url, upkeep, *arguments):
    def run():
        with Workspace() as workspace:
            return upkeep(workspace, *arguments)

    outcome = pool.submit(run)
    eventually(lambda: outcome.done() or query(url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
    return outcome


def end(recorder, run_id):
    sources = {run_id: runs.get(recorder.db, run_id).source}
    record(recorder.db, recorder.settings, recorder.state, [(run_id, End(now()))], sources=sources)


def test_prune(team):
    for name in ("a", "b"):
        Claude(name).prompt().reply(20_000)
        report("sync")
    with ThreadPoolExecutor() as pool, Workspace() as recorder, recorder.db.writing("a", "b"):
        end(recorder, "b")
        pruning = once_it_waits(pool, team, prune, 0, False)
        end(recorder, "a")

    assert pruning.result()["items"] == 4
    assert query(team, "SELECT * FROM texts") == []


def test_forget(team):
    agent = next(f"a{n}" for n in count() if _lock_key(f"s1:a{n}") < _lock_key("s1"))
    Claude().reply(20_000).subagent(agent).prompt().reply(9_000)
    report("sync")
    # The recorder is caught between its two locks, of which the subagent's comes first.
    with ThreadPoolExecutor() as pool, Workspace() as recorder, recorder.db.writing(f"s1:{agent}"):
        forgetting = once_it_waits(pool, team, forget, "s1")
        end(recorder, "s1")

    assert forgetting.result()["forgotten"] == ["s1", f"s1:{agent}"]
    assert query(team, "SELECT * FROM runs") == []
