"""Reading a run: its conversation, the reader, and the ways from a hit or a figure to its place."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.served import serving, transcripts
from tests.server.session import Session
from tests.web.test_pages import MARKUP, card, visit

LOG = "a line of the log\n" * 4_000 + "\x1b[31mquokka\x1b[0m escaped\n" + "more\n" * 200


@pytest.fixture(scope="module")
def talked(tmp_path_factory, installed):
    home = tmp_path_factory.mktemp("talked")
    session, tokens = Session(transcripts(home), "shop", ago_s=7_200), 20_000
    for turn in range(2, 32):
        for step in range(8):
            is_large = (turn, step) == (12, 3)
            session.call(f"make {turn}-{step}", tokens, LOG if is_large else f"built {turn}-{step}")
            tokens += 25_000 if is_large else 100
        if turn == 20:
            session.compact()
            tokens = 21_000
        session.prompt(f"Prompt {turn} {MARKUP}." + "\nAnother line." * (turn % 7))
    with serving(home, "serve", program=installed) as server:
        server.run = f"/runs/{session.id}"
        server.wait_for_sync()
        yield server


def rows(page):
    return page.get_by_role("listbox", name="Messages and calls")


def row(page, text):
    return rows(page).get_by_role("option").filter(has_text=text)


def expect_marked(page, text):
    expect(page.locator(".marked")).to_contain_text(text)
    expect(page.locator(".marked")).to_be_in_viewport(ratio=0.9)


def test_it_is_read_by_keyboard_and_keeps_its_place(page, talked):
    visit(page, talked, talked.run)
    page.get_by_role("link", name="Conversation", exact=True).press("Enter")
    expect(row(page, "Turn 1").first).to_contain_text(
        re.compile(r"8 requests.*window 21k\$0\.\d\d")
    )
    expect(row(page, "make 2-0")).to_contain_text("compacted")
    rows(page).press("End")
    expect(row(page, f"Prompt 31 {MARKUP}")).to_be_in_viewport()
    assert rows(page).get_by_role("option").count() < 80
    assert page.locator("img[src=x]").count() == 0
    for key in ("ArrowUp", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(["make 31-7", "built 31-7"])
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(rows(page)).to_be_focused()
    expect(row(page, "make 31-7")).not_to_contain_text("compacted")

    page.get_by_role("listbox", name="Turns").get_by_text("Prompt 25").click()
    expect(page).to_have_url(re.compile("top=turn-25"))
    page.reload()
    expect(row(page, "Prompt 25")).to_be_in_viewport()
    expect(row(page, "make 25-7")).not_to_be_in_viewport()


def test_a_filter_looks_at_all_the_text_and_is_an_address(page, talked):
    visit(page, talked, f"{talked.run}?view=conversation")
    page.get_by_label("Find in the conversation").fill("QUOKKA escaped")
    found = [re.compile("Turn 11"), re.compile("make 12-3.*jump")]
    expect(rows(page).get_by_role("option")).to_have_text(found)
    page.reload()
    expect(rows(page).get_by_role("option")).to_have_text(found)
    visit(page, talked, f"{talked.run}?find=quokka")
    expect(card(page, "Tool calls").get_by_role("option", name="make")).to_have_count(1)


def test_a_hit_opens_at_its_match_and_leads_to_its_place(page, talked):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, talked, "/search?q=quokka")
    expect(card(page, "Results")).to_contain_text("Result of Bash: make 12-3")
    card(page, "Results").get_by_role("button", name="quokka").click()
    page.reload()
    reader = page.get_by_role("dialog")
    expect(reader.locator("mark")).to_be_in_viewport()
    expect(reader.locator("pre.command")).to_have_text("make 12-3")
    reader.get_by_title("Copy: Result").click()
    expect(reader.get_by_title("Copy: Result")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == LOG.replace("\x1b[31m", "").replace("\x1b[0m", "")
    reader.get_by_role("link", name="Show in the conversation").click()
    expect_marked(page, "make 12-3")
    page.go_back()
    page.keyboard.press("Escape")
    card(page, "Results").get_by_role("link").click()
    expect_marked(page, "make 12-3")


def test_advice_a_jump_a_loss_and_a_request_lead_to_their_place(page, talked):
    visit(page, talked, f"{talked.run}?request=3")
    show = page.get_by_role("dialog").get_by_role("link", name="Show in the conversation")
    losses = card(page, "What each compaction lost")
    for steps, text in (
        ([page.get_by_role("link", name="Read from here")], "make 2-1"),
        ([card(page, "Gauge").get_by_role("link")], "make 12-3"),
        ([card(page, "Advice").get_by_role("button"), show], "make 12-3"),
        ([losses.get_by_role("button", name="Prompt 18"), show], "Prompt 18"),
        ([losses.get_by_role("link")], "Compaction 1"),
    ):
        for step in steps:
            step.click()
        expect_marked(page, text)
        page.evaluate("steps => history.go(-steps)", len(steps))


def test_the_start_up_tile_explains_itself_in_a_reader_that_keeps_to_itself(page, talked):
    visit(page, talked, talked.run)
    card(page, "What was in the window").locator("canvas").first.click(position={"x": 50, "y": 50})
    reader = page.get_by_role("dialog")
    expect(reader).to_contain_text("Run /context")
    expect(reader.get_by_role("region")).to_be_focused()
    behind = page.evaluate("scrollY")
    page.keyboard.press("PageDown")
    page.mouse.move(100, 400)
    page.mouse.wheel(0, 500)
    page.mouse.move(900, 120)
    page.mouse.down()
    page.mouse.move(100, 200, steps=5)
    page.mouse.up()
    expect(reader).to_be_visible()
    assert page.evaluate("scrollY") == behind
    page.mouse.click(100, 200)
    expect(reader).to_have_count(0)


def test_search_pages_its_hits_and_back_restores_its_box(page, talked):
    visit(page, talked, "/search?q=built&page=99")
    results = card(page, "Results")
    expect(results).to_contain_text(re.compile("239 items.*Page 10 of 10"))
    expect(results.get_by_role("listitem")).to_have_count(14)
    page.get_by_role("button", name="Previous").press("Enter")
    expect(results.get_by_role("listitem")).to_have_count(25)
    expect(results.get_by_role("list")).to_be_focused()
    page.get_by_label("Search for").fill("--no-quokka")
    page.keyboard.press("Enter")
    expect(results).to_contain_text("Nothing holds the exact words")
    page.go_back()
    expect(page.get_by_label("Search for")).to_have_value("built")
    expect(results).to_contain_text("Page 9 of 10")


def test_a_live_conversation_is_followed_from_its_end(page, fresh):
    visit(page, fresh, "/search?q=anything")
    expect(page.get_by_text("There is nothing to search yet.")).to_be_visible()
    session = Session(transcripts(fresh.home), "shop")
    for number in range(40):
        session.call(f"make {number}.", 20_000 + number)
    visit(page, fresh, "/")
    expect(page.get_by_role("article")).to_be_visible()
    visit(page, fresh, f"/runs/{session.id}?view=conversation")
    rows(page).press("End")
    expect(row(page, "make 39.")).to_be_in_viewport()
    for number in range(5):
        session.call(f"echo {number}.", 21_000)
    expect(row(page, "echo 4.")).to_be_in_viewport()
