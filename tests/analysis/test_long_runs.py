"""A long run's figures are packed away as they settle. None may change for that."""

import io
import json
import re
import time
from contextlib import redirect_stdout

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.analysis import packed
from ctxwatch.cli.output import print_json
from ctxwatch.reports.listing import Listing
from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude, prose

ROWS = st.tuples(st.integers(), st.none() | st.text(max_size=3))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@given(st.lists(st.lists(ROWS, max_size=9) | st.integers(0, 20), max_size=12))
def test_packed_rows_behave_as_a_list(changes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "BLOCK_ROWS", 2)
        rows, expected = packed.Packed(tuple), []
        for change in changes:
            if isinstance(change, int):
                rows.truncate(change)
                del expected[change:]
            else:
                rows.extend(change)
                expected.extend(change)
            assert (len(rows), list(rows)) == (len(expected), expected)


@given(value=JSON, rows=st.lists(JSON, max_size=3), copies=st.sampled_from([1, 20, 21]))
def test_json_printed_in_pieces_is_that_of_the_standard_library(value, rows, copies):
    rows *= copies
    listing = Listing(lambda row: row, rows)
    pairs = [(value, value), (rows, rows)]
    pairs.append(({"a": listing, "b": [{"c": listing}]}, {"a": rows, "b": [{"c": rows}]}))
    for given_value, plain in pairs:
        with redirect_stdout(io.StringIO()) as out:
            print_json(given_value)
        assert out.getvalue() == json.dumps(plain, indent=2) + "\n"


def long_run(calls, compact_every=10**9):
    log = Claude(start=time.time() - 3 * calls).prompt("Build all of it.")
    contexts = [20_000 + 10 * (number % compact_every) for number in range(calls)]
    for number, context in enumerate(contexts):
        if number and number % compact_every == 0:
            log.compact(contexts[number - 1], trigger="manual")
        log.bash(context, f"make part-{number}", f"result {number}", failed=number % 7 == 0)
    return log, contexts


@pytest.mark.parametrize("compact_every", [700, 10**9])
def test_every_request_and_call_of_a_long_run_is_shown(compact_every):
    log, contexts = long_run(2_300, compact_every)
    detail = report("show", log)

    assert [each["context_tokens"] for each in detail["requests"]] == contexts
    assert [(call["label"], call["failed"]) for call in detail["tool_calls"]] == [
        (f"make part-{number}", number % 7 == 0) for number in range(2_300)
    ]
    assert all(call["result_handle"] for call in detail["tool_calls"])
    assert len(detail["compactions"]) == 2_299 // compact_every
    assert "2,300" in ctxwatch("show", log).out


def test_a_result_that_comes_too_late_is_still_in_the_ledger():
    use = {"type": "tool_use", "id": "slow", "name": "Bash", "input": {"command": "sleep 9999"}}
    log = Claude(start=time.time() - 9_000).reply(20_000, content=[use])
    for number in range(2_000):
        log.bash(20_000, f"make part-{number}", "")
    log.prompt([{"type": "tool_result", "tool_use_id": "slow", "content": prose(30_000)}])
    detail = report("show", log.reply(30_000))

    assert (detail["tool_calls"][0]["id"], detail["tool_calls"][0]["result_tokens"]) == ("slow", 0)
    assert detail["ledger"]["tool_results"] > 9_000


def test_a_handoff_counts_the_commands_that_it_no_longer_holds():
    log = Claude(start=time.time() - 9_000).prompt("Build all of it.")
    log.bash(20_000, "make test").bash(20_000, "make test")
    for number in range(2_600):
        log.bash(20_000, f"./part-{number}")
    (commands,) = re.findall(r"(?s)\n\nCommands.*?(?=\n\n|$)", report("handoff", log)["text"])
    named = re.findall(r"(?m)^- (.*)", commands)
    counted = int(re.search(r"([\d,]+) more", commands)[1].replace(",", ""))

    assert {"./part-2599", "make test"} <= {line.partition(" (")[0] for line in named}
    assert len(named) + counted == 2_601


def test_a_rewind_takes_back_any_number_of_commands():
    log = Claude(start=time.time() - 9_000).prompt("Begin.").bash(20_000, "./kept")
    fork = log.reply(20_000).last
    log.prompt("A wrong turn.")
    for number in range(1_200):
        log.bash(21_000, f"./undone-{number}")
    log.last = fork
    note = report("handoff", log.prompt("The right way.").bash(20_100, "./new"))["text"]

    assert re.findall(r"\./[\w-]+|wrong turn", note) == ["./kept", "./new"]
