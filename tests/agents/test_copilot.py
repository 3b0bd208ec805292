"""The real Copilot CLI: its gauge, its subagents, and what `ctxwatch install` gives its agent."""

import json

import pytest

from tests.agents.copilot_client import Copilot
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply, ToolCall
from tests.agents.script import MAIN, SUMMARY_TEXT
from tests.agents.terminal import terminal_ui
from tests.agents.test_inside import CODE, HANDOFF, PRINT_CODE, QUERY, WARNING, install
from tests.agents.test_inside import project as project
from tests.agents.test_live_gauge import ESTIMATE, show, steps
from tests.agents.test_live_gauge import watcher as watcher
from tests.hooks.calls import logged_errors
from tests.support.command import contexts, ctxwatch, eventually, report

RULE = "Kafka, and never Redis"


def step(tokens, command=None, **fields):
    call = Copilot.shell(command or f"echo {tokens}")
    return Reply(tools=[call], context_tokens=tokens, **fields)


def has_logged(copilot, text):
    return any(text.encode() in path.read_bytes() for path in copilot.transcripts())


def test_the_gauge_rises_and_falls_live(watcher, home, tmp_path):
    # One more follows the last that is checked, since a session that has ended is no longer shown.
    replies = steps(Copilot, 20_000, 85_000, 109_000, 110_000, 26_000, 27_000)
    low, high, full, during, last, closing = replies
    summary = Reply(SUMMARY_TEXT, held=True)
    # It takes the summary up between two requests, so this command waits until there is one.
    during.tools[:] = [Copilot.shell("until [ -e summarised ]; do sleep 0.1; done; sleep 1")]
    with ScriptedModel(replies, summaries=[summary]) as model:
        copilot = Copilot(home, tmp_path / "shop-api", model.url)
        with copilot.start("Work through the steps.") as turn:
            assert "15%" in show(watcher, low, "Copilot CLI", "20k / 136k")
            assert "warning" in show(watcher, high, "Copilot CLI", "85k / 136k")
            assert "critical" in show(watcher, full, "Copilot CLI", "109k / 136k")
            assert "critical" in show(watcher, during, "Copilot CLI", "110k / 136k")
            summary.release()
            (copilot.project / "summarised").touch()
            assert "critical" not in show(watcher, summary, "Copilot CLI", f"{ESTIMATE} / 136k")
            assert "19%" in show(watcher, last, "Copilot CLI", "26k / 136k")
            closing.release()
            assert turn.wait() == 0


