"""Which run a request joins, and what trimming does to it."""

import asyncio
import json
from itertools import count

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxwatch
from ctxwatch.compat.praisonai.run_snapshots import HeldItems
from ctxwatch.core.events import Compaction, Item, Run
from ctxwatch.formats.model_api.answers import CHAT, MESSAGES, RESPONSES, Answer, read_answer
from ctxwatch.formats.model_api.conversation import Conversation
from ctxwatch.formats.model_api.matching import match
from ctxwatch.formats.model_api.parts import parts_of
from ctxwatch.formats.model_api.requests import PromptReader
from tests.agents.replies import Reply
from tests.sdk.programs import ask, contexts, stored_runs, user
from tests.support.command import report


def test_concurrent_conversations_with_the_same_start_stay_apart(serve):
    model = serve(*(Reply("Done.", context_tokens=1_000 + n) for n in range(24)))
    client = ctxwatch.watch(openai.AsyncOpenAI())

    async def converse(name):
        messages = []
        for text in ("Hello.", f"I am {name}.", "Go on.", "Go on."):
            messages.append(user(text))
            answer = await client.chat.completions.create(
                model="gpt-4o", messages=messages, user=name
            )
            messages.append(answer.choices[0].message)

    async def main():
        async with client:
            await asyncio.gather(*map(converse, "abcdef"))

    asyncio.run(main())
    # Whose opening was whose cannot be told, and makes no difference.
    expected = [
        [e.context_tokens for e in model.exchanges if e.body["user"] == n] for n in "abcdef"
    ]
    recorded = list(map(contexts, stored_runs(client)))
    assert sorted(each[1:] for each in recorded) == sorted(each[1:] for each in expected)


def test_a_sliding_window_is_one_run_and_no_compaction(serve):
    sizes = [1_000, 2_000, 2_010, 2_020, 2_030]
    model = serve(*(Reply("Done.", context_tokens=n) for n in sizes))
    system, history = {"role": "system", "content": "Be brief."}, []
    with ctxwatch.watch(openai.OpenAI()) as client:
        for number in range(5):
            history = ask(client, [system, *history[-2:], user(f"Part {number}. " * 400)])[1:]
    (run,) = stored_runs(client)
    assert (contexts(run), run["compactions"]) == (sizes, [])
    assert report("snapshot")["history"][:-1] == model.exchanges[-1].body["messages"]
    assert not [item for item in run["largest"] if item["label"].startswith("Part 0")]


class Program:
    """Requests without HTTP: each gives its conversation, whose window is kept from the events."""

    def __init__(self):
        self.reader, self.windows, self.events, self.ids = PromptReader(), {}, [], count()

    def send(self, messages, reply, **more):
        body = {"model": "m", "messages": messages, **more}
        prompt = self.reader.read(json.dumps(body).encode())
        prompt, conversation = match(prompt, self.windows)
        conversation = conversation or Conversation(
            Run(str(next(self.ids)), "", "openai", 1), None, 4
        )
        answer = Answer("", (said(reply),)) if reply else Answer(failed=True)
        for event in conversation.advance(prompt, answer, 1, 2).events:
            self.windows.setdefault(conversation, HeldItems()).feed(event)
            self.events.append(event)
        return conversation


def said(text):
    return {"role": "assistant", "content": text}


