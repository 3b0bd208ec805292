"""What the pages say while the server is away, and once it is back."""

import signal
import sys

import pytest
from playwright.sync_api import expect

from tests.server.served import serving, transcripts
from tests.server.session import Session
from tests.support.services import free_port
from tests.web.test_pages import card, visit


def test_what_failed_to_load_comes_once_the_server_is_back(page, home, installed):
    session, port = Session(transcripts(home), "shop"), str(free_port())
    session.call("ls", 30_000)
    connection = page.get_by_role("banner").get_by_role("status")
    with serving(home, "serve", "--port", port, program=installed) as server:
        page.goto(server.url)
        expect(page.get_by_role("article")).to_contain_text("30k")
    expect(connection).to_have_text("Disconnected")
    expect(page.get_by_text("1 live run when ctxwatch last answered")).to_be_visible()
    page.get_by_role("article").get_by_role("link").click()
    expect(page.get_by_text("ctxwatch does not answer.", exact=True)).to_be_visible()
    session.call("echo meanwhile", 50_000)
    with serving(home, "serve", "--port", port, program=installed):
        expect(card(page, "Gauge")).to_contain_text("50k")
        expect(connection).to_have_text("Connected")
        page.go_back()
        expect(card(page, "Event log")).to_contain_text("echo meanwhile")
        page.goto("about:blank")
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


@pytest.mark.skipif(sys.platform == "win32", reason="it suspends a process")
def test_a_silent_server_is_marked_within_seconds(page, fresh):
    session = Session(transcripts(fresh.home), "shop")
    session.call("ls", 52_000)
    fresh.wait_for_sync()
    page.clock.install()
    visit(page, fresh, "/history")
    page.locator(f"a[href='/runs/{session.id}']").click()
    expect(card(page, "Gauge")).to_contain_text("Compacts in")
    live = page.get_by_text("Live", exact=True)
    expect(live).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 30)
    fresh.process.send_signal(signal.SIGSTOP)
    try:
        page.wait_for_timeout(200)  # for an answer that is on its way
        page.clock.run_for(5_000)  # the page's clock then stands still
        expect(page.get_by_text("these figures are old")).to_be_visible()
        expect(live).to_have_count(0)
        session.call("ls", 137_000)
    finally:
        fresh.process.send_signal(signal.SIGCONT)
    page.clock.resume()
    expect(card(page, "Gauge")).to_contain_text("137k")
    expect(live).to_be_visible()
