import os

import pytest

from tests.mcp_server.support import in_process
from tests.support.command import failure, in_own_process, report

MESSAGES = [
    "The invoice is due on Friday.",
    "My puppy chewed up the sofa.",
    "We moved the servers to Frankfurt.",
    "Lunch was lentil soup.",
]


def test_nothing_is_downloaded_unasked(home, tmp_path):
    with in_process() as agent:
        agent.add(MESSAGES[1])
        assert agent.json("hybrid_search_context", session_id="s", query="dog") == []
    assert report("semantic")["enabled"] is False
    assert "model_quantized.onnx" in failure("semantic", "install", "--from", tmp_path)
    (tmp_path / "onnx").mkdir()
    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        (tmp_path / name).write_bytes(b"no model")
    assert "cannot load the model" in failure("semantic", "install", "--from", tmp_path)
    assert report("semantic")["model_folder"] is None


def test_the_model_finds_what_no_word_does(home):
    installed = in_own_process("semantic", "install")
    if b"cannot download" in installed.stderr and os.environ.get("CI") != "true":
        pytest.skip("huggingface.co cannot be reached")
    assert installed.returncode == 0, installed.stderr
    with in_process() as agent:
        for message in MESSAGES:
            agent.add(message)

        def best(query):
            hits = agent.json("hybrid_search_context", session_id="s", query=query)
            return hits[0]["content"] if hits else None

        assert best("dog damages furniture") == MESSAGES[1]
        assert best("payment deadline") == MESSAGES[0]
        assert best("Frankfurt") == MESSAGES[2]
        assert report("semantic")["vectors"] == len(MESSAGES)
        assert report("semantic", "remove")["vectors"] == 0
        assert best("dog damages furniture") is None
