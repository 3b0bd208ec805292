"""Database users with no more than the rights that the manual gives them."""

import os
import re

import pytest

from ctxwatch.core.state import State
from tests.agents.programs import CHECKOUT
from tests.mcp_server.support import in_process
from tests.support.command import ctxwatch, failure, report
from tests.support.services import PASSWORD, query
from tests.support.transcripts import Claude
from tests.team.members import member


@pytest.fixture
def url_of(url):
    """By a role's name in the manual. Roles outlast a database, hence the suffix."""
    with member("owner", url=url):
        Claude("first").prompt("Plan okapi.").reply(20_000)
        report("sync")
    suffix = url.rpartition("/")[2]
    for role in ("reader", "recorder", "stranger"):
        query(url, f"CREATE ROLE {role}_{suffix} LOGIN PASSWORD '{PASSWORD}'")
    (grants,) = re.findall(
        r"(?s)```sql\s*(GRANT.*?)```", (CHECKOUT / "docs/teams.md").read_text("utf-8")
    )
    query(url, re.sub("reader|recorder", rf"\g<0>_{suffix}", grants))
    return lambda role: url.replace("//team:", f"//{role}_{suffix}:")


def test_a_recorder_records_searches_and_forgets(url_of):
    with member("ann", url=url_of("recorder")):
        Claude(cwd=os.getcwd()).prompt("Plan okapi.").reply(125_000)
        assert [hit["run_id"] for hit in report("search", "okapi")] == ["s1"]
        assert report("forget", "s1") == {"forgotten": ["s1"], "remains": []}


def test_a_reader_reads_and_changes_nothing(url, url_of):
    query(url, "DELETE FROM rates")  # as after an upgrade of the price table
    assert "permission denied" in failure("share", url_of("reader"))
    assert report("share") == []
    with member("bo", url=url_of("reader")):
        assert report("usage")["totals"]["cost_usd"] > 0
        assert report("show", "first")["gauge"]["used"] == 20_000
        assert "permission denied" in failure("forget", "first")
        assert not State().is_forgotten("first")
        assert len(report("search", "okapi", "--all-users", "--all-projects")) == 1
        query(url, "TRUNCATE progress, items, words")
        unindexed = ctxwatch("search", "okapi", "--all-users", "--all-projects")
        assert (unindexed.code, "may not index it" in unindexed.err) == (0, True)
    with member("cy", url=url_of("stranger")):
        assert "lists the rights" in failure("runs")


def test_a_reader_can_ask_every_report(url, url_of):
    query(url, "DELETE FROM rates; TRUNCATE progress, items, words")
    commands = ("runs", "status", "show first", "diff first first", "usage", "tools", "review")
    with member("bo", url=url_of("reader")):
        for command in (*commands, "handoff first", "snapshot first", "export", "search okapi"):
            outcome = ctxwatch(*command.split())
            assert outcome.code == 0, (command, outcome.err)
        with in_process() as agent:
            assert "20,000" in agent.text("context_status", session_id="first")
            found = agent.text("recall", query="okapi", all_projects=True, all_users=True)
            assert "still being indexed" in found
