"""Each of Claude Code's requests counts once, whatever copies, replays or reuses its id."""

import json

import pytest

from tests.support.command import contexts, gauge, report
from tests.support.transcripts import LONG_AGO, Claude, iso

LONG_ID = "msg_01AbCdEfGhIjKlMnOpQrStUv"
EITHER_ID = pytest.mark.parametrize("same", ["relay", LONG_ID])


def counted():
    totals = report("usage")["totals"]
    return totals["requests"], totals["input_tokens"] + totals["cache_read_tokens"]


def replay(parent, agent, new_uuids=False):
    """A subagent's file that opens with its parent's records, at new times."""
    child = parent.subagent(agent)
    for record in map(json.loads, parent.path.read_text(encoding="utf-8").splitlines()):
        if new_uuids:
            record |= {key: record[key] and f"new-{record[key]}" for key in ("uuid", "parentUuid")}
        child.write({**record, **child.common, "timestamp": child.tick(), "requestId": "new"})
        child.last = record["uuid"]
    return child


@EITHER_ID
@pytest.mark.parametrize("syncs", [False, True], ids=["at once", "line by line"])
def test_a_gateway_gives_every_reply_one_id(same, syncs):
    log, sizes = Claude().prompt(), [40_000, 70_000, 160_000]
    for size, output in zip(sizes, (900, 200, 300), strict=True):
        for so_far in (1, output):
            log.reply(size, so_far, id=same)
            if syncs:
                report("sync")
        log.prompt([{"type": "tool_result", "tool_use_id": "call", "content": "ok"}])

    assert (contexts("s1"), counted()) == (sizes, (3, 270_000))
    assert report("usage")["totals"]["output_tokens"] == 1_400
    assert (gauge("s1")["used"], gauge("s1")["status"]) == (160_000, "critical")


def test_one_id_and_one_size_are_two_requests_if_a_prompt_lies_between():
    Claude().prompt().reply(9_000, id="relay").prompt().reply(9_000, id="relay")

    assert counted() == (2, 18_000)


@EITHER_ID
def test_the_blocks_of_one_reply_stay_one_request(same):
    result = [{"type": "tool_result", "tool_use_id": "call", "content": "ok"}]
    log = Claude().prompt().reply(8_000, 1, id=same)  # a gateway's first guess
    log.reply(9_000, 1, id=same).prompt(result).prompt("A skill.", isMeta=True)
    log.reply(9_000, 70, id=same)

    assert (counted(), report("usage")["totals"]["output_tokens"]) == ((1, 9_000), 70)


@EITHER_ID
def test_two_sessions_behind_one_gateway(same):
    for session, first in (("a", 20_000), ("b", 21_000)):  # even in the same milliseconds
        log = Claude(session, start=LONG_AGO).prompt().reply(first, id=same)
        log.prompt().reply(30_000, id=same)

    assert counted() == (4, 101_000)


@pytest.mark.parametrize(
    ("agent", "ids", "new_uuids"),
    [
        ("aside_question-1f2e", (LONG_ID + "1", LONG_ID + "2", LONG_ID + "3"), False),
        ("a1b2c3", (LONG_ID + "1", LONG_ID + "2", LONG_ID + "3"), True),
        ("aside_question-1f2e", ("relay",) * 3, False),
        ("aside_question-1f2e", (LONG_ID,) * 3, False),
    ],
)
def test_a_side_question_replays_its_parent(agent, ids, new_uuids):
    parent = Claude().prompt().reply(50_000, id=ids[0]).prompt().reply(60_000, id=ids[1])
    replay(parent, agent, new_uuids).prompt("By the way?").reply(61_000, id=ids[2])

    assert (counted(), contexts(f"s1:{agent}")) == ((3, 171_000), [61_000])


def test_a_reply_that_the_parent_only_quotes_is_the_subagents_own():
    parent = Claude().prompt().reply(50_000)
    child = parent.subagent("a1b2c3").prompt().reply(9_000, id=LONG_ID)
    for line in child.path.read_text(encoding="utf-8").splitlines():
        parent.write({"type": "progress", "timestamp": iso(LONG_AGO), "data": json.loads(line)})

    assert counted() == (2, 59_000)
