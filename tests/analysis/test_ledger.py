import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.analysis.ledger import totals_of
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.replay import Replay
from ctxwatch.core import events as ev
from tests.support.command import report
from tests.support.transcripts import Claude, prose

RUN = ev.Run("r", "r", "claude-code", 1)


def ledger(log):
    return {kind: tokens for kind, tokens in report("show", log)["ledger"].items() if tokens}


def quiet(log, context, output=0):
    return log.reply(context, output, content=[])


def test_growth_is_shared_by_size():
    log = quiet(Claude(), 20_000).prompt(prose(9_000)).prompt(prose(3_000), isMeta=True)

    assert ledger(quiet(log, 24_400)) == {"startup": 20_000, "user": 3_300, "instructions": 1_100}


def test_growth_that_the_output_count_explains_is_thinking():
    log = quiet(Claude(), 20_000, output=9_000).prompt(prose(3_000))

    assert ledger(quiet(log, 30_000)) == {"startup": 20_000, "thinking": 9_000, "user": 1_000}


def test_growth_that_nothing_explains_is_unattributed_and_the_first_to_drop():
    log = quiet(quiet(Claude(), 20_000).prompt(prose(3_000)), 70_000)
    before = ledger(log)
    assert before["user"] < 2_000

    assert ledger(quiet(log, 40_000)) == {**before, "unattributed": before["unattributed"] - 30_000}


def test_a_further_drop_comes_from_history_in_proportion():
    log = quiet(Claude(), 20_000).prompt(prose(9_000)).prompt(prose(3_000), isMeta=True)
    quiet(quiet(log, 24_000), 22_000)

    assert ledger(log) == {"startup": 20_000, "user": 1_500, "instructions": 500}


def test_a_compaction_leaves_the_start_up_load_the_summary_and_what_it_kept():
    log = quiet(Claude(), 20_000).prompt(prose(300_000))
    quiet(log, 120_000).prompt(prose(600))
    log.compact(120_200, prose(6_000), postTokens=2_200, preservedMessages={"uuids": [log.last]})

    assert (
        ledger(log)
        == ledger(quiet(log, 22_200))
        == {"startup": 20_000, "summary": 2_000, "user": 200}
    )


def test_only_the_preview_of_a_huge_output_counts():
    log = Claude().prompt().bash(20_000, "make", prose(2_000), toolUseResult=prose(2_000_000))
    detail = report("show", log.reply(20_750))

    assert detail["tool_calls"][0]["tokens"] == 750
    assert detail["advice"] == []


def test_the_largest_items_go_by_file():
    log = Claude().prompt().call(20_000, "Read", {"file_path": "a.py"}, prose(9_000))
    log.call(23_000, "Read", {"file_path": "b.py"}, prose(12_000))
    log.call(27_000, "Read", {"file_path": "a.py"}, prose(9_000)).reply(30_000)

    first, second = report("show", log)["largest"][:2]
    assert (first["label"], first["count"], second["label"]) == ("a.py", 2, "b.py")
    assert first["tokens"] == pytest.approx(6_000, rel=0.03)


def test_small_drops_in_a_long_window_still_add_up():
    log = Claude()
    for step in range(700):
        log.reply(100_000 + 50 * (step % 2) + step)
    detail = report("show", log.reply(100_600))

    assert sum(detail["ledger"].values()) == 100_600
    assert all(sum(r["ledger"].values()) == r["context_tokens"] for r in detail["requests"])


RECORDS = st.sampled_from("abcdef")
KINDS = st.sampled_from(sorted(set(ev.COMPONENTS) - {ev.STARTUP, ev.UNATTRIBUTED}))
SIZES = st.integers(0, 60_000)
EVENTS = st.lists(
    st.one_of(
        st.builds(
            ev.Item,
            *(RECORDS, RECORDS, st.just(1), KINDS, SIZES),
            media_tokens=st.sampled_from([0, 0, 900]),
            call_id=st.sampled_from(["", "x", "y"]),
            unsized=st.booleans(),
            inherited=st.booleans(),
        ),
        st.builds(
            ev.Request,
            *(RECORDS, st.just(1), st.just("m"), st.integers(1, 300_000), SIZES),
            *[st.just(0)] * 4,
            late_items=st.integers(0, 4),
            unsent_output_tokens=st.just(0),
        ),
        st.builds(
            ev.Compaction,
            *(RECORDS, st.just(1)),
            tokens_before=st.none() | SIZES,
            tokens_after=st.none() | SIZES,
            kept_records=st.tuples(RECORDS),
            summarising_request=st.none() | RECORDS,
        ),
        st.builds(ev.Removal, st.just(1), st.tuples(RECORDS), st.just(("x",)), SIZES),
        st.builds(ev.Rewind, st.just(1), RECORDS),
    ),
    max_size=40,
)


@given(EVENTS)
def test_the_ledger_adds_up_after_every_event(events):
    replay = Replay(RUN, Evidence())
    for event in events:
        replay.feed(event)
        contents = replay.ledger.contents()
        assert sum(totals_of(contents).values()) == replay.monitor.gauge()["used"]
        assert all(tokens > 0 for _, tokens in contents)
        if isinstance(event, ev.Request) and not event.estimated:  # an estimate adds the output
            assert replay.monitor.gauge()["used"] == event.context_tokens


@given(EVENTS)
def test_a_checkpoint_after_every_event_changes_nothing(events):
    whole, resumed = Monitor(RUN, Evidence()), Monitor(RUN, Evidence())
    for event in events:
        resumed = Monitor(RUN, Evidence(), json.loads(json.dumps(resumed.save())))
        assert resumed.feed(event) == whole.feed(event)
        assert resumed.gauge() == whole.gauge()
