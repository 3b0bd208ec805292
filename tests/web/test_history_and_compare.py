"""Finding runs in History, and comparing them."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.served import serving, transcripts
from tests.support.transcripts import LONG_AGO, Claude
from tests.web.test_pages import card, visit

COUNT = 30


@pytest.fixture(scope="module")
def tasks(tmp_path_factory, installed):
    """Task N began N hours after the first. Its one request has the size that `size` says."""
    home = tmp_path_factory.mktemp("tasks")
    for number in range(COUNT):
        name, start = f"task-{number:02}", LONG_AGO + 3_600 * number
        folder = "/code/shop" if number % 2 else "/code/docs"
        log = Claude(name, path=transcripts(home) / f"{name}.jsonl", start=start, cwd=folder)
        log.prompt(f"Mend the {'kiwi' if number < 4 else 'plain'} importer {number:02}")
        log.bash(size(number), "ls")
    with serving(home, "serve", program=installed) as server:
        server.wait_for_sync()
        yield server


def size(number):
    return 20_000 + 1_000 * (number * 7 % COUNT)


def titles(numbers):
    return [re.compile(f"importer {number:02}") for number in numbers]


def test_history_sorts_and_filters_and_its_view_is_its_address(page, tasks):
    visit(page, tasks, "/history?page=99")
    rows = page.locator("tbody tr")
    expect(page.get_by_text("Page 2 of 2")).to_be_visible()
    expect(rows).to_have_text(titles([4, 3, 2, 1, 0]))
    page.get_by_role("button", name="Previous").press("Enter")
    expect(rows).to_have_count(25)
    expect(page.get_by_role("button", name="Previous")).to_be_focused()

    by_size = sorted(range(COUNT), key=size)
    page.get_by_role("button", name="Cost").click()
    expect(rows).to_have_text(titles(by_size[::-1][:25]))
    page.get_by_role("button", name="Cost").click()
    page.get_by_label("Filter by words").fill("KIWI mend")
    expect(rows).to_have_text(titles(n for n in by_size if n < 4))
    page.get_by_label("Project").select_option(label="shop")
    page.reload()
    expect(rows).to_have_text(titles([1, 3]))
    expect(page.get_by_label("Filter by words")).to_have_value("KIWI mend")
    expect(card(page, "Tokens per day")).to_contain_text(f"Input {(size(1) + size(3)) // 2000}k")
    page.get_by_label("Until").fill("2020-01-01")
    expect(page.get_by_text("No run fits.")).to_be_visible()

    visit(page, tasks, "/history?since=garbage")
    expect(page.get_by_role("alert")).to_contain_text("since: must be a date, such as")
    page.get_by_role("link", name="Clear").press("Enter")
    expect(rows).to_have_count(25)
    expect(page.locator(".heading")).to_be_focused()
    page.errors[:] = [error for error in page.errors if "400" not in error]


def test_ticks_stay_in_sight_and_the_older_run_is_a(page, tasks):
    visit(page, tasks, "/history")
    page.get_by_role("checkbox", name="task-29").check()
    page.get_by_role("button", name="Next").click()
    page.get_by_role("checkbox", name="task-00").check()
    tray = card(page, "Ticked runs")
    expect(tray.get_by_role("listitem")).to_have_text(titles([29, 0]))
    tray.get_by_role("link", name="Compare").click()
    expect(card(page, "Figures of run A")).to_contain_text("importer 00")
    expect(page.get_by_text(f"Run A used {size(29) - size(0):,} fewer")).to_be_visible()
    page.get_by_label("Swap A and B").click()
    expect(page.get_by_text("Run B used")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("checkbox", name="task-00")).to_be_checked()


def test_pickers_find_any_run_by_keyboard_and_take_sets(page, tasks):
    def add(side, words):
        page.get_by_role("combobox", name=f"Add a run to {side}").fill(words)
        expect(page.get_by_role("option")).to_have_count(1)
        page.keyboard.press("Enter")

    visit(page, tasks, "/compare")
    add("A", "kiwi 03")
    expect(page.get_by_role("list", name="Runs of A")).to_contain_text("importer 03")
    add("B", "kiwi 01")
    expect(card(page, "Figures of run A")).to_contain_text("importer 01")
    add("A", "kiwi 00")
    tokens = card(page, "Median and range").get_by_role("row").filter(has_text="Peak")
    expect(tokens).to_contain_text("24k20k–27k41k+18kMay be chance")
    sides = ("task-01,task-00", "task-03")
    assert tasks.get("/api/v1/diff?a={}&b={}".format(*sides)) == tasks.command("diff", *sides)
    page.get_by_role("button", name=re.compile("Remove .* task-01")).press("Enter")
    expect(page.get_by_role("combobox", name="Add a run to A")).to_be_focused()
    expect(card(page, "Median and range")).to_have_count(0)


def test_history_marks_a_loop_and_search_offers_its_projects(page, fresh):
    for name, folder in (("z", "/code/zoo"), ("n", None), ("a", "/work/ark")):
        log = Claude(name, cwd=folder).prompt(f"Feed the animals, {name}")
    for _ in range(4):
        log.bash(20_000, "make feed", "no hay", failed=True)
    visit(page, fresh, "/history")
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page.locator("tbody tr").filter(has_text="Looping")).to_contain_text(["animals, a"])
    page.get_by_role("link", name="Search").click()
    projects = page.get_by_label("Project").locator("option")
    expect(projects).to_have_text(["All projects", "ark", "zoo", "(no project)"])