LONG = "A reply that is too long to be given by chance."
SUMMARY = "The user asked two questions, and both were answered."
ENCRYPTED = {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAAB"}


@pytest.mark.parametrize(
    ("later", "is_same", "compactions"),
    [
        ([user("q1"), said("a1"), user("q2"), said(LONG), user("q3")], True, 0),
        ([user("q1"), said("a1"), user("q2"), said(LONG + "\n"), user("q3")], True, 0),
        ([user("q1"), said("a1"), user("q2")], True, 0),  # asked again
        ([user("q1"), said(LONG), user("q3")], True, 0),
        ([user("q1"), said("a1"), user("q2, shortened"), said(LONG), user("q3")], True, 0),
        ([user("summary"), said(LONG), user("q3")], True, 1),
        ([user(f"So far: {LONG}"), user("q3")], True, 1),
        ([user("q1"), user("q2"), ENCRYPTED, user("q3")], True, 1),
        ([user("q1"), user("another q2"), ENCRYPTED, user("q3")], False, 0),
        ([user("q1"), said("a1"), user("another q2")], False, 0),  # a branch
        ([user("q1")], False, 0),
        ([user("other"), said("a1"), user("q2")], False, 0),
    ],
)
def test_what_follows_two_turns(later, is_same, compactions):
    program = Program()
    program.send([user("q1")], "a1")
    first = program.send([user("q1"), said("a1"), user("q2")], LONG)
    assert (program.send(later, "a3") is first) == is_same
    assert sum(type(event) is Compaction for event in program.events) == compactions


@pytest.mark.parametrize(
    ("asking", "is_same"),
    [
        (lambda history: [*history, user("Sum up.")], True),
        (lambda history: [user(f"Sum up: {json.dumps(history)}")], True),
        (lambda history: [user("Sum up some other conversation.")], False),
    ],
    ids=["in the conversation", "apart", "of another"],
)
def test_a_summary_that_was_asked_for_without_the_tools(asking, is_same):
    program, tools, reply = Program(), [{"name": "read"}], f'"Hm."\n{LONG}'
    history = [user("q1"), said("a1"), user("q2"), said(reply)]
    program.send(history[:1], "a1", tools=tools)
    first = program.send(history[:3], reply, tools=tools)
    program.send(asking(history), SUMMARY)
    later = program.send([user(f"So far: {SUMMARY}"), user("q3")], "a3", tools=tools)
    assert (later is first, sum(type(e) is Compaction for e in program.events)) == (is_same,) * 2


def test_a_summary_that_came_with_a_reply_counts_once_the_rest_is_dropped():
    program = Program()
    reply = [{"type": "compaction", "content": SUMMARY}, {"type": "text", "text": "a2"}]
    program.send([user("q1")], "a1")
    first = program.send([user("q1"), said("a1"), user("q2")], reply)
    program.send([said(reply), user("q3")], "a3")
    program.send([said(reply), user("q3"), said("a3"), user("q4")], "a4")
    assert sum(type(event) is Compaction for event in program.events) == 1
    held = [item.text for item in program.windows[first].items if item.kind == "summary"]
    assert (held, len(program.windows[first].items)) == ([SUMMARY], 6)


def test_shared_examples_do_not_join_conversations():
    program, examples = Program(), [user("2+2"), said("4")]
    assert program.send([*examples, user("1+3")], "4") is not program.send(
        [*examples, user("0+4")], "4"
    )


def test_trimming_after_a_refusal_stays_in_the_run():
    program, history = Program(), [user("q1"), said("a1"), user("q2")]
    program.send(history[:1], "a1")
    assert program.send(history, None) is program.send(history[2:], "a2")


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 6), st.booleans()), max_size=30))
def test_interleaved_and_trimmed_windows_hold_what_was_sent(steps):
    program, histories, runs = Program(), {}, {}
    for number, (who, kept_turns, is_terse) in enumerate(steps):
        messages = [*histories.get(who, [])[-2 * kept_turns :], user(f"question {number}")]
        reply = "Done." if is_terse else f"answer {number}"
        conversation = program.send(messages, reply)
        histories[who] = [*messages, said(reply)]
        assert runs.setdefault(who, conversation) is conversation
        held = [item.text for item in program.windows[conversation].items]
        assert held == [message["content"] for message in histories[who]]
    assert len(set(runs.values())) == len(runs)
    assert sum(type(event) is Item for event in program.events) == 2 * len(steps)


KEYS = "type role content text tool_calls function choices message delta usage output item input"
WORDS = st.sampled_from([*KEYS.split(), "tool_use", "tool_result", "image", "content_block_start"])
ANYTHING = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@settings(max_examples=300)
@given(ANYTHING, st.sampled_from([CHAT, RESPONSES, MESSAGES]))
def test_any_answer_can_be_read(value, endpoint):
    data = json.dumps(value).encode()
    answers = [read_answer(endpoint, 200, each) for each in (data, b"data: %b\n\ndata: {" % data)]
    messages = [value, *(message for answer in answers for message in answer.messages)]
    assert all(type(part.text) is str for message in messages for part in parts_of(message))


@pytest.mark.parametrize(("limit", "value"), [("MAX_RUNS", 2), ("_MAX_BYTES", 2_500)])
def test_past_a_limit_the_least_recently_used_goes_on_as_a_new_run(
    serve, monkeypatch, limit, value
):
    monkeypatch.setattr(f"ctxwatch.ingest.conversations.{limit}", value)
    serve(*(Reply("Done.", context_tokens=1_000 + n) for n in range(5)))
    with ctxwatch.watch(openai.OpenAI()) as client:
        first, _, third = (ask(client, [user(letter * 1_000)]) for letter in "abc")
        for history in (third, first):
            ask(client, [*history, user("Go on.")])

    assert ctxwatch.watcher(client).flush(60)
    found = [contexts(report("show", entry["run"]["id"])) for entry in report("runs")]
    assert sorted(found) == [[1_000], [1_001], [1_002, 1_003], [1_004]]
