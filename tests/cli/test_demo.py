"""The demo shows what ctxwatch is for."""

import pytest

from ctxwatch.cli.demo_script import play
from tests.support.command import report

pytestmark = pytest.mark.sqlite_only("its store is always its own")


def test_what_its_script_leads_to(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(tmp_path))
    script = play(str(tmp_path))
    next(script)

    at_once = report("show", "move checkout")
    assert [each["cause"] for each in at_once["cache"]["rebuilds"]] == ["idle"]
    note = report("expand", at_once["compactions"][0]["handoff_handle"])["text"]
    assert "Never touch the migrations folder." in note

    list(script)
    live = {each["run"]["title"]: each for each in report("status")}
    assert {each["run"]["client"] for each in live.values()} == {"claude-code", "codex"}
    assert live["Fix the rounding in invoices"]["gauge"]["loop"]
    refunds = live["Add partial refunds"]["run"]
    assert (refunds["activity"], refunds["place"]) == ("waiting", "shop-api (worktree refunds)")
    assert live["Move checkout to the new payment API"]["run"]["compaction_count"] == 2
