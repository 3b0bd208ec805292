"""`forget` and `prune` reach a shared copy at once, or say that they have not."""

import os
import time

import pytest

from tests.support.command import ctxwatch, failure, report
from tests.support.services import PASSWORD, everything_in
from tests.support.transcripts import Claude

WORD = "okapi4zq"
DELETIONS = [("forget", "s1"), ("prune", "--older-than", "0d")]


def share_a_session(url):
    report("share", url, "--text")
    log = Claude(cwd=os.getcwd(), start=time.time()).prompt(f"About the {WORD}.").reply(20_000)
    report("sync")
    assert WORD in everything_in(url)
    while time.time() <= log.clock:  # so that all of it is older than "0d"
        time.sleep(0.05)


@pytest.mark.parametrize("command", DELETIONS, ids=lambda command: command[0])
def test_the_copy_goes_at_once(command, url):
    share_a_session(url)

    assert report(*command)["remains"] == []
    assert WORD not in everything_in(url)


@pytest.mark.parametrize("command", DELETIONS, ids=lambda command: command[0])
def test_in_an_outage_it_fails_and_the_next_sync_finishes_even_after_a_stop(command, fragile):
    url = fragile.new_database()
    share_a_session(url)
    fragile.kill()

    said = failure(*command)
    assert f"the copy in postgresql://team@127.0.0.1:{fragile.port}" in said
    assert PASSWORD not in said
    assert report("search", WORD, "--all-projects") == []

    report("share", "--stop")
    fragile.revive()
    ctxwatch("sync")
    assert WORD not in everything_in(url)


def test_a_copy_that_a_stopped_share_left_is_named_and_goes_on_sharing_again(url):
    share_a_session(url)
    report("share", "--stop")

    assert "before `share --stop`" in failure("forget", "s1")

    report("share", url)
    report("sync")
    assert WORD not in everything_in(url)
