"""Search counts all its hits, pages them, and says when none is exact."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.search.marks import pattern_for, pieces_of
from tests.memory.transcripts import Conversation
from tests.support.command import ctxwatch, report


@pytest.fixture
def errors(home):
    """Of 230 results, every tenth lacks the word. That is more than ranking looks at in full."""
    conversation = Conversation().user("Begin.")
    for number in range(230):
        conversation.runs("make", f"{'error' if number % 10 else 'fine'} in part{number}x")
    return {f"error in part{number}x" for number in range(230) if number % 10}


def test_pages_of_any_size_hold_each_hit_once(errors):
    whole = report("search", "error", "--limit", 1000)
    assert sorted(hit["text"] for hit in whole) == sorted(errors)
    assert [hit["score"] for hit in whole] == sorted((hit["score"] for hit in whole), reverse=True)
    pages = [report("search", "error", "--limit", 37, "--offset", at) for at in range(0, 230, 37)]
    assert [hit for page in pages for hit in page] == whole

    assert "Hits 21 to 40 of 207. `--offset 40`" in ctxwatch("search", "error", "--offset", 20).err
    assert "the search has 207 hits" in ctxwatch("search", "error", "--offset", 207).out


def test_it_says_when_nothing_holds_the_exact_words(home):
    conversation = Conversation().user("Please verify it; no hurry.")
    conversation.runs("git log", "There is no verify step.")
    near = ctxwatch("search", "--no-verify")
    assert "Nothing holds the exact words “--no-verify”" in near.err
    assert "prompt\n    Please verify" in near.out and "tool result\n    There is no" in near.out

    conversation.runs("git commit --NO-VERIFY", "done")
    for query in ("--no-verify", "verify   step", '"no hurry"'):
        assert "Nothing holds" not in ctxwatch("search", query).err, query


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("a (b) c, a (b)\nc", "A (b) c", ["a (b) c", "a (b)\nc"]),
        ("The build failed, failing again", "fails builds", ["build", "failed", "failing"]),
        ("fetchUserProfile, a superuser", "profile user", ["User", "Profile"]),
        ("She bought it", "what to buy", ["bought"]),
        ("错误：数据库连接超时", "为什么数据库", ["数据"]),
        ("anything", " ", []),
    ],
)
def test_matches_are_marked(text, query, marked):
    assert pieces_of(text, pattern_for(text, query))[1::2] == marked


@given(st.text(), st.text(max_size=20))
def test_marking_changes_no_text(text, query):
    assert "".join(pieces_of(text, pattern_for(text, query))) == text
