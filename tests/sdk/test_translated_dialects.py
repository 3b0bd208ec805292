"""What Gemini and Converse send that the scripted model does not."""

import json

from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.formats.model_api.answers import CONVERSE, GEMINI, read_answer, readable_request
from ctxwatch.formats.model_api.parts import parts_of
from ctxwatch.formats.model_api.requests import PromptReader
from tests.sdk.event_stream import frame


def history_of(endpoint, **body):
    return PromptReader().read(readable_request(endpoint, json.dumps(body).encode())).history


def reply_of(answer):
    return [part for message in answer.messages for part in parts_of(message)]


@given(st.lists(st.text("ab \n", min_size=1), min_size=1, max_size=5))
def test_geminis_chunks_are_one_reply_also_when_a_chat_sends_each_back(pieces):
    contents = [{"role": "model", "parts": [{"text": piece}]} for piece in pieces]
    stream = "".join(f"data: {json.dumps({'candidates': [{'content': c}]})}\n\n" for c in contents)

    reply = reply_of(read_answer(GEMINI, 200, stream.encode()))
    assert [part.text for part in reply] == ["".join(pieces)]
    assert history_of(GEMINI, contents=contents) == reply


def test_geminis_results_find_their_calls_by_id_or_else_by_order():
    def pairs(call_ids, result_ids):
        calls = [{"id": id, "name": "read", "args": {"n": n}} for n, id in enumerate(call_ids)]
        results = [{"id": id, "name": "read", "response": {"output": "x"}} for id in result_ids]
        contents = [
            {"role": "model", "parts": [{"functionCall": each} for each in calls]},
            {"role": "user", "parts": [{"functionResponse": each} for each in results]},
        ]
        ids = [part.call_id for part in history_of(GEMINI, contents=contents)]
        return [ids[:2].index(each) for each in ids[2:]]

    assert pairs("ab", "ba") == [1, 0]
    assert pairs("ab", [None, None]) == pairs([None, None], [None, None]) == [0, 1]


def test_geminis_thoughts_are_output_and_its_tools_input_is_billed_outside_the_window():
    counts = {"promptTokenCount": 1_000, "cachedContentTokenCount": 600}
    counts |= {"toolUsePromptTokenCount": 50, "candidatesTokenCount": 7, "thoughtsTokenCount": 30}
    usage = read_answer(GEMINI, 200, json.dumps({"usageMetadata": counts}).encode()).usage

    assert (usage.context_tokens, usage.input_tokens, usage.cache_read_tokens) == (1_000, 450, 600)
    assert (usage.output_tokens, usage.unsent_output_tokens) == (37, 30)


def test_converses_reasoning_long_lived_cache_and_tier():
    def delta(index, **body):
        return frame("contentBlockDelta", {"contentBlockIndex": index, "delta": body})

    counts = {"inputTokens": 3, "outputTokens": 9, "cacheWriteInputTokens": 500}
    counts["cacheDetails"] = [{"ttl": "1h", "inputTokens": 400}, {"ttl": "5m", "inputTokens": 100}]
    stream = [
        *(delta(0, reasoningContent=each) for each in ({"text": "Hm."}, {"signature": "s"})),
        delta(1, text="Hi."),
        frame("metadata", {"usage": counts, "serviceTier": {"type": "priority"}}),
    ]
    answer = read_answer(CONVERSE, 200, b"".join(stream))

    usage = answer.usage
    assert (usage.context_tokens, usage.cache_creation_1h_tokens) == (503, 400)
    assert usage.tier == "priority"
    sent_back = [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "Hi."}]
    history = history_of(CONVERSE, messages=[{"role": "assistant", "content": sent_back}])
    assert [part.text for part in history] == ["Hm.", "Hi."] and history == reply_of(answer)
