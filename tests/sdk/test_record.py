"""`ctxwatch.record`, the plain way in."""

import pytest
from anthropic.types import TextBlock, Usage
from openai.types import CompletionUsage

import ctxwatch
from tests.support.command import contexts, report
from tests.support.store import stored

MODEL = "claude-sonnet-4-6"


@pytest.mark.parametrize(
    "usage",
    [
        Usage(input_tokens=100, cache_read_input_tokens=900, output_tokens=7),
        CompletionUsage(
            prompt_tokens=1000,
            completion_tokens=7,
            total_tokens=1007,
            prompt_tokens_details={"cached_tokens": 900},
        ),
        {"input_tokens": 1000, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 900}},
    ],
)
def test_it_takes_each_providers_usage(usage):
    gauge = ctxwatch.record(MODEL, usage, conversation="order-7", window=4000)
    assert (gauge["used"], gauge["percent"]) == (1000, 25)
    assert gauge == report("show", "order-7")["gauge"]
    assert stored("SELECT cache_read_tokens, output_tokens FROM requests") == [(900, 7)]


@pytest.mark.parametrize("gives_reply", [True, False])
def test_messages_alone_tell_the_conversations_apart(gives_reply):
    histories = {1000: [], 5000: []}
    for step in range(3):
        for base, history in histories.items():
            history.append({"role": "user", "content": f"Count the quokkas, {base + step}."})
            answer = [TextBlock(type="text", text="Done.")]
            reply = answer if gives_reply else None
            usage = {"input_tokens": base + step}
            gauge = ctxwatch.record(MODEL, usage, messages=history, reply=reply, system="Count.")
            assert gauge["used"] == base + step
            history.append({"role": "assistant", "content": answer})
    runs = [entry["run"]["id"] for entry in report("runs")]
    assert sorted(map(contexts, runs)) == [[1000, 1001, 1002], [5000, 5001, 5002]]
    assert len(report("search", "quokkas", "--all-projects")) == 6


def test_a_request_with_an_id_counts_once():
    history = [{"role": "user", "content": "Hello."}]
    for _ in range(2):
        assert ctxwatch.record(MODEL, {"input_tokens": 9}, messages=history, id="a")["used"] == 9
    assert stored("SELECT COUNT(*) FROM requests") == [(1,)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"usage": None}, "usage"),
        ({"usage": {"input_tokens": -1}}, "token count"),
        ({"usage": {"output_tokens": 1}}, "input_tokens"),
        ({"conversation": None}, "`conversation` or `messages`"),
        ({"window": 0}, "window"),
        ({"messages": [{"type": "human", "content": "LangChain's"}]}, "`messages` must be"),
        ({"messages": [{"role": "user", "parts": [{"text": "Gemini's"}]}]}, "`messages` must be"),
        ({"messages": [{"role": "user", "content": [{"text": "Bedrock"}]}]}, "`messages` must be"),
        ({"messages": [{"kind": "request", "parts": []}]}, "`messages` must be"),
        ({"reply": {"type": "ai", "content": "LangChain's"}}, "`reply` must be"),
        ({"reply": object()}, "object is not JSON"),
    ],
)
def test_wrong_arguments_are_named(arguments, cause):
    given = {"model": MODEL, "usage": {"input_tokens": 9}, "conversation": "order-7"}
    with pytest.raises(ValueError, match=cause):
        ctxwatch.record(**given | arguments)


def test_other_trouble_is_logged_and_breaks_nothing(complaints):
    ctxwatch.record(MODEL, {"input_tokens": 9}, conversation="order-7")
    report("forget", "order-7")
    assert ctxwatch.record(MODEL, {"input_tokens": 9}, conversation="order-7") is None
    assert "was forgotten" in complaints.pop()
