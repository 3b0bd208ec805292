"""The Review page."""

from playwright.sync_api import expect

from tests.review.test_findings import paused, session
from tests.support.command import eventually
from tests.web.test_pages import MARKUP, card, visit


def test_a_finding_has_its_cost_its_paste_and_its_runs(page, fresh):
    visit(page, fresh, "/review")
    expect(page.get_by_text("No usage here")).to_be_visible()
    paused(600, days_ago=12)
    reader = session("s2").prompt().work(1)
    for _ in range(3):
        reader.read(MARKUP, 10_000)
    eventually(lambda: len(fresh.get("/api/v1/review")["findings"]) == 2)
    assert fresh.get("/api/v1/review") == fresh.command("review")

    visit(page, fresh, "/review")
    large = card(page, "Large files stayed in the window")
    expect(large).to_contain_text(MARKUP)
    idle = card(page, "The cache expired during pauses")
    expect(idle).to_have_count(0)
    page.get_by_label("Period").select_option("30")
    expect(idle).to_contain_text("$0.24")
    bill = card(page, "The bill")
    expect(bill).to_contain_text("Cache writes$0.71")  # 190,000 tokens at $3.75 a million
    expect(bill.get_by_label("Costliest models")).to_contain_text("claude-sonnet-4-6")
    expect(bill.get_by_role("link").first).to_have_attribute("href", "/runs/s1")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    large.get_by_role("button", name="Copy").click()
    expect(large.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith(f"Above all: `{MARKUP}`.")
    idle.get_by_role("link").click()
    assert page.url.endswith("/runs/s1")