@pytest.mark.parametrize("ctxwatch_is", ["installed", "deleted"])
def test_the_warning_the_handoff_recall_and_a_subagent(home, project, ctxwatch_is):
    installed = ctxwatch_is == "installed"
    task = {"description": "Explain", "prompt": "Survey it.", "agent_type": "general-purpose"}
    todo = "INSERT INTO todos (id, title) VALUES ('a', 'Migrating zebra_ledger')"
    missing = ToolCall("view", {"path": str(project / "missing")})
    compacted = Reply(tools=[missing], context_tokens=24_000, held=True)
    replies = [
        step(20_000, PRINT_CODE),
        Reply(tools=[ToolCall("task", {**task, "name": "explain", "mode": "sync"})]),
        Reply(tools=[ToolCall("sql", {"description": "Plan", "query": todo})]),
        step(104_000, "sleep 1"),  # its log is written late, and this model answers at once
        *(step(tokens, "sleep 0.5") for tokens in (108_000, 109_000)),
        step(109_500, "sleep 2"),  # meanwhile, the summary comes
        compacted,
        *([Reply(tools=[ToolCall("ctxwatch-recall", QUERY)])] if installed else []),
    ]
    inside = [step(9_000), Reply("It adds.", context_tokens=9_500)]
    with ScriptedModel(replies, subagents={"Survey it.": inside}) as model:
        copilot = Copilot(home, project, model.url)
        install("copilot")
        for file in () if installed else ("hooks/ctxwatch.json", "mcp-config.json"):
            path = home / ".copilot" / file
            gone = path.read_text(encoding="utf-8").replace("bin/ctxwatch", "bin/gone")
            path.write_text(gone, encoding="utf-8")
        with copilot.start("Tidy up.") as turn:
            eventually(lambda: has_logged(copilot, "session.compaction_complete"))
            compacted.release()
            assert turn.wait() == 0

    main = [each for each in model.exchanges if each.lane == MAIN]
    before = [json.dumps(e.body) for e in main if SUMMARY_TEXT not in json.dumps(e.body)]
    after = [json.dumps(e.body) for e in main[len(before) :]]
    assert (WARNING in before[3], before[-1].count(WARNING)) == (False, installed)
    assert not any(text in after[0] for text in (CODE, "Migrating zebra_ledger"))
    for text in (HANDOFF, "Migrating zebra_ledger"):
        assert after[1].count(text) == installed
    assert (CODE in after[-1]) == installed
    assert [error for error in logged_errors() if "gave up" not in error] == []

    runs = {each["run"]["parent_id"]: each["run"]["id"] for each in report("runs")}
    detail = report("show", runs[None])
    assert contexts(runs[None]) == [each.context_tokens for each in main]
    assert contexts(runs[runs[None]]) == [9_000, 9_500]
    assert (detail["gauge"]["window"], detail["gauge"]["compacts_at"]) == (136_000, 108_800)
    assert [bool(each["handoff_handle"]) for each in detail["compactions"]] == [installed]
    totals = report("usage")["totals"]
    kinds = ("input_tokens", "cache_creation_tokens", "cache_read_tokens")
    assert sum(totals[kind] for kind in kinds) == sum(e.context_tokens for e in model.exchanges)
    if installed:
        assert ctxwatch("uninstall", "copilot", "--yes").code == 0
        assert not any(b"ctxwatch" in p.read_bytes() for p in (home / ".copilot").glob("*.json"))
        assert list((home / ".copilot").glob("hooks/*")) == []


def test_in_the_terminal_ui_a_rule_that_the_summary_dropped_comes_back(
    home, project, tmp_path_factory
):
    """It keeps the user's prompts by itself, but not what the user answered to a question."""
    schema = {"properties": {"queue": {"type": "string", "enum": ["Either", RULE]}}}
    question = ToolCall("ask_user", {"message": "Which queue?", "requestedSchema": schema})
    # Its log is written late, so the window is full before the pause for the answer.
    replies = [Reply(tools=[question], context_tokens=84_900)]
    replies += [Reply("Noted.", context_tokens=85_000), Reply("Last.")]
    with ScriptedModel(replies) as model:
        copilot = Copilot(home, project, model.url)
        trust = json.dumps({"trustedFolders": [str(copilot.project)]})
        install("copilot")
        (home / ".copilot" / "config.json").write_text(trust, encoding="utf-8")
        with terminal_ui(copilot, tmp_path_factory.mktemp("t") / "s", "-i", "Tidy up.") as terminal:
            terminal.screen_with(RULE)
            eventually(lambda: [each["run"]["activity"] for each in report("runs")] == ["waiting"])
            terminal.press("Down", until=f"❯ {RULE}")
            terminal.press("Enter", until="Noted.")
            terminal.screen_with("ctxwatch: the context is filling up")
            terminal.screen_with("85k/136k  compacts in 24k")
            terminal.enter("/compact")
            eventually(lambda: has_logged(copilot, "session.compaction_complete"))
            terminal.screen_with("checkpoints")
            terminal.enter("Go on.")
            terminal.screen_with("Last.")
    summarised, _, note = json.dumps(model.exchanges[-1].body["messages"]).partition(HANDOFF)
    assert (SUMMARY_TEXT in summarised, RULE in summarised) == (True, False)
    assert rf"answering \"Which queue?\": {RULE}" in note
