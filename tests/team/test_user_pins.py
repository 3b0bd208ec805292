"""The user's pins stay on the machine whose hooks read them."""

from ctxwatch.core.state import State
from tests.support.command import ctxwatch, failure, report
from tests.support.transcripts import Claude
from tests.team.members import member


def test_a_pin_is_refused_for_another_machines_run(team, home):
    with member("ann", "laptop"):
        Claude("s1", cwd=str(home)).prompt().reply(20_000)
        report("pin", "Use tabs.")
        assert [pin.text for pin in State().user_pins("s1", None)] == ["Use tabs."]
    for user, host in (("ann", "desktop"), ("bob", "laptop")):
        with member(user, host):
            assert "recorded by ann@laptop" in failure("pin", "Use spaces.", "--run", "s1")
            assert "no run in the project" in failure("pin", "Use spaces.")
            report("pin", "--project", "Never push.")
            listing = ctxwatch("pin", "--list", "--run", "s1")
            assert listing.out == "No pins.\n" and "ann@laptop" in listing.err
