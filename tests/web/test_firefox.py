"""The main path in Firefox."""

from tests.server.served import serving, transcripts
from tests.server.session import Session
from tests.support.command import eventually
from tests.web.firefox import ENTER, ESCAPE, firefox


def test_from_the_sign_in_to_a_comparison(home, installed):
    earlier = Session(transcripts(home), "shop", ago_s=7_200)
    earlier.call("cat build.log", 20_000, "a line of the build log")
    with serving(home, "serve", program=installed) as server, firefox(home) as browser:
        browser.open(server.origin)
        browser.click("[aria-label=Token]")
        browser.type(server.token + ENTER)
        browser.find("h2", "No agent is at work")
        browser.errors.clear()  # the refusals
        session = Session(transcripts(home), "shop")
        session.call("git status", 130_000, "nothing to commit")
        browser.find("article", "Compacts in 37k")

        browser.click("article h2 a")
        browser.find(".contents canvas")
        browser.click("[aria-label='Tool calls'] [role=option]", "git status")
        browser.find("dialog[open]", "nothing to commit")
        browser.type(ESCAPE)
        browser.find("body:not(:has(dialog[open]))")

        browser.click("nav a", "History")
        browser.find("canvas")
        for run in (session, earlier):
            browser.click(f"[type=checkbox][aria-label*='{run.id[:8]}']")
        browser.click(".tray a", "Compare")
        browser.find(".verdict", "Run A used 110,000 fewer tokens")
        browser.evaluate("history.back()")
        browser.find(f"[aria-label*='{earlier.id[:8]}']:checked")

        eventually(lambda: server.get("/api/v1/search?q=build"))
        browser.click("nav a", "Search")
        browser.click("[role=search] input")
        browser.type("build" + ENTER)
        browser.find("mark", "build")
        assert browser.errors == []
