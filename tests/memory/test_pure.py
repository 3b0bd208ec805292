import gzip
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.compat.context_manager.changes import health_of
from ctxwatch.compat.context_manager.compress import plan
from ctxwatch.compat.context_manager.importance import importance_of
from ctxwatch.compat.context_manager.selection import TokenBudget
from ctxwatch.core import events as ev
from ctxwatch.core import vocabularies
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import Settings
from ctxwatch.core.vocabularies import CL100K, O200K, count_tokens
from ctxwatch.search.messages import ChatMessage

TEXTS = st.lists(
    st.sampled_from([" ", "\n", "word", "語", "🙂", "'s", "1", "/"]) | st.text(), max_size=9
)


@pytest.fixture(scope="module")
def official():
    """tiktoken's own definitions, given the shipped tables in place of a download."""
    from hashlib import sha256
    from pathlib import Path

    import tiktoken
    import tiktoken.load
    from tiktoken_ext import openai_public

    def read(url, expected_hash):
        path = Path(vocabularies.__file__).with_name(url.rsplit("/", 1)[1] + ".gz")
        table = gzip.decompress(path.read_bytes())
        assert sha256(table).hexdigest() == expected_hash
        return table

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiktoken.load, "read_file_cached", read)
        return {n: tiktoken.Encoding(**getattr(openai_public, n)()) for n in (CL100K, O200K)}


@given(TEXTS.map("".join))
def test_counts_are_tiktokens(official, text):
    for name, encoding in official.items():
        assert count_tokens(text, name) == len(encoding.encode_ordinary(text))


def test_long_and_odd_texts_are_counted(official):
    text = "We're  counting <|endoftext|> 12345 tokens.\n" * 6_000
    assert count_tokens(text) == len(official[CL100K].encode_ordinary(text))
    assert count_tokens(" " * 1_100_000 + "a") > 1_000


def test_a_damaged_vocabulary_is_refused(tmp_path, monkeypatch):
    (tmp_path / f"{CL100K}.tiktoken.gz").write_bytes(gzip.compress(b"IQ== 0\n"))
    monkeypatch.setattr(vocabularies, "__file__", str(tmp_path / "__init__.py"))
    with pytest.raises(CtxwatchError, match="damaged"):
        vocabularies._encoding.__wrapped__(CL100K)


@given(st.lists(TEXTS.map("".join), max_size=12), st.integers(0, 120))
def test_no_pack_exceeds_its_budget(official, texts, budget):
    room = TokenBudget(budget)
    for number, text in enumerate(texts):
        room.take([ChatMessage(str(number), ev.USER, text)])
    packed = room.pack(lambda message: -int(message.id))
    counts = [len(encoding.encode_ordinary(packed.text)) for encoding in official.values()]
    assert max(*counts, len(packed.text) / 4) <= packed.tokens <= budget
    assert packed.text == "\n\n".join(f"[USER] {message.text}" for message in packed.messages)
    if texts and len(texts[0].encode(errors="replace")) + 7 <= budget:
        assert packed.messages[-1].id == "0"


@given(
    st.lists(st.tuples(st.sampled_from("uapic"), st.integers(1, 900)), max_size=30),
    st.floats(0, 1),
)
def test_what_a_plan_never_breaks(turns, ratio):
    messages, protected, pairs = [], set(), []
    for number, (what, tokens) in enumerate(turns):
        kind = {"a": ev.ASSISTANT, "c": ev.TOOL_INPUTS}.get(what, ev.USER)
        text = "Never touch prod." if what == "i" else f"Chatter {number}."
        call_id = str(number) if what == "c" else ""
        messages.append(ChatMessage(str(number), kind, text, tokens, call_id, pinned=what == "p"))
        protected.update([str(number)] if what in "pi" else [])
        if what == "c":
            messages.append(ChatMessage(f"r{number}", ev.TOOL_RESULTS, "out", tokens, call_id))
            pairs.append((str(number), f"r{number}"))
    planned = plan(messages, ratio)
    kept = {message.id: message for message in planned.kept}
    assert all(kept.get(m.id) == m for m in messages if m.id in protected or m in messages[-4:])
    assert all((call in kept) == (result in kept) for call, result in pairs)
    assert len(kept) + len(planned.dropped) == len(messages)
    size = sum(message.tokens for message in planned.kept) + planned.summary_tokens
    assert planned.compressed_tokens == size <= planned.original_tokens


@pytest.mark.parametrize("limit", [None, 200_000])
def test_health_falls_with_fullness_and_with_count(limit):
    by_tokens = [health_of(n, 10, limit, Settings()).score for n in (0, 2_000, 9_000, 190_000)]
    by_count = [health_of(2_000, n, limit, Settings()).score for n in (1, 20, 200, 5_000)]
    for scores in (by_tokens, by_count):
        assert all(100 >= a > b >= 0 for a, b in pairwise(scores))


def test_only_a_session_with_no_window_warns_at_8000_tokens():
    assert not health_of(8_000, 5, None, Settings()).warnings
    assert "compress_context" in health_of(8_001, 5, None, Settings()).warnings[0]
    assert not health_of(100_000, 5, 200_000, Settings()).warnings
    assert "compress_context" in health_of(150_000, 5, 200_000, Settings()).warnings[0]


KEYWORDS = """error fail important remember goal must critical decision final priority deadline key
    summary conclusion action 重要 必须 エラー wichtig nunca"""


def test_keywords_raise_importance_and_are_named():
    plain = importance_of(ChatMessage("", ev.USER, "The monkey was on the mustard.")).score
    assert plain == importance_of(ChatMessage("", ev.USER, "Hello.")).score
    for word in KEYWORDS.split():
        score, reasons = importance_of(ChatMessage("", ev.USER, f"Well, {word.upper()} then."))
        assert plain < score <= 1
        assert word in reasons[-1]
