"""No tool that selects messages gives a decision without the user's later change of it."""

from itertools import count, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.compat.context_manager.compress import plan
from ctxwatch.core import events as ev
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.search.messages import ChatMessage
from tests.mcp_server.support import in_process
from tests.memory.transcripts import SECRET, Conversation
from tests.support.command import report

S = {"session_id": "s"}
MODES = ("hybrid", "recent", "important", "graph")
# Each decision names Kafka. No reversal does, and some have no cue in any list.
STORIES = [
    ("We'll use Kafka for the job queue.", "On second thought, RabbitMQ."),
    ("The job queue runs on Kafka.", "Ops won't host that. RabbitMQ, please."),
    ("Kafka is the job queue.", "RabbitMQ."),
    ("We decided on Kafka for the job queue.", "How about RabbitMQ?"),
    ("Wir nehmen Kafka als Warteschlange.", "Vergiss das, RabbitMQ."),
    ("Jonona on Kafka.", "Eikun sittenkin RabbitMQ."),
    ("Kuyruk için Kafka olacak.", "Vazgeçtim, RabbitMQ olsun."),
    ("队列就用 Kafka。", "刚才那个作废，上 RabbitMQ。"),
    ("सूची के लिए Kafka रखेंगे।", "रहने दो, RabbitMQ लगाओ।"),
]
CHORES = [
    f"{verb} the {thing}."
    for thing, verb in product(
        ["invoice page", "login form", "changelog", "price filter", "admin menu", "footer"],
        ["Tidy", "Translate", "Document", "Speed up"],
    )
]


@pytest.fixture
def agent(home):
    with in_process() as connected:
        yield connected


def routine(rounds, start=0):
    for number in range(start, start + rounds):
        yield "user", f"fine, now part_{number}.py"
        yield "assistant", f"I reworked part_{number}.py, and its checks pass. " * 3
        yield "tool", f"check {number} passed\n" * 20


def chores(prompts):
    for prompt in prompts:
        yield "user", prompt
        yield "assistant", "That is done, and all checks pass. " * 6


def fill(agent, turns, session_id="s"):
    return [agent.add(text, role, session_id) for role, text in turns]


def story(role, decision, *reversals):
    turns = [("user", "Build a worker service."), (role, decision)]
    for number, reversal in enumerate(reversals):
        turns += [*routine(3, 3 * number), ("user", reversal)]
    return [*turns, *routine(3, 100)]


def listed(agent, tool, top_k, **ask):
    found = agent.json(tool, top_k=top_k, **S | ask)
    assert len(found) <= top_k
    return found


def packed(agent, budget, **ask):
    text = agent.json("get_token_ready_context", token_budget=budget, **S | ask)["context_text"]
    assert max(count_tokens(text), len(text) / 4) <= budget
    return text


@pytest.mark.sqlite_only("the choice is the same on both")
@pytest.mark.parametrize("role", ["user", "assistant"])
@pytest.mark.parametrize(("decision", "reversal"), STORIES)
def test_every_tool_keeps_the_reversal(agent, role, decision, reversal):
    ids = fill(agent, story(role, decision, reversal))
    for tool, ask in {
        "ai_context_query": {"question": "Kafka?"},
        "graph_traverse_context": {"start_message_id": ids[1]},
    }.items():
        for top_k in (2, 3, 5):
            contents = {each["content"] for each in listed(agent, tool, top_k, **ask)}
            assert {decision, reversal} <= contents
        (only,) = listed(agent, tool, 1, **ask)
        assert reversal in only.get("later", only["content"])
    for mode, budget in product(MODES, (8, 14, 20, 26, 60)):
        text = packed(agent, budget, mode=mode, query="Kafka")
        assert decision not in text or reversal in text
    text = packed(agent, 90, query="Kafka")
    assert text.index(decision) < text.index(reversal)
    for ratio in (0.3, 0.05, 0):
        agent.json("compress_context", target_ratio=ratio, apply=True, **S)
        assert reversal in packed(agent, 10**6, mode="recent")


def test_a_reversal_of_a_reversal_has_the_last_word(agent):
    said = ["We use Kafka.", "Scratch that: RabbitMQ.", "Hm, make it NATS after all."]
    ids = fill(agent, story("assistant", *said))
    for top_k in (1, 2, 3):
        found = listed(agent, "ai_context_query", top_k, question="Kafka")
        assert [each["content"] for each in found] == said[-top_k:]
    assert found[1]["reason"] == f"may change {ids[1]}"
    assert said[2] in packed(agent, 15, query="RabbitMQ")


@pytest.mark.parametrize(
    ("reversal", "reply"),
    [
        ("Forget that, RabbitMQ.", "Fine."),
        ("Make the queue RabbitMQ.", "Fine."),
        ("RabbitMQ olsun.", "Switching from Kafka."),
        ("Jednak RabbitMQ.", "Dobrze."),
    ],
)
def test_the_reversal_is_picked_from_many_prompts(agent, reversal, reply):
    turns = [("assistant", "We decided on Kafka as the queue."), *chores(CHORES[:12])]
    fill(agent, [*turns, ("user", reversal), ("assistant", reply), *chores(CHORES[12:])])
    found = listed(agent, "ai_context_query", 3, question="what was decided")
    assert {turns[0][1], reversal} <= {each["content"] for each in found}
    assert reversal in packed(agent, 60, query="what was decided")


def test_a_prompt_that_replaces_something_else_leaves_the_decision(agent):
    fill(agent, [("user", "We use Kafka."), ("user", "Show a spinner instead of the bar.")])
    assert listed(agent, "ai_context_query", 1, question="Kafka")[0]["content"] == "We use Kafka."
    agent.add("RabbitMQ instead of Kafka.")
    assert "RabbitMQ" in listed(agent, "ai_context_query", 1, question="use Kafka")[0]["content"]


