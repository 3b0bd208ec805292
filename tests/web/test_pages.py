"""Each page as a person uses it."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.served import serving, transcripts
from tests.server.session import Session
from tests.support.command import eventually

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def filled(tmp_path_factory, installed):
    home = tmp_path_factory.mktemp("filled")
    folder = transcripts(home)
    long = Session(folder, "shop-api", ago_s=7_200)
    long.call("cat build.log", 20_000, "a line of the build log\n" * 2_000)
    for number in range(300):
        long.call(f"echo step {number}", 40_000 + 300 * number)
    long.compact()
    long.loop("pytest -x", 22_000)
    marked = Session(folder, MARKUP, ago_s=3_600)
    marked.call(MARKUP, 2_000, MARKUP * 1_500, tool=MARKUP)
    marked.loop(MARKUP, 20_000)
    for _ in range(28):
        Session(folder, "docs", ago_s=5 * 86_400).call("ls", 20_000)
    with serving(home, "serve", program=installed) as server:
        server.long, server.marked = long.id, marked.id
        server.wait_for_sync()
        yield server


def visit(page, server, path):
    page.goto(f"{server.origin}{path}{'&' if '?' in path else '?'}token={server.token}")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def chart(page, title):
    """Once it is drawn. Its frame comes earlier, and would swallow a click."""
    return card(page, title).get_by_role("img").filter(has=page.locator("canvas"))


def test_now_goes_from_empty_to_live_without_a_reload(page, fresh):
    page.goto(fresh.url)
    expect(page.get_by_text("ctxwatch demo")).to_be_visible()
    expect(page.locator(".exporter")).to_have_text(
        f"export OTEL_EXPORTER_OTLP_ENDPOINT={fresh.origin}"
        'export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer $(ctxwatch token)"'
    )
    assert fresh.token not in page.url
    folder = transcripts(fresh.home)
    calm, busy = Session(folder, "calm"), Session(folder, "busy")
    calm.call("echo hello", 30_000)
    busy.call("ls", 130_000)
    Session(folder, "busy", parent=busy).call("grep", 15_000)
    runs = page.get_by_role("article")
    expect(runs).to_have_text([re.compile("Warning.*busy.*130k / 200k.*15k"), re.compile("calm")])
    expect(runs.first).to_contain_text("Compacts in 37k")
    expect(runs.first).to_contain_text("compacts at 167k")
    expect(card(page, "Alerts")).to_contain_text(re.compile("Claude Code is filling up.*busy"))
    calm.loop("pytest -x", 31_000)
    expect(runs.first).to_have_text(re.compile("Looping.*calm.*pytest -x"))
    page.reload()
    expect(card(page, "Event log")).to_contain_text("echo hello")

    page.locator(f"article a[href='/runs/{calm.id}']").click()
    expect(card(page, "Tool calls")).to_contain_text("4 calls, 3 failed")
    calm.call("git status", 45_000)
    expect(card(page, "Tool calls")).to_contain_text("git status")
    expect(card(page, "What is in the window")).to_contain_text("45,000 tokens measured")


def test_it_never_stops_trying_to_reconnect(page, filled):
    tries = []
    page.clock.install()
    page.route_web_socket("**/api/v1/live", lambda socket: tries.append(socket))
    visit(page, filled, "/")
    for count in range(12):
        eventually(lambda count=count: page.clock.run_for(2_000) or len(tries) > count)
        tries[count].close()


def test_an_unknown_run_is_named_as_one(page, filled):
    visit(page, filled, "/runs/nothing")
    expect(page.get_by_text("no run 'nothing'").first).to_be_visible()
    expect(card(page, "Tool calls")).to_have_count(0)
    assert all("404" in error for error in page.errors)
    page.goto("about:blank")
    page.errors.clear()


def test_a_link_keeps_its_view_through_the_sign_in(page, filled):
    page.goto(f"{filled.origin}/history?project=docs")
    page.get_by_label("Token").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not this dashboard's token.")
    page.get_by_label("Token").fill(f"{filled.token} ")
    page.errors.clear()  # the refusals
    page.keyboard.press("Enter")
    expect(page.get_by_text("28 runs")).to_be_visible()


def test_back_and_reload_restore_the_scroll_position(page, filled):
    visit(page, filled, "/history?project=docs")
    expect(card(page, "Tokens per day")).to_be_visible()
    link = page.locator("tbody tr").nth(22).get_by_role("link")
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    assert top > 300
    link.click()
    expect(card(page, "Gauge")).to_contain_text("Stopped 147k short of its compaction point")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.get_by_text("28 runs")).to_be_visible()
        eventually(lambda: page.evaluate("scrollY") == top)


def test_the_browser_gets_in_from_a_file(page, filled, tmp_path):
    """As `ctxwatch` opens it. That is another site, from which Strict cookies are not sent."""
    opener = tmp_path / "open.html"
    opener.write_text(f'<meta http-equiv="refresh" content="0;url={filled.url}">', "utf-8")
    page.goto(opener.as_uri(), wait_until="commit")
    expect(page.get_by_text("See 30 earlier runs")).to_be_visible()


def test_picking_a_request_shows_the_window_then(page, filled):
    visit(page, filled, f"/runs/{filled.long}")
    window = card(page, "What was in the window")
    expect(window).to_contain_text("22,200 tokens measured")
    page.get_by_role("slider").press("Home")
    page.keyboard.press("ArrowRight")
    expect(window).to_contain_text("40,000 tokens measured")
    page.reload()
    window.get_by_role("button", name="Tool results").click()
    window.locator("canvas").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("a line of the build log")
    page.keyboard.press("Escape")
    chart(page, "Window over time").click()
    expect(window).to_contain_text(re.compile(r"At request 1[4-7]\d"))


def test_the_run_page_names_waste_loops_and_losses(page, filled):
    visit(page, filled, f"/runs/{filled.long}")
    expect(card(page, "Advice")).to_contain_text("cat build.log")
    expect(card(page, "Calls per tool")).to_contain_text("3 times, same error")
    card(page, "What each compaction lost").get_by_text("Keep the migrations").click()
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text("as they are.")


def test_the_waterfall_draws_few_rows_and_works_by_keyboard(page, filled):
    visit(page, filled, f"/runs/{filled.long}")
    calls = page.get_by_role("listbox", name="Tool calls")
    calls.press("End")
    expect(calls.get_by_role("option", selected=True)).to_contain_text("pytest -xfailedloop")
    assert calls.get_by_role("option").count() < 50
    calls.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("AssertionError")
    page.keyboard.press("Escape")
    page.get_by_label("Which calls").select_option("Failed")
    expect(calls.get_by_role("option")).to_have_count(3)


def test_transcript_text_stays_text_in_pages_and_tooltips(page, filled):
    for path in (
        "/",
        "/history",
        f"/compare?a={filled.marked}&b={filled.long}",
        "/search?q=onerror",
    ):
        visit(page, filled, path)
        expect(page.locator(".card").get_by_text(MARKUP).first).to_be_visible()
        assert page.locator("img[src=x]").count() == 0
    visit(page, filled, f"/runs/{filled.marked}")
    treemap = chart(page, "What was in the window")
    treemap.hover(position={"x": 40, "y": 100})
    expect(page.locator(".tip strong")).to_contain_text(MARKUP)
    treemap.click(position={"x": 40, "y": 100})
    expect(page.get_by_role("dialog").locator("pre").last).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0


def test_a_hit_names_its_project_and_marks_other_forms_of_a_word(page, filled):
    visit(page, filled, "/search?q=builds")
    expect(card(page, "Results").get_by_role("link").first).to_contain_text("shop-api")
    expect(page.locator("mark").first).to_have_text("build")


def test_a_dismissed_notice_stays_away(page, fresh):
    transcripts(fresh.home).mkdir(parents=True)
    (transcripts(fresh.home) / "odd.jsonl").write_text("no JSON\n" * 3, "utf-8")
    page.goto(fresh.url)
    notice = page.get_by_text("1 file could not be read; ctxwatch sync says why.")
    expect(notice).to_be_visible()
    page.get_by_role("button", name="Dismiss").click()
    page.reload()
    expect(page.get_by_text("ctxwatch demo")).to_be_visible()
    expect(notice).to_have_count(0)


def test_the_theme_follows_the_system_until_it_is_switched(page, filled):
    page.emulate_media(color_scheme="dark")
    visit(page, filled, "/settings")
    page.get_by_label("Switch to the light theme").click()
    page.reload()
    expect(page.get_by_label("Switch to the dark theme")).to_be_visible()
