"""--max-result-tokens hides text and never loses it."""

import json
import re
import stat
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.proxy.shortening import shortened
from tests.proxy.support import TOY, Wire, calls_so_far, only_run, proxied, real_server, text_of
from tests.support.command import ctxwatch, eventually, report
from tests.support.transcripts import prose

LONG = prose(100_000)
HANDLE = "0123456789ab"


def pointers(text):
    handle, path = re.search(r"handle (\w{12}), or read (.+) \]", text).groups()
    return handle, Path(path)


def test_a_large_result_of_server_filesystem_comes_back_whole(tmp_path):
    (tmp_path / "log.txt").write_bytes(LONG.encode())
    with Wire(proxied(real_server("filesystem", tmp_path), "--max-result-tokens", 500)) as wire:
        tool = next(tool for tool in wire.greet() if tool["name"] == "read_text_file")
        answer = wire.call("read_text_file", path=str(tmp_path / "log.txt"))
        text = text_of(answer)
        handle, copy = pointers(text)
        assert report("expand", handle)["text"] == LONG  # already, while the proxy runs
    assert len(wire.lines[-1]) < 4_000
    assert text.startswith(LONG[:500]) and text.endswith(LONG[-250:])
    jsonschema.validate(answer["result"]["structuredContent"], tool["outputSchema"])
    assert copy.read_bytes() == LONG.encode()
    assert sys.platform == "win32" or stat.S_IMODE(copy.stat().st_mode) == 0o600
    shown = only_run()
    assert 450 < shown["ledger"]["tool_results"] < 520
    assert shown["gauge"]["used"] < shown["ledger"]["tool_definitions"] + 600
    assert shown["saved_tokens"] == pytest.approx(len(LONG) / 3.5 - 500, abs=20)
    assert report("tools")["saved_tokens"] == shown["saved_tokens"]
    assert f"saved {shown['saved_tokens']:,} tokens" in ctxwatch("show", shown["run"]["id"]).out
    report("forget", shown["run"]["id"])
    assert not copy.exists()


def test_small_results_keep_their_bytes_and_copies_are_pruned():
    with Wire(TOY) as direct, Wire(proxied(TOY, "--max-result-tokens", 200)) as through:
        for wire in (direct, through):
            wire.greet()
            wire.call("say", text="é" * 300)  # over the limit only as it is escaped
            wire.call("say", result={"content": [{"type": "image", "data": "A" * 99_999}]})
            wire.call("say", error=LONG)
        assert through.lines == direct.lines
        _, copy = pointers(text_of(through.call("say", text=LONG)))
    assert copy.exists()
    report("prune", "--older-than", "0d")
    assert not copy.exists()


def test_a_result_whose_run_has_been_forgotten_passes_whole(tmp_path):
    with Wire(proxied(TOY, "--max-result-tokens", 200)) as wire:
        wire.greet()
        arguments = {"text": "long ", "times": 999, "when_exists": str(tmp_path / "go")}
        request = wire.begin("tools/call", name="say", arguments=arguments)
        eventually(calls_so_far)
        report("forget", only_run()["run"]["id"])
        (tmp_path / "go").touch()
        assert text_of(wire.answer(request)) == "long " * 999
        handle, _ = pointers(text_of(wire.call("say", text=LONG)))
    assert report("expand", handle)["text"] == LONG


def cut(text, structured=None, schema=None, listed=True):
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    result = {"content": [{"type": "text", "text": text}, image], "structuredContent": structured}
    tool = {"name": "t", **({"outputSchema": schema} if schema else {})} if listed else None
    short = shortened({"id": 1, "result": result}, tool, 200, HANDLE, "/copy")
    if short:
        assert json.loads(short.line)["result"]["content"][1:] == [image]
    return short and json.loads(short.line)["result"]


@given(st.text(min_size=1, max_size=30), st.integers(1, 300))
def test_the_stand_in_is_a_start_and_an_end_within_the_limit(piece, times):
    text = piece * times
    if (result := cut(text)) is None:
        assert len(text.encode()) <= 700
        return
    short = result["content"][0]["text"]
    start, end = re.split(r"\n\[ctxwatch .* \]\n", short)
    assert start and end and text.startswith(start) and text.endswith(end)
    assert len(short.encode()) <= 700 < len(text.encode())


@pytest.mark.parametrize(
    ("rule", "is_cut"),
    [
        ({"type": "string"}, True),
        ({"maxLength": 200_000}, True),
        ({"minLength": 50_000}, False),
        ({"pattern": "^[a-z0-9 \n]*$"}, False),
        ({"enum": [LONG]}, False),
        ({"contentEncoding": "base64"}, False),
        ({"format": "uri"}, False),
        ({"$ref": "#/$defs/missing"}, False),
        ({"type": 7}, False),
    ],
)
def test_a_result_stays_valid_or_is_left_alone(rule, is_cut):
    schema = {"type": "object", "properties": {"body": rule}, "required": ["body", "lines"]}
    structured = {"body": LONG, "lines": 3}
    for text in (LONG, json.dumps(structured)):
        result = cut(text, structured, schema)
        assert bool(result) == is_cut
        if result:
            jsonschema.validate(result["structuredContent"], schema)
            assert len(result["structuredContent"]["body"]) <= 700


def test_structured_content_that_would_be_lost_is_left_alone():
    rows = {"rows": list(range(9_999))}
    assert cut(json.dumps(rows), rows) is None
    assert cut(LONG, {"body": prose(9_999, "other")}) is None
    assert cut(LONG, {"body": LONG}, listed=False) is None
    assert cut(LONG, {"lines": 3})["structuredContent"] == {"lines": 3}
