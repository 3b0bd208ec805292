"""`forget` and `prune` reach a shared copy at once, or say that they have not."""

import json
import os
import time

import pytest

from ctxwatch.core.settings import load_settings
from ctxwatch.ingest.share import ShareThread
from ctxwatch.store.opening import place_of
from tests.support.command import ctxwatch, eventually, failure, report
from tests.support.services import PASSWORD, everything_in, query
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
    watcher = ShareThread(place_of(load_settings()), load_settings)
    watcher.start()
    try:
        eventually(lambda: "Not deleted yet: the copy in" in "".join(watcher.errors))
    finally:
        watcher.stop()
    fragile.revive()
    ctxwatch("sync")
    assert WORD not in everything_in(url)


@pytest.mark.parametrize("command", DELETIONS, ids=lambda command: command[0])
def test_a_copy_that_a_stopped_share_left_is_named_and_goes_on_sharing_again(command, url):
    share_a_session(url)
    report("share", "--stop")

    assert "before `share --stop`" in failure(*command)
    assert report("prune", "--older-than", "0d")["remains"] == []  # it is named once
    assert len(warnings_of_share()) == 1

    report("share", url)
    report("sync")
    assert WORD not in everything_in(url)
    assert warnings_of_share() == []


def warnings_of_share():
    checks = json.loads(ctxwatch("doctor", "--json").out)["checks"]
    return [each for each in checks if "deleted here" in str(each)]


@pytest.mark.parametrize("command", DELETIONS, ids=lambda command: command[0])
def test_a_new_password_finishes_what_the_old_one_could_not(command, fragile):
    url = fragile.new_database()
    share_a_session(url)
    query(url, "ALTER ROLE team PASSWORD 'another'")
    renewed = url.replace(PASSWORD, "another")
    try:
        failure(*command)
        assert len(report("sync")["remains"]) == len(warnings_of_share()) == 1

        assert "Not deleted yet: the copy in" in ctxwatch("sync").out

        report("share", renewed, "--text")
        assert report("sync")["remains"] == warnings_of_share() == []
        assert WORD not in everything_in(renewed)
    finally:
        query(renewed, f"ALTER ROLE team PASSWORD '{PASSWORD}'")


@pytest.mark.parametrize(
    "changes",
    [[("URL",)], [("URL",), ("URL", "--text")], [("--stop",), ("URL",)]],
    ids=["text off", "off and on", "stopped and shared again"],
)
def test_prune_reaches_the_text_of_an_earlier_share(changes, url):
    share_a_session(url)
    for change in changes:
        report("share", *(url if word == "URL" else word for word in change))

    assert report("prune", "--older-than", "0d")["remains"] == []
    assert WORD not in everything_in(url)


@pytest.mark.parametrize("command", DELETIONS, ids=lambda command: command[0])
def test_a_copy_is_named_after_the_project_has_moved_to_another_team(command, url, postgres):
    share_a_session(url)
    report("share", postgres.new_database())

    assert f"/{url.rpartition('/')[2]} before" in failure(*command)


def test_a_share_carries_on_at_a_new_address_after_the_old_password_was_changed(fragile):
    url = fragile.new_database()
    share_a_session(url)
    query(url, "ALTER ROLE team PASSWORD 'another'")
    renewed = url.replace(PASSWORD, "another").replace("127.0.0.1", "localhost")
    try:
        Claude("s2", cwd=os.getcwd(), start=time.time() - 1).prompt("About the tapir.")
        report("share", renewed, "--text")
        report("sync")

        assert "tapir" in everything_in(renewed)
        assert report("forget", "s1")["remains"] == []
        assert WORD not in everything_in(renewed)
    finally:
        query(renewed, f"ALTER ROLE team PASSWORD '{PASSWORD}'")
