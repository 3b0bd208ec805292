import time

from playwright.sync_api import expect

from tests.hooks.test_cache_clock import cached
from tests.support.transcripts import Claude, Codex
from tests.web.test_conversation import expect_marked
from tests.web.test_pages import card


def test_now_shows_the_caches_clock_the_next_turn_and_plan_limits(fresh, page):
    cached(570, "warm", tokens=160_000, hour=True)
    cached(400, "cold")
    codex = Codex()
    for step in range(1, 6):
        codex.tokens(10_000 + 500 * step, 20_000 * step)
    week = {"used_percent": 41.0, "window_minutes": 10_080, "resets_at": time.time() + 200_000}
    codex.event("token_count", rate_limits={"primary": week})
    page.goto(fresh.url)
    for words in (
        "the next prompt then costs about $0.96 instead of $0.05",
        "Cache is cold: the next prompt costs about $0.38",
        "Chance that a compaction interrupts the next task",
        "far off",
        "1 request · $0.96",
    ):
        expect(page.get_by_text(words)).to_be_visible()
    plan = page.get_by_role("region", name="Plan limits")
    expect(plan).to_contain_text("Codex, weekly41% usedResets in 2 d 7 h")


def test_a_countdown_below_a_thousand_has_its_unit(fresh, page):
    Claude().prompt().reply(166_900, output=39)
    page.goto(fresh.url)
    expect(page.get_by_role("article")).to_contain_text("Compacts in 61 tokens")
    page.get_by_role("article").get_by_role("link").click()
    expect(card(page, "Gauge")).to_contain_text("Compacts in 61 tokens")


def test_a_loop_and_an_event_lead_to_their_place(fresh, page):
    log = Claude().prompt("Feed the animals")
    for step in range(50):
        log.bash(20_000 + step, f"feed pen-{step}", f"fed {step}")
    for _ in range(4):
        log.bash(21_000, "make hay", "no grass", failed=True)
    page.goto(fresh.url)
    page.get_by_role("link", name="4 times, same error").click()
    expect_marked(page, "make hay")
    page.go_back()
    events = card(page, "Event log").get_by_role("listitem")
    for words in ("feed pen-30", "Prompt"):
        events.filter(has_text=words).get_by_role("link").click()
        expect_marked(page, "Feed the animals" if words == "Prompt" else words)
        page.go_back()
