"""The dashboard of a team's store."""

from playwright.sync_api import expect

from tests.server.served import serving
from tests.support.command import report
from tests.support.transcripts import Claude
from tests.team.accounts import add_user
from tests.team.members import member
from tests.web.test_pages import MARKUP, visit


def test_runs_are_filtered_by_user_and_host(page, installed, postgres, home):
    url = postgres.new_database()
    for number, (user, host) in enumerate([("ann", "laptop"), ("ann", "ci"), (MARKUP, "ci")]):
        with member(user, host, url):
            Claude(f"s{number}").prompt("Plan okapi.").reply(20_000)
            report("sync")
    variables = {"CTXWATCH_DATABASE_URL": url, "CTXWATCH_USER_NAME": "ann"}
    with serving(home, "serve", program=installed, **variables) as server:
        for path, runs in (("/", page.locator("article")), ("/history", page.locator("tbody tr"))):
            visit(page, server, path)
            expect(runs).to_have_count(3)
            page.get_by_label("Host", exact=True).select_option("ci")
            expect(runs).to_have_count(2)
            page.get_by_label("User", exact=True).select_option(MARKUP)
            expect(runs).to_have_count(1)
            expect(runs).to_contain_text(f"{MARKUP}@ci")

        visit(page, server, "/search?q=okapi")
        expect(page.locator(".hits li")).to_have_count(2)
        page.get_by_label("Whose runs").select_option("true")
        page.get_by_role("button", name="Search").click()
        expect(page.locator(".hits li")).to_have_count(3)

        visit(page, server, "/")
        expect(page.locator("article")).to_have_count(3)
        postgres.drop(url)
        expect(page.locator(".empty")).to_contain_text("No live run is known")
        expect(page.locator(".empty")).to_contain_text("does not exist")
        page.goto("about:blank")
    page.errors[:] = [error for error in page.errors if "503" not in error]


def test_a_member_signs_in_and_is_told_what_is_withheld(page, installed, postgres, home):
    url = postgres.new_database()
    for user, word in (("ann", "okapi"), ("bo", "zebra")):
        with member(user, url=url):
            Claude(user).prompt(f"Plan the {word} work.").bash(20_000, f"cat {word}", word)
            report("sync")
    token = add_user(url, "bo")
    with serving(home, "serve", program=installed, CTXWATCH_DATABASE_URL=url) as server:
        page.goto(f"{server.origin}/runs/ann")
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Open").click()
        expect(page.locator(".account")).to_contain_text("bo")
        expect(page.locator(".withheld")).to_contain_text("ann has not opened")
        page.errors.clear()  # the refusals from before signing in

        page.get_by_role("link", name="Conversation").click()
        expect(page.locator("main")).to_contain_text("Text withheld")
        page.get_by_role("link", name="Now").click()
        expect(page.locator("main")).to_contain_text("Plan the zebra work.")
        expect(page.locator("article")).to_have_count(2)
        assert "okapi" not in page.content() and page.errors == []

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        page.goto("about:blank")
        page.errors.clear()
