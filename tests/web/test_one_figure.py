"""One live run reads the same in the terminal, dashboard, bar, status line and MCP.

tests/server/test_one_gauge.py compares the gauge itself, for every client.
"""

import json
import os
import re
import time

import pytest
from playwright.sync_api import expect

from ctxwatch.bar.connection import ServerState
from ctxwatch.bar.scene import SceneBuilder
from ctxwatch.core.wording import short_count
from tests.hooks import calls
from tests.mcp_server.support import in_process
from tests.server.served import transcripts
from tests.server.session import Session
from tests.support.command import ctxwatch, eventually, report
from tests.support.transcripts import Claude

# Each lies on a half, where Python and JavaScript round differently if left to themselves.
STEPS = [(2_250, "2.3k", "1%"), (124_500, "125k", "62%"), (125_000, "125k", "63%")]


def test_every_surface_gives_the_same_figures(page, fresh):
    page.goto(fresh.url)
    shop = Session(transcripts(fresh.home), "shop")
    card = page.get_by_role("article", name="shop")
    payload = {"session_id": shop.id, "transcript_path": str(shop.path), **calls.WINDOW}
    with in_process() as agent:
        for tokens, used, percent in STEPS:
            shop.call(f"make step-{tokens}", tokens)
            line = calls.run(["statusline"], payload, NO_COLOR="1")
            gauge = json.loads(calls.run(["statusline", "--json"], payload))
            assert (gauge["used"], gauge["compacts_at"]) == (tokens, 167_000)
            left = short_count(167_000 - tokens - gauge["pending"])

            assert f"{percent}  {used}/200k  compacts in {left}" in line
            for command in (["status"], ["show", shop.id]):
                shown = " ".join(ctxwatch(*command).out.lower().split())
                assert f"{used} / 200k {percent}" in shown
                assert f"compacts in {left}" in shown
            assert report("status")[0]["gauge"] == gauge

            told = agent.text("context_status", session_id=shop.id)
            assert f"{gauge['status']}: {tokens:,} of 200,000 tokens ({percent})" in told
            assert f"{gauge['tokens_left']:,} left until compaction at 167,000" in told

            overview = eventual_overview(fresh, gauge)
            expect(card.locator(".reading")).to_contain_text(f"{used} / 200k{percent}")
            expect(card).to_contain_text(f"Compacts in {left}")

            row = (
                SceneBuilder()
                .scene(ServerState("connected", overview=overview), None, time.time())
                .followed
            )
            assert row.summary == f"shop {percent}, compacts in {left}"
            assert row.details[2].startswith(f"{used} / 200k tokens")


def test_the_page_hears_of_a_wait_that_no_transcript_records(page, fresh):
    shop = Session(transcripts(fresh.home), "shop")
    shop.call("ls", 30_000)
    page.goto(fresh.url)
    expect(page.get_by_text("all is well")).to_be_visible()

    file = fresh.home / ".claude/sessions/1.json"
    file.parent.mkdir()
    running = {"pid": os.getpid(), "sessionId": shop.id, "status": "waiting"}
    file.write_text(json.dumps(running), encoding="utf-8")
    expect(page.get_by_role("article", name="shop")).to_contain_text("Waiting for you")
    expect(page.get_by_text("1 needs attention")).to_be_visible()


def test_the_page_names_the_call_that_has_no_answer(page, fresh):
    call = {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "make deploy"}}
    log = Claude(path=transcripts(fresh.home) / "-shop" / "s1.jsonl", start=time.time() - 425)
    log.prompt().reply(20_000, content=[call])
    page.goto(fresh.url)
    expect(page.get_by_role("article")).to_contain_text(re.compile(r"No answer for \d+ min from"))
    expect(page.get_by_role("article")).to_contain_text("make deploy")
    expect(page.get_by_text("1 needs attention")).to_be_visible()


def eventual_overview(server, gauge):
    def agrees():
        overview = server.get("/api/v1/overview")
        return [entry["gauge"] for entry in overview["runs"]] == [gauge] and overview

    return eventually(agrees)


@pytest.mark.parametrize(
    ("tokens", "written"),
    [
        (999, "999"),
        (1_150, "1.2k"),
        (9_949, "9.9k"),
        (9_950, "10k"),
        (-10_500, "-11k"),
        (999_500, "1M"),
        (1_125_000, "1.13M"),
        (999_500_000, "1B"),
    ],
)
def test_a_half_is_rounded_up(tokens, written):
    assert short_count(tokens) == written
