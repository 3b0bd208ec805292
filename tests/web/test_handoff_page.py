"""The Run page's pins, note and losses."""

import re

import pytest
from playwright.sync_api import expect

from tests.cli.test_losses_view import LOSSES
from tests.hooks.calls import hook
from tests.server.served import SECRET, serving, transcripts
from tests.server.session import Session
from tests.support.command import report
from tests.support.transcripts import Claude, Codex
from tests.team.members import member
from tests.web.test_pages import MARKUP, card, visit


@pytest.fixture
def session(fresh):
    session = Session(transcripts(fresh.home), "shop")
    for number in range(7):
        session.call(f"make step{number}", 20_000 + number)
    session.compact()
    session.call("ls", 9_000)
    return session


def open_run(page, server, session):
    page.goto(server.url)
    page.get_by_role("article").get_by_role("link").click()
    expect(page).to_have_url(re.compile(session.id))


def pin(page, text, scope="This run"):
    page.get_by_label("New pin").fill(text)
    page.get_by_label("Pin it for").select_option(label=scope)
    page.get_by_role("button", name="Pin", exact=True).click()


def test_pins_are_set_shown_as_text_and_removed(page, fresh, session):
    open_run(page, fresh, session)
    pins = card(page, "Your pins").get_by_role("listitem")
    pin(page, f"{MARKUP} {SECRET}")
    expect(pins).to_have_text([f"This run{MARKUP} [REDACTED]Remove"])
    expect(page.get_by_label("New pin")).to_have_value("")
    pin(page, "Never push.", "Every run of shop")
    expect(pins).to_contain_text(["ProjectNever push.", MARKUP])
    expect(card(page, "Handoff note")).to_contain_text("Never push.")
    expect(card(page, "Your pins")).to_contain_text("no Claude Code hook has run lately")

    pin(page, "x" * 1_500)
    expect(page.get_by_role("alert")).to_contain_text("limited to 1,500")
    expect(page.get_by_label("New pin")).to_have_value("x" * 1_500)
    page.errors.clear()  # the refusal
    pins.last.get_by_role("button", name="Remove").click()
    expect(pins).to_have_count(1)
    listed = fresh.command("pin", "--list", "--run", session.id)
    assert [each["text"] for each in listed] == ["Never push."]


def test_the_note_is_the_commands_and_is_renewed_on_request(page, fresh, session):
    open_run(page, fresh, session)
    note = card(page, "Handoff note")
    expect(note.locator("pre")).to_have_text(fresh.command("handoff", session.id)["text"])
    session.prompt(f"Always keep {MARKUP} in the header.")
    note.get_by_role("button", name="Update").click()
    expect(note.locator("pre")).to_contain_text(MARKUP)


def test_commands_are_folded_into_a_line_that_opens(page, fresh, session):
    open_run(page, fresh, session)
    losses = card(page, "What each compaction lost")
    expect(losses.get_by_role("group", name="Your words")).to_contain_text("Keep the migrations")
    expect(losses).not_to_contain_text("make step")
    losses.get_by_text("7 commands", exact=True).click()
    losses.get_by_role("button", name="Show all 7").click()
    losses.get_by_text("make step0").click()
    expect(page.get_by_role("dialog").locator("pre.command")).to_contain_text("make step0")


@pytest.mark.parametrize(
    ("encrypted", "verdict"),
    [(False, "Its summary no longer mentions these."), (True, "These left the window.")],
)
def test_each_loss_says_whether_the_note_gave_it_back(page, fresh, session, encrypted, verdict):
    def with_known_losses(route):
        detail = route.fetch().json()
        for each in detail["compactions"]:
            handle = each["summary_handle"]
            lost = [{**loss, "handle": handle} for loss in LOSSES]
            each.update(lost=lost, handoff_handle=handle, encrypted=encrypted, note=None)
        route.fulfill(json=detail)

    page.route(f"**/api/v1/runs/{session.id}", with_known_losses)
    open_run(page, fresh, session)
    losses = card(page, "What each compaction lost")
    expect(losses).to_contain_text(f"{verdict} The note gave back 5 instructions, 1 command.")
    titles = losses.get_by_role("heading", level=3)
    expect(titles).to_have_text(["Your words · 6", "Decisions · 1", "Findings · 1"])
    expect(losses.get_by_role("group", name="Your words").get_by_role("button")).to_have_text(
        ["Rule 0lost", *(f"Rule {number}given back" for number in (2, 3, 4, 5)), "Show all 6"]
    )
    losses.get_by_role("button", name="Read the note").click()
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text("The work so far")
    page.unroute_all(behavior="ignoreErrors")


def test_the_note_that_codex_got_opens_from_its_compaction(page, fresh):
    log = Codex().message("user", "Use tabs everywhere.").tokens(90_000, 90_000)
    log.record("compacted", message="", replacement_history=[{"type": "compaction"}])
    note = hook(log, "SessionStart", "codex").to_agent
    log.message("developer", note)
    page.goto(fresh.url)
    page.get_by_role("article").get_by_role("link").click()
    losses = card(page, "What each compaction lost")
    expect(losses.get_by_role("group")).to_contain_text(["Use tabs everywhere.given back"])
    losses.get_by_role("button", name="Read the note").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(note)
    expect(page.get_by_role("dialog")).to_have_accessible_name("Handoff note")


def test_another_machines_run_takes_no_pin(page, installed, postgres, home):
    url = postgres.new_database()
    with member("ann", "laptop", url):
        Claude("s1").prompt("Plan okapi.").reply(20_000)
        report("sync")
    with serving(home, "serve", program=installed, CTXWATCH_DATABASE_URL=url) as server:
        visit(page, server, "/runs/s1")
        expect(card(page, "Your pins")).to_contain_text("recorded by ann@laptop")
        expect(page.get_by_label("New pin")).to_have_count(0)
        expect(card(page, "Handoff note")).to_contain_text("Plan okapi.")
        expect(card(page, "Handoff note")).to_contain_text("No hook on this machine")
        page.goto("about:blank")
    postgres.drop(url)
