"""`forget` and `prune`."""

import os

import pytest

from ctxwatch.core.state import State
from tests.hooks.calls import hook
from tests.support.command import contexts, failure, report
from tests.support.store import all_kept, delete_store
from tests.support.transcripts import LONG_AGO, Claude


def test_a_forgotten_run_is_gone_for_good():
    log = Claude("secret", gitBranch="add-zebrafish")
    log.prompt("Plan zebrafish.").bash(150_000, "cat zebrafish.txt")
    log.write({"type": "queue-operation", "operation": "enqueue", "content": "Feed zebrafish."})
    log.subagent("a").prompt("Find zebrafish.").reply(9_000)
    Claude("other").reply(20_000)
    report("sync")
    assert b"zebrafish" in all_kept()

    assert report("forget", "sec")["forgotten"] == ["secret", "secret:a"]
    assert b"zebrafish" not in all_kept()

    log.reply(151_000).subagent("later").reply(9_000)
    for _ in range(2):
        report("sync")
        assert [entry["run"]["id"] for entry in report("runs")] == ["other"]
        assert report("usage")["totals"]["requests"] == 1
        assert b"zebrafish" not in all_kept()
        delete_store()  # not even a rebuild brings it back
    assert log.path.exists()


def test_forget_never_guesses():
    Claude(cwd=os.getcwd()).reply(20_000)

    assert "name the run" in failure("forget", "")
    assert "no run" in failure("forget", "s2")
    assert contexts("s1") == [20_000]


def test_prune_drops_old_text_and_keeps_numbers():
    old = Claude("old", start=LONG_AGO).prompt("Plan zebrafish.").reply(20_000)
    Claude("new").prompt("Plan okapi.").reply(20_000)
    report("sync")
    ledger = report("show", "old")["ledger"]

    assert report("prune", "--older-than", "30d", "--dry-run")["items"] == 2
    assert b"zebrafish" in all_kept()
    assert report("prune", "--older-than", "30d")["items"] == 2

    os.utime(old.path)  # so that it is read anew
    report("sync")
    assert b"zebrafish" not in all_kept()
    assert b"okapi" in all_kept()
    assert report("show", "old")["ledger"] == ledger


def test_prune_drops_the_old_notes_of_hooks(home):
    def noted():
        return b"".join(path.read_bytes() for path in notes.rglob("*.json"))

    notes = home / "ctxwatch" / "state" / "runs"
    hook(Claude("old").prompt("Go.").bash(20_000, "cat zebrafish.txt"))
    State().leave_note("old", "summary", {"text": "All about the narwhal."})
    State().pin("old", "Mind the quokka.")
    for path in notes.rglob("*.json"):
        os.utime(path, (0, 0))
    hook(Claude("new").prompt("Go.").bash(20_000, "cat okapi.txt"))
    words = (b"zebrafish", b"narwhal", b"quokka", b"okapi")
    assert [word in noted() for word in words] == [True] * 4
    report("prune", "--older-than", "30d")
    assert [word in noted() for word in words] == [False, False, True, True]


@pytest.mark.sqlite_only("it is about the files beside the store")
def test_prune_clears_old_state_folders_and_backups_and_keeps_new_ones(home):
    old = [home / "ctxwatch" / name for name in ("state/runs/a/said/x", "backups/a.bak")]
    kept = [home / "ctxwatch" / name for name in ("state/runs/b/said/x", "backups/b.bak")]
    receipt = home / "ctxwatch" / "backups" / "a.receipt"
    for path in (*old, *kept, receipt):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for path in (*old, receipt):
        os.utime(path, (LONG_AGO, LONG_AGO))

    report("prune", "--older-than", "1d")

    assert [path.exists() for path in (old[0].parents[1], old[1])] == [False, False]
    assert all(path.exists() for path in (*kept, receipt))
