"""The real pi: its gauge, its cost, and what `ctxwatch install` gives its agent."""

import json
import re

import pytest

from ctxwatch.clients import client_named
from ctxwatch.core.events import Facts
from tests.agents.model import ScriptedModel
from tests.agents.pi_client import Pi
from tests.agents.programs import PI_FOLDER, require_program
from tests.agents.replies import Reply, ToolCall
from tests.agents.script import MAIN, SUMMARY, SUMMARY_TEXT
from tests.agents.terminal import terminal_ui
from tests.agents.test_inside import (
    CONSTRAINT,
    HANDOFF,
    PRINT_CODE,
    QUERY,
    around_compaction,
    check,
    finish,
    install,
)
from tests.agents.test_inside import project as project
from tests.agents.test_live_gauge import ESTIMATE, show, steps
from tests.agents.test_live_gauge import watcher as watcher
from tests.support.command import contexts, ctxwatch, gauge, report


def step(tokens, command=None):
    return Reply(tools=[Pi.shell(command or f"seq {tokens} {tokens + 30}")], context_tokens=tokens)


def only_run():
    [listed] = report("runs")
    return listed["run"]["id"]


def test_the_gauge_rises_and_falls_live(watcher, home, tmp_path):
    low, high, full, compacted, last = steps(Pi, 20_000, 140_000, 184_000, 24_000, 26_000)
    with ScriptedModel([low, high, full, compacted, last]) as model:
        pi = Pi(home, tmp_path / "shop-api", model.url)
        pi.set_compaction(keepRecentTokens=5)
        with pi.start("Work through the steps.") as turn:
            assert "10%" in show(watcher, low, "pi", "20k / 200k")
            assert "warning" in show(watcher, high, "pi", "140k / 200k")
            assert "critical" not in show(watcher, full, "pi", f"{ESTIMATE} / 200k")
            assert "12%" in show(watcher, compacted, "pi", "24k / 200k")
            assert "13%" in show(watcher, last, "pi", "26k / 200k")
            assert turn.wait() == 0


@pytest.mark.parametrize("ctxwatch_is", ["installed", "deleted"])
def test_the_warning_the_handoff_and_recall(home, project, ctxwatch_is):
    installed, sizes = ctxwatch_is == "installed", [130_000, 170_000, 183_400, 183_600, 24_000]
    recall = [Reply(tools=[ToolCall("mcp__ctxwatch__recall", QUERY)])] if installed else []
    with ScriptedModel([step(20_000, PRINT_CODE), *map(step, sizes), *recall]) as model:
        pi = Pi(home, project, model.url)
        pi.set_compaction(keepRecentTokens=60)
        install("pi")
        if not installed:
            for file in ("extensions/ctxwatch.js", "mcp.json"):
                path = home / ".pi" / "agent" / file
                gone = re.sub(r'bin/ctxwatch"', 'bin/gone"', path.read_text(encoding="utf-8"))
                path.write_text(gone, encoding="utf-8")
        finish(pi.start(f"Tidy up. {CONSTRAINT}"))
    check(model, installed)

    detail = report("show", only_run())
    assert contexts(only_run()) == [e.context_tokens for e in model.exchanges if e.lane == MAIN]
    assert detail["gauge"]["compacts_at"] == 183_616
    [compaction] = detail["compactions"]
    assert (compaction["after_requests"], bool(compaction["handoff_handle"])) == (5, installed)
    entries = map(json.loads, pi.transcripts()[0].read_bytes().splitlines())
    usages = (entry.get("message", entry).get("usage") for entry in entries)
    own_total = sum(usage["cost"]["total"] for usage in usages if usage)
    assert detail["run"]["cost_usd"] == pytest.approx(own_total, abs=1e-6)


def test_after_a_turn_the_handoff_waits_for_the_next_prompt_and_a_fork_pays_for_its_own(
    home, project
):
    replies = [
        step(20_000),
        step(149_000),
        Reply("One.", context_tokens=151_000),
        Reply(context_tokens=9_000, text="Two."),
    ]
    with ScriptedModel(replies) as model:
        pi = Pi(home, project, model.url)
        pi.set_compaction(reserveTokens=50_000)
        install("pi")
        finish(pi.start(f"Tidy up. {CONSTRAINT}"))
        assert [each.lane for each in model.exchanges] == [MAIN, MAIN, MAIN, SUMMARY]
        assert gauge(only_run())["compacts_at"] == 150_000
        finish(pi.start("Go on.", resume=True))
        [after] = around_compaction(model)[1]
        assert all(text in after for text in (SUMMARY_TEXT, HANDOFF, CONSTRAINT))
        finish(pi.start("Another way.", "--fork", str(pi.transcripts()[0])))
    assert json.dumps(model.exchanges[-1].body).count(HANDOFF) == 1
    totals = report("usage")["totals"]
    kinds = ("input_tokens", "cache_creation_tokens", "cache_read_tokens")
    assert sum(totals[kind] for kind in kinds) == sum(e.context_tokens for e in model.exchanges)
    assert ctxwatch("uninstall", "pi", "--yes").code == 0
    assert not any(
        "ctxwatch" in path.name or "mcp.json" in path.name for path in (home / ".pi").rglob("*")
    )


def test_the_user_is_warned_in_the_terminal_ui(home, project, tmp_path_factory):
    with ScriptedModel([Reply("One.", context_tokens=140_000)]) as model:
        pi = Pi(home, project, model.url)
        install("pi")
        with terminal_ui(pi, tmp_path_factory.mktemp("t") / "s", "Hello.") as terminal:
            terminal.screen_with("ctxwatch: the context is filling up")


def test_each_window_that_ctxwatch_knows_is_that_in_pis_catalogue():
    require_program("pi")
    ours, its = {}, {}
    for path in (PI_FOLDER.parent / "@earendil-works/pi-ai/dist/providers/data").glob(
        "[a-z]*.json"
    ):
        for model in (m for api in json.loads(path.read_bytes()).values() for m in api.values()):
            chosen = f"{path.stem}/{model['id']}"
            if windows := client_named("pi").windows(Facts(requested_model=chosen), None):
                ours[chosen], its[chosen] = (
                    windows[0].tokens,
                    model.get("contextWindow", windows[0].tokens),
                )
    assert len(ours) > 40
    assert ours == its