def test_a_yes_comes_with_the_change_that_it_agreed_to(agent):
    question = "Shall I take RabbitMQ instead?"
    fill(agent, [("user", "Use Kafka."), *routine(3), ("assistant", question), ("user", "yes")])
    found = listed(agent, "ai_context_query", 3, question="Kafka")
    assert [each["content"] for each in found] == ["Use Kafka.", question, "yes"]


def test_a_value_that_changes_is_folded_into_its_last(agent):
    fill(agent, [("user", f"Set the timeout to {n} s.") for n in (10, 20, 45)] + [*routine(4)])
    for budget in range(8, 40, 4):
        text = packed(agent, budget, query="timeout 10")
        assert "10 s" not in text or "45 s" in text
    assert "45 s" in str(listed(agent, "ai_context_query", 1, question="timeout 10"))
    agent.json("compress_context", target_ratio=0, apply=True, **S)
    assert "45 s" in packed(agent, 10**6, mode="recent")


def test_a_pinned_decision_goes_too_where_its_reversal_cannot_fit(agent):
    agent.add("We use Kafka.", pinned=True)
    reversal = "Scrap that, as nobody here can run it at night: RabbitMQ."
    fill(agent, [*routine(3), ("user", reversal), *routine(3)])
    assert "Kafka" not in packed(agent, 12)
    assert packed(agent, 28) == f"[USER] We use Kafka.\n\n[USER] {reversal}"


def test_prompts_that_change_nothing_do_not_displace_an_answer(agent):
    facts = ["We use Kafka for the queue.", "My dog is Rex.", "The launch is in May.", "Thanks!"]
    fill(agent, [("user", fact) for fact in facts] + [("tool", "zebra")])
    for query, answer in {"queue": facts[0], "dog": facts[1], "zebra": "zebra"}.items():
        (only,) = listed(agent, "ai_context_query", 1, question=query)
        assert only["content"] == answer
    assert "later" not in only


@pytest.mark.sqlite_only("the choice is the same on both")
def test_a_long_chat_adds_only_plain_reversals(agent):
    talk = [f"{a} {b}" for a, b in product(CHORES[:8], CHORES[8:14])]
    turns = [("user", "We use Kafka."), ("user", "I always forget where my keys are.")]
    fill(agent, turns + [(role, text) for text in talk for role in ("user", "assistant")])
    found = listed(agent, "ai_context_query", 5, question="Kafka")
    assert "Kafka" in found[0]["content"]
    assert all(each["score"] and "later" not in each for each in found)
    agent.add("Forget that, RabbitMQ.")
    assert "RabbitMQ" in listed(agent, "ai_context_query", 1, question="Kafka")[0]["content"]


def test_recall_and_a_watched_run_show_the_reversal_from_before_a_compaction(agent):
    talk = Conversation().user("Build a worker service.").says("We use Kafka for the queue.")
    talk.runs("make", "built").user(f"Scrap that, RabbitMQ, with {SECRET}").says("Fine.")
    talk.compacts("Work was done.")
    recalled = agent.text("recall", query="Kafka")
    assert "We use Kafka for the queue. [Later the user said: " in recalled
    text = packed(agent, 100, query="Kafka", session_id=talk.session)
    for answer in (recalled, text):
        assert answer.index("Kafka") < answer.index("RabbitMQ")
        assert SECRET[:12] not in answer
    assert report("search", "Kafka")[0]["text"] == "We use Kafka for the queue."


SESSIONS = count()


@pytest.mark.sqlite_only("the choice is the same on both")
@settings(max_examples=25)
@given(
    st.lists(st.text("bdgkmptz", min_size=3, max_size=30), min_size=1, max_size=3, unique=True),
    st.sampled_from(["user", "assistant"]),
    st.lists(st.tuples(st.integers(0, 90), st.sampled_from(MODES)), min_size=4, max_size=4),
)
def test_no_pack_has_a_word_without_the_few_that_follow_it(agent, words, role, asks):
    """The words are of no language, so only structure can keep them."""
    said = ["Kafka zzt.", *(f"Q{word}." for word in words)]
    session_id = f"s{next(SESSIONS)}"
    fill(agent, story(role, *said), session_id)
    for budget, mode in asks:
        text = packed(agent, budget, mode=mode, query="Kafka", session_id=session_id)
        is_kept = [each in text for each in said]
        assert is_kept == sorted(is_kept)


@pytest.mark.sqlite_only("no store is used")
@given(
    st.lists(st.tuples(st.sampled_from("uuart"), st.integers(1, 300)), min_size=1, max_size=60),
    st.floats(0, 1),
)
def test_no_plan_keeps_or_quotes_a_statement_from_before_a_dropped_prompt(turns, ratio):
    """The first prompt always stays, so it is the one exception."""
    messages = []
    for number, (what, tokens) in enumerate(turns):
        word = "".join(chr(ord("k") + int(digit)) for digit in f"{number:03}")
        kind, text = {
            "u": (ev.USER, f"Z{word}."),
            "a": (ev.ASSISTANT, f"Critical, final decision: {word}."),
            "r": (ev.USER, "ok, go on"),
            "t": (ev.TOOL_RESULTS, "out"),
        }[what]
        messages.append(ChatMessage(f"<{number}>", kind, text, tokens))
    planned = plan(messages, ratio)
    first = next((message for message in messages if message.kind == ev.USER), None)
    lost = [messages.index(each) for each in planned.dropped if each.text.startswith("Z")]
    for message in messages[: max(lost, default=0)]:
        if message.kind != ev.TOOL_RESULTS and message is not first:
            assert message not in planned.kept
            assert message.id not in planned.summary
