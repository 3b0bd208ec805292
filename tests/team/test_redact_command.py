"""A pattern that is added later reaches what a team's store already holds."""

from tests.support.command import ctxwatch, failure, gauge, report
from tests.support.services import everything_in
from tests.support.transcripts import Claude
from tests.team.accounts import add_user

BADGE = "acme4711zq"


def test_a_new_pattern_masks_text_commands_titles_loops_and_the_index(team):
    log = Claude().prompt(f"Open the door with {BADGE} and tell me about the okapi.")
    for step in range(3):
        log.bash(20_000 + step, f"door --badge {BADGE}", f"Error: {BADGE} is refused", failed=True)
    Claude("other").prompt("Nothing to hide.").reply(9_000)
    ctxwatch("sync")
    before = gauge("s1")["used"], report("usage")["totals"]
    assert BADGE in everything_in(team)

    ctxwatch("config", "set", "redact_patterns", r"acme\d+zq")
    assert report("redact") == {"runs": 2, "changed_runs": 1}

    assert BADGE not in everything_in(team)
    assert (gauge("s1")["used"], report("usage")["totals"]) == before
    [hit] = report("search", "okapi", "--all-projects")
    assert "[REDACTED]" in hit["text"]
    assert report("redact")["changed_runs"] == 0


def test_a_local_store_is_refused_with_the_reason():
    assert "CTXWATCH_DATABASE_URL" in failure("redact")


def test_a_personal_token_that_an_agent_printed_is_never_stored(team):
    token = add_user(team, "ann")
    Claude().prompt("Add the okapi keeper.").bash(20_000, "ctxwatch user add ann", token)
    ctxwatch("sync")

    stored = everything_in(team)
    assert "okapi keeper" in stored
    assert token[-16:] not in stored
