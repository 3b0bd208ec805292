"""The Tools page, and the reset of a proxy's run."""

from playwright.sync_api import expect

from tests.proxy.support import TOY, Wire, proxied
from tests.server.served import transcripts
from tests.support.command import eventually
from tests.support.transcripts import Claude, prose
from tests.web.test_pages import MARKUP, card, visit


def test_the_tools_page_fills_as_a_proxy_records(page, fresh):
    visit(page, fresh, "/tools")
    expect(page.get_by_text("No MCP tools in the last 30 days")).to_be_visible()
    with Wire(proxied(TOY, "--name", MARKUP)) as wire:
        wire.greet("claude-ai")
        wire.call("say", text="x" * 3_465)
    advice = f"Switch off 1 unused tool of {MARKUP} in Claude Desktop."
    expect(card(page, "To switch off")).to_contain_text(advice)
    expect(card(page, "In each request")).to_contain_text("Claude Desktop")
    row = card(page, MARKUP).get_by_role("row").filter(has_text="say")
    expect(row).to_contain_text("at once (assumed)")
    expect(row).to_contain_text("~1k")
    assert fresh.get("/api/v1/tools") == fresh.command("tools")


def test_a_long_list_of_suggestions_unfolds(page, fresh):
    tools = [{"name": f"mcp__s{n}__look", "description": prose(4_000)} for n in range(7)]
    log = Claude(path=transcripts(fresh.home) / "s1.jsonl").prompt()
    log.write({"type": "api-request-shape", "shape": {"tools": tools}}).reply(30_000)
    visit(page, fresh, "/tools")
    suggestions = card(page, "To switch off").get_by_role("listitem")
    expect(suggestions).to_have_count(5)
    page.get_by_role("button", name="Show all 7").click()
    expect(suggestions).to_have_count(7)


def test_a_reset_ends_a_proxys_run(page, fresh):
    with Wire(proxied(TOY, "--max-result-tokens", 200)) as wire:
        wire.greet()
        wire.call("say", text="x", times=35_700)
        (first,) = eventually(lambda: fresh.get("/api/v1/status"))
        path = f"/runs/{first['run']['id']}"
        assert fresh.ask(f"/api/v1{path}/reset", {}, "POST").status_code in (401, 403)
        visit(page, fresh, path)
        expect(card(page, "Gauge")).to_contain_text("tool traffic only")
        expect(card(page, "Gauge")).to_contain_text("Saved by shortening~10k")
        page.get_by_role("button", name="Reset").click()
        expect(page.get_by_role("button", name="Reset")).to_have_count(0)
        wire.call("say", text="a new chat")
    (second,) = fresh.get("/api/v1/status")
    assert second["run"]["id"] != first["run"]["id"]
