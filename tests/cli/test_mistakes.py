"""A command line that is slightly off gets words that a person can act on."""

from datetime import datetime, time, timedelta

import pytest

from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stauts"], "No command is called 'stauts'. Did you mean `status`?"),
        (["Usage", "--json"], "Did you mean `usage`?"),
        (["dashboard"], "Run `ctxwatch` alone to watch"),
        (["xyzzy"], "No command is called 'xyzzy'. See `ctxwatch --help`."),
        (["usage", "--by", "moon"], "See `ctxwatch usage --help`."),
        (["show", "a", "b"], "The argument 'b' is one too many."),
        (["postgresql://me:hunter2@db/x"], "'postgresql://me@db/x'"),
        (["usage", "--since", "May"], "YYYY-MM-DD, or how long ago"),
    ],
)
def test_the_mistake_is_named(arguments, words):
    done = ctxwatch(*arguments)

    assert (done.code, done.out) == (2, "")
    assert words in done.err


@pytest.mark.parametrize(("ago", "days"), [("7d", 7), ("2W", 14), ("0d", 0), ("Yesterday", 1)])
def test_a_day_may_be_given_as_how_long_ago(ago, days):
    first = datetime.now().astimezone().date() - timedelta(days=days)
    midnight = datetime.combine(first, time()).timestamp()
    Claude("before", start=midnight - 60).prompt().reply(20_000)
    Claude("within", start=midnight).prompt().reply(20_000)

    assert [row["day"] for row in report("usage", "--since", ago)["rows"]] == [first.isoformat()]
    assert ctxwatch("usage", "--until", "99w").out == "No usage fits these filters.\n"


def test_help_is_also_a_command_and_names_only_defaults_that_say_something():
    assert "ctxwatch.watch(" in ctxwatch("help").out
    shown = ctxwatch("help", "usage").out
    assert "--since" in shown and "[default: day]" in shown and "False" not in shown
    assert "ctxwatch.watch(" not in shown
