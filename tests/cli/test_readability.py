"""Reports say what their reader would otherwise misread or miss."""

import io
import os
import sys
from pathlib import Path

import pytest

from tests.support.command import ctxwatch
from tests.support.transcripts import Claude, prose

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize("command", [["usage"], ["review"], ["show", "s1"]])
def test_a_request_without_a_model_is_not_taken_for_a_model_called_unknown(command):
    Claude(model="home-made").prompt().reply(20_000).reply(21_000, model=None)
    said = " ".join(ctxwatch(*command).out.split())
    assert "No price is known for home-made. Requests that do not name their model" in said


def test_usage_lists_the_costliest_first():
    Claude("many", model="claude-haiku-4-5").prompt().reply(40_000)
    Claude("few", model="claude-opus-4-6").prompt().reply(30_000)  # at five times the price
    rows = ctxwatch("usage", "--by", "model").out.splitlines()[1:3]
    assert [row.split()[0] for row in rows] == ["claude-opus-4-6", "claude-haiku-4-5"]


def test_a_listed_subagent_names_its_parent_and_hangs_under_no_other_run():
    parent = Claude("parent").prompt().reply(20_000)
    parent.subagent("a1").prompt("Find the callers.").reply(9_000)
    Claude("other", start=parent.clock + 60).prompt().reply(20_000)
    listed = ctxwatch("runs").out
    assert listed.count("subagent of parent") == 1 and "└" not in listed


def test_a_jump_says_how_much_of_it_no_item_explains():
    Claude("explained").prompt().bash(20_000, "make", prose(40_000)).reply(31_000)
    Claude("mystery").prompt().bash(20_000, "make", prose(4_000)).reply(50_000)
    assert "explains the other" not in ctxwatch("show", "explained").out
    assert "No item in the transcript explains the other 2" in ctxwatch("show", "mystery").out


def test_tools_folds_what_is_small_and_unused():
    names = [f"mcp__s{server:02}__t{tool}" for server in range(12) for tool in range(7)]
    tools = [
        {"name": name, "description": prose(4_000 - 40 * place)} for place, name in enumerate(names)
    ]
    log = Claude().prompt().write({"type": "api-request-shape", "shape": {"tools": tools}})
    log.call(90_000, "mcp__s11__t6", {}).reply(91_000)
    short, full = ctxwatch("tools").out, ctxwatch("tools", "--full").out
    assert "s09 (" in short and "s10 (" not in short and "and 1 more server" in short
    assert "s11 (" in short and short.count("  t6 ") == 1  # the smallest, but it was called
    assert short.count("Switch off") == 5 and "and 7 smaller suggestions" in short
    assert full.count("Switch off") == full.count("  t6 ") == 12 and "--full" not in full


def test_install_names_its_files_again_beside_its_question(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    recap, question = ctxwatch("install", "codex").err.splitlines()
    folder = Path(os.environ["CODEX_HOME"])
    assert recap == f"Codex: {folder / 'hooks.json'}, {folder / 'config.toml'}"
    assert question.startswith("Change 2 files? [y/N]")
