import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.sdk.programs import user, written
from tests.support.command import COMMAND, ctxwatch, eventually, failure, report
from tests.support.transcripts import LAB, Claude

SECRET = "ghp_" + "a1B2c3" * 6


def test_by_id_and_by_path_the_bytes_are_the_same(home):
    (home / "shop").mkdir()
    (home / "shop/.ctxwatchignore").write_text("pay.csv", encoding="utf-8")
    log = Claude(cwd=str(home / "shop")).prompt(f"Use {SECRET}.").bash(900, "ls", "a.txt")
    log.call(1_000, "Read", {"file_path": "pay.csv"}, "HIDDEN").reply(1_500, content="Seen.")
    texts = {ctxwatch("snapshot", name, "--format", "json").out for name in ("s1", log, "s1")}
    (snapshot,) = map(json.loads, texts)
    assert [message["content"] for message in snapshot["history"]] == [
        *("Use [REDACTED].", "", "a.txt", ""),
        *("[left out: pay.csv is an ignored file]", "Seen."),
    ]
    assert (snapshot["ledger"]["total"], snapshot["measured"]) == (1_500, True)
    assert snapshot["budget"]["usable"] == report("show", "s1")["gauge"]["compacts_at"]
    assert ctxwatch("snapshot", "s1", "--no-redact", "--output", "out/now.txt") == (0, "", "")
    assert f"[Turn 1] USER: Use {SECRET}." in Path("out/now.txt").read_text(encoding="utf-8")


def test_failures():
    Claude().prompt().reply(900)
    assert "no run 'nope'" in failure("snapshot", "nope")
    assert "system folder" in failure("snapshot", "s1", "--output", "C:\\Windows\\x.txt")
    assert "json" in failure("snapshot", "s1", "--format", "xml", code=2)


@pytest.mark.parametrize("name", ["claude-auto-compact", "claude-interrupt-rewind", "codex-mcp"])
def test_real_transcripts_agree_with_their_gauge(name):
    path = max((LAB / "transcripts" / name).rglob("*.jsonl"), key=lambda each: each.stat().st_size)
    snapshot = report("snapshot", path)
    assert snapshot["ledger"]["total"] == report("show", path)["gauge"]["used"]
    assert {"user", "assistant"} <= {message["role"] for message in snapshot["history"]}


@contextmanager
def following(name, frequency, *flags):
    command = [*COMMAND, "snapshot", str(name), "--follow", "--frequency", frequency, *flags]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        try:
            assert "Following" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def next_history(process):
    lines = list(iter(process.stdout.readline, "}\n"))
    return [message["content"] for message in json.loads("".join(lines) + "}")["history"]]


@pytest.mark.parametrize("by_path", [False, True])
def test_following_tool_calls(by_path):
    log = Claude().prompt("Go.").reply(900)
    with following(log if by_path else "s1", "tool_call", "--json") as process:
        log.prompt("More.").bash(1_000, "ls", "a.txt").reply(1_100).bash(1_200, "pwd", "/")
        last_words = [next_history(process)[-1] for _ in range(5)]
    assert last_words == ["Done.", "", "a.txt", "Done.", "/"]


def test_following_turns_and_by_hand():
    log = Claude().prompt("Go.").reply(900)
    with (
        following("s1", "turn", "--json", "--output", "context.json"),
        following("s1", "manual", "--json") as manual,
    ):
        log.prompt("More.").reply(1_000, content="Again.")
        eventually(lambda: written()["history"][-1]["content"] == "Again.")
        print(file=manual.stdin, flush=True)
        assert [next_history(manual)[-1] for _ in range(2)] == ["Done.", "Again."]


def test_following_overflows_keeps_the_window_before_a_compaction():
    log = Claude().prompt("Go.").reply(900)
    with following("s1", "overflow", "--json", "--output", "context.json"):
        assert not Path("context.json").exists()
        log.prompt("More.").reply(90_000).compact(90_000, "In short.").reply(2_000)
        eventually(Path("context.json").exists)
    assert (written()["history"][2], written()["ledger"]["total"]) == (user("More."), 90_000)
    assert report("snapshot", "s1")["history"][0] == user("In short.")
