import time

from playwright.sync_api import expect

from tests.hooks.test_cache_clock import cached
from tests.support.transcripts import Codex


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
