"""What a user with no transcripts is told."""

import pytest

from ctxwatch.clients import all_agents
from tests.support.command import ctxwatch


@pytest.mark.sqlite_only("a team's store looks in no folder")
def test_each_clients_folders_are_listed_in_one_column(home):
    places = [line for line in ctxwatch("status").out.splitlines() if str(home) in line]
    listed = {line.partition(str(home))[0].strip() for line in places}
    assert listed == {agent.title for agent in all_agents() if agent.folders()}
    assert len({line.index(str(home)) for line in places}) == 1
