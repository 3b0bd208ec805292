import pytest

from tests.support.command import ctxwatch, failure, report
from tests.support.transcripts import Claude


@pytest.fixture
def pair():
    """A spends 300,000 tokens and loops. B spends 100,000."""
    a, b = Claude("a").prompt(), Claude("b").prompt()
    for _ in range(3):
        a.bash(74_990, "pytest", "1 failed", failed=True)
    a.reply(74_990)
    b.call(49_990, "Grep", {"pattern": "x"}).reply(49_990)
    return a, b


def test_the_better_run_wins_with_the_right_percentage(pair):
    diff = report("diff", "a", "b")

    assert diff["summary"] == (
        "Run B used 200,000 fewer tokens (66.7% more efficient). Run B resolved 1 loop(s): Bash."
    )
    assert (diff["winner"], diff["resolved_loops"], diff["new_loops"]) == ("b", ["Bash"], [])
    assert [diff["a"][key] for key in ("tokens", "peak_tokens", "requests")] == [300_000, 74_990, 4]
    tools = {
        tool["name"]: (tool["calls_a"], tool["calls_b"], tool["only_in"]) for tool in diff["tools"]
    }
    assert tools == {"Bash": (3, 0, "a"), "Grep": (0, 1, "b")}
    assert report("diff", *pair) == diff
    assert diff["summary"] in ctxwatch("diff", "a", "b").out


def test_a_small_change_does_not_read_as_none():
    Claude("a").prompt().reply(50_000), Claude("b").prompt().reply(49_900)

    for sides in (("a", "b"), ("b", "a"), ("a,b", "b")):
        out = ctxwatch("diff", *sides).out
        assert "<1%" in out and "-0%" not in out and "+0%" not in out


def test_a_saving_never_passes_100_percent_when_a_wins(pair):
    assert report("diff", "b", "a")["summary"] == (
        "Run A used 200,000 fewer tokens (66.7% more efficient)."
        " Run B introduced 1 new loop(s): Bash."
    )
    assert report("diff", "a", "a")["winner"] == "tie"


@pytest.mark.parametrize(
    ("order", "limit", "code"),
    [("ba", "10%", 3), ("ba", "199.9", 3), ("ba", "200%", 0), ("ab", "0%", 0)],
)
def test_a_limit_guards_against_an_increase(pair, order, limit, code):
    outcome = ctxwatch("diff", *order, "--max-increase", limit, "--json")

    assert outcome.code == code
    assert '"summary"' in outcome.out


def test_a_limit_must_be_a_percentage(pair):
    assert "such as 10%" in failure("diff", "a", "b", "--max-increase", "nan", code=2)


def test_work_left_to_subagents_is_not_free(pair):
    pair[1].subagent("helper").reply(249_990)

    assert (
        report("diff", "a", "b")["b"]["tokens"] == report("diff", *pair)["b"]["tokens"] == 350_000
    )


def test_fewer_tokens_are_not_called_efficient_when_they_cost_more():
    Claude("many", model="claude-haiku-4-5").prompt().reply(99_990)
    Claude("few", model="claude-opus-4-6").prompt().reply(49_990)
    summary = report("diff", "many", "few")["summary"]
    assert summary == "Run B used 50,000 fewer tokens (50.0%), yet cost more."
