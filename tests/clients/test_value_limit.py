"""What is counted in place of parsing, and what is read of a message that is not parsed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.formats import value_limit
from ctxwatch.formats.mcp.traffic import envelope_of
from ctxwatch.formats.value_limit import ValueCounter, has_too_many_values

TEXTS = st.text('\\",[]{}:aé\n') | st.just('","id":9}')
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1),
    max_leaves=12,
)


def values_within(value):
    inner = list(value.values()) if type(value) is dict else value if type(value) is list else []
    return len(inner) + sum(map(values_within, inner))


@given(VALUES, st.integers(1, 9))
def test_the_count_is_the_parsers_wherever_the_text_is_cut(value, step):
    data = json.dumps([value], ensure_ascii=False).encode()

    def is_past(limit):
        counter = ValueCounter()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(value_limit, "MAX_VALUES", limit)
            pieces = (data[start : start + step] for start in range(0, len(data), step))
            return any(map(counter.is_past_limit_with, pieces))

    count = values_within([value])
    assert (is_past(count - 1), is_past(count)) == (True, False)


def test_json_within_a_string_is_one_value():
    table = json.dumps([{"a": "\\", "b": []}] * 400_000).encode()

    assert has_too_many_values(table)
    assert not has_too_many_values(json.dumps({"text": table.decode()}).encode())


def test_strings_with_nothing_between_them_are_counted_too():
    assert has_too_many_values(b'""' * 2_000_002)


@given(VALUES, st.integers() | TEXTS, st.permutations(range(4)), st.sampled_from([None, 0]))
def test_the_envelope_is_all_but_the_parameters(value, request_id, order, indent):
    envelope = {"jsonrpc": "2.0", "id": request_id, "method": "tools/call"}
    members = [*envelope.items(), ("params", {"id": 1, "value": value, "method": "inner"})]
    line = json.dumps(dict(members[place] for place in order), indent=indent).encode() + b"\r\n"

    assert envelope_of(line, line) == envelope
