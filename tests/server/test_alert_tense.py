"""An alert speaks in the present only while its run is still in that state."""

from tests.server.served import serving
from tests.support.command import ctxwatch, eventually
from tests.support.transcripts import LONG_AGO, Claude


def test_alerts_turn_to_the_past_tense(home):
    Claude("old", start=LONG_AGO).prompt().reply(160_000)
    live = Claude("live").prompt().reply(130_000)
    with serving(home, "serve") as server:

        def say(*expected):
            def headlines():
                alerts = server.get("/api/v1/overview")["alerts"]
                return {each["title"].rpartition("Claude Code ")[2] for each in alerts}

            eventually(lambda: headlines() == set(expected))

        say("is filling up", "was nearly full")
        (old,) = server.get("/api/v1/alerts?run=old")
        assert old["text"].startswith("About 160k tokens were in use, 7k short of compaction.")
        assert not old["is_current"]
        ending = "Stopped 7k short of its compaction point"
        assert server.get("/api/v1/runs/old")["run"]["ending"] == ending
        assert f"{ending}." in ctxwatch("show", "old").out
        for step in range(3):
            live.bash(155_000 + step, "make", "Exit code 1", failed=True)
        say("is looping", "is nearly full", "was filling up", "was nearly full")
        live.compact(155_000).reply(20_000).prompt("Now the docs.").bash(21_000, "ls")
        say("was looping", "was filling up", "was nearly full")
