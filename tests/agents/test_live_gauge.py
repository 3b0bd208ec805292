"""From a fresh clone, `scripts/run` shows a real client's gauge rise, and fall when it compacts.

Each reply is held until the gauge has shown the one before, so what is seen is seen live.
"""

import signal
import subprocess
import sys

import pytest

from tests.agents.clients import ClaudeCode, Codex, Gemini
from tests.agents.fresh_clone import run_command, shared_clone
from tests.agents.model import ScriptedModel
from tests.agents.process import Process
from tests.agents.replies import Reply
from tests.agents.script import SUMMARY_TEXT

ESTIMATE = r"~\d\d?(?:\.\d)?k"  # of less than 100k


@pytest.fixture
def watcher(home, tmp_path_factory, monkeypatch):
    """ctxwatch, already running before any client has made its folders."""
    clone = shared_clone(tmp_path_factory)
    subprocess.run(run_command(clone, "--version"), check=True, timeout=600)
    monkeypatch.setenv("CTXWATCH_PORT", "0")
    with Process(run_command(clone), home) as process:
        process.expect(r"\S")
        yield process


@pytest.fixture
def project(tmp_path):
    return tmp_path / "shop-api"


def steps(client_type, *context_tokens):
    """A held reply for each size. All but the last run a command, so that the turn goes on."""
    replies = [
        Reply(tools=[client_type.shell(f"echo step {number}")], context_tokens=tokens, held=True)
        for number, tokens in enumerate(context_tokens[:-1])
    ]
    return [*replies, Reply("Finished.", context_tokens=context_tokens[-1], held=True)]


def show(watcher, reply, client_name, gauge):
    """Release the reply, wait for the gauge to show it, and return the words that follow."""
    reply.release()
    return watcher.expect(rf"^\d\d:\d\d:\d\d +shop-api +{client_name} +{gauge} +(.*)")[1].split()


def test_claude_code(watcher, home, project):
    low, high, full, compacted, last = steps(ClaudeCode, 20_000, 130_000, 168_000, 24_000, 26_000)
    summary = Reply(f"<summary>{SUMMARY_TEXT}</summary>", held=True)
    with ScriptedModel([low, high, full, compacted, last], summaries=[summary]) as model:
        claude = ClaudeCode(home, project, model.url)
        with claude.start("Work through the steps.", "--model", "claude-sonnet-4-6") as turn:
            assert "10%" in show(watcher, low, "Claude Code", "20k / 200k")
            assert "warning" in show(watcher, high, "Claude Code", "130k / 200k")
            assert "critical" in show(watcher, full, "Claude Code", "168k / 200k")
            assert "critical" not in show(watcher, summary, "Claude Code", f"{ESTIMATE} / 200k")
            assert "12%" in show(watcher, compacted, "Claude Code", "24k / 200k")
            assert "13%" in show(watcher, last, "Claude Code", "26k / 200k")
            assert turn.wait() == 0


def test_codex(watcher, home, project):
    low, high, full, compacted, last = steps(Codex, 13_000, 181_000, 246_000, 26_000, 31_000)
    summary = Reply(SUMMARY_TEXT, held=True)
    with (
        ScriptedModel([low, high, full, compacted, last], summaries=[summary]) as model,
        Codex(home, project, model.url).start("Work through the steps.") as turn,
    ):
        assert "5%" in show(watcher, low, "Codex", "13k / 258k")
        assert "warning" in show(watcher, high, "Codex", "181k / 258k")
        assert "critical" in show(watcher, full, "Codex", "246k / 258k")
        assert "critical" not in show(watcher, summary, "Codex", f"{ESTIMATE} / 258k")
        assert "10%" in show(watcher, compacted, "Codex", "26k / 258k")
        assert "12%" in show(watcher, last, "Codex", "31k / 258k")
        assert turn.wait() == 0


def test_gemini(watcher, home, project):
    low, high = Reply("One.", context_tokens=21_000), Reply("Two.", context_tokens=400_000)
    full, compacted, last = steps(Gemini, 526_000, 32_000, 42_000)
    # It asks for a summary, and then for a check of that summary.
    draft = Reply(f"<state_snapshot>{SUMMARY_TEXT}</state_snapshot>")
    summary = Reply(draft.text, held=True)
    window = r"1(?:\.\d+)?M"
    with ScriptedModel([low, high, full, compacted, last], summaries=[draft, summary]) as model:
        gemini = Gemini(home, project, model.url)
        # It compresses only earlier turns, and only if the summary comes out shorter than they are.
        with gemini.start("First. " + "filler " * 300) as turn:
            assert "2%" in show(watcher, low, "Gemini CLI", f"21k / {window}")
            assert turn.wait() == 0
        with gemini.start("Second. " + "filler " * 300, resume=True) as turn:
            assert "warning" in show(watcher, high, "Gemini CLI", f"400k / {window}")
            assert turn.wait() == 0
        with gemini.start("Third.", resume=True) as turn:
            assert "critical" in show(watcher, full, "Gemini CLI", f"526k / {window}")
            assert "critical" not in show(watcher, summary, "Gemini CLI", f"{ESTIMATE} / {window}")
            assert "3%" in show(watcher, compacted, "Gemini CLI", f"32k / {window}")
            assert "4%" in show(watcher, last, "Gemini CLI", f"42k / {window}")
            assert turn.wait() == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_stops_the_watcher_cleanly(watcher, number):
    watcher.send_signal(number)
    assert watcher.wait() == 0
