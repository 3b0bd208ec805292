"""Every page, filled with long names: it fits, passes axe, and works by keyboard alone."""

import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.agents.programs import require_module
from tests.server.served import run_ctxwatch, serving, transcripts
from tests.support.transcripts import Claude, prose

WIDTHS = (390, 800, 1400)
MOST_TAB_STOPS = 300
INSPECT = Path(__file__).with_name("inspect.js")
NAVIGATE = "path => (history.pushState(null, '', path), dispatchEvent(new Event('popstate')))"
SERVER = "mcp__company_issue_tracker__"
TOOLS = [f"{SERVER}list_pull_request_review_{what}" for what in ("comments", "threads", "votes")]

# Each address, with what shows once all of it has loaded.
PAGES = {
    "/": [".subagents li", ".alerts li", ".log li"],
    "/history?tick=before&tick=after": ["tbody tr", "canvas", ".tray a"],
    "/review": [".evidence a"],
    "/compare": [".empty"],
    "/compare?a=before,live&b=after": ["canvas", ".chips li"],
    "/tools": [".paste", "tbody tr"],
    "/nope": [".empty a"],
    "/settings": [".secrets li"],
    "/search?q=importer": [".hits li"],
    "/runs/before": [".contents canvas", ".losses"],
    "/runs/live?view=conversation&at=request-3": [".marked"],
}


def work(log, requests):
    log.prompt("Move the invoice importer to the new schema, and keep the migrations as they are.")
    tools = [{"name": tool, "description": prose(6_000)} for tool in TOOLS]
    log.write({"type": "api-request-shape", "shape": {"tools": tools}})
    log.call(30_000, TOOLS[0], {"repository": "shop"}, prose(2_000))
    for number in range(requests):
        path = "/code/a-project-with-a-long-name/src/billing/importers/invoices.py"
        log.call(32_000 + 12_000 * number, "Read", {"file_path": path}, prose(30_000))
    return log


@pytest.fixture(scope="module")
def busy(tmp_path_factory, installed):
    home = tmp_path_factory.mktemp("busy")

    def log(name, ago_s):
        place = {"cwd": "/code/a-project-with-a-long-name", "gitBranch": "feature/new-schema"}
        path = transcripts(home) / f"{name}.jsonl"
        return Claude(name, path=path, start=time.time() - ago_s, **place)

    work(log("before", 90_000), 11).compact(152_000).reply(31_000)
    work(log("after", 9_000), 3)
    live = work(log("live", 100), 9)
    live.subagent("a1b2c3d4").prompt("Find every caller of the importer.").reply(15_000)
    for number in range(3):
        live.bash(140_000 + number, "pytest tests/billing -x", "Exit code 1", failed=True)
    run_ctxwatch(home, "sync")  # before there is a destination, so that nothing is sent
    run_ctxwatch(home, "config", "set", "webhook_secret", "made-up")
    with serving(home, "serve", program=installed) as server:
        server.wait_for_sync()
        yield server


def equip(page):
    for script in (INSPECT, require_module("axe-core") / "axe.min.js"):
        page.evaluate(script.read_text("utf-8"))


def use_theme(page, theme):
    page.emulate_media(color_scheme=theme, reduced_motion="reduce")
    expect(page.locator("html")).to_have_attribute("data-theme", theme)


def inspect(page):
    """All of axe runs on a wide window in one theme, and what can differ on a narrow one."""
    faults = []
    use_theme(page, "light")
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 700})
        # Charts follow their frame's size two frames later.
        page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        faults += [f"at {width} px, {fault}" for fault in page.evaluate("layoutFaults()")]
    faults += page.evaluate("axeFaults({})")
    page.set_viewport_size({"width": WIDTHS[0], "height": 700})
    use_theme(page, "dark")
    narrow = ["color-contrast", "scrollable-region-focusable", "target-size"]
    faults += page.evaluate("rules => axeFaults({runOnly: rules})", narrow)
    page.set_viewport_size({"width": WIDTHS[1], "height": 500})
    for _ in range(MOST_TAB_STOPS):
        page.keyboard.press("Tab")
        if page.evaluate("noteFocus()"):
            break
    return faults + page.evaluate("keyboardFaults()")


def test_every_page_fits_passes_axe_and_works_by_keyboard(page, busy):
    """In one visit, since loading the scripts takes longer than inspecting a page."""
    page.goto(busy.origin)
    page.get_by_label("Token").wait_for()
    equip(page)
    faults = [f"the sign-in: {fault}" for fault in inspect(page)]
    page.get_by_label("Token").fill(busy.token)
    page.keyboard.press("Enter")
    page.errors.clear()  # the refusals
    handle = busy.get("/api/v1/runs/live")["tool_calls"][1]["result_handle"]
    for path, last in {**PAGES, f"/runs/live?item={handle}": ["dialog pre"]}.items():
        page.evaluate(NAVIGATE, path)
        for selector in last:
            page.wait_for_selector(selector)
        expect(page.locator("[aria-busy=true]").or_(page.get_by_text("Loading…"))).to_have_count(0)
        faults += [f"{path}: {fault}" for fault in inspect(page)]
    page.evaluate(NAVIGATE, "/compare")
    page.get_by_role("combobox").first.click()
    page.get_by_role("option").first.wait_for()
    faults += [f"an open picker: {fault}" for fault in page.evaluate("axeFaults({})")]
    assert not faults, "\n".join(faults)


def test_so_does_the_page_before_the_first_run(page, fresh):
    page.goto(fresh.url)
    page.wait_for_selector(".folders")
    equip(page)
    assert inspect(page) == []


def test_the_inspection_finds_planted_faults(page):
    page.set_content(
        """<p style="width: 500px">wide</p><b style="cursor: pointer">press</b><input>
        <p style="width: 20px; overflow: hidden; white-space: nowrap">a long name</p>
        <button style="outline: none">plain</button><a href="#a">covered</a>
        <div style="position: fixed; inset: 0"></div>
        <script>const dark = matchMedia("(prefers-color-scheme: dark)");
        (dark.onchange = () => document.documentElement.dataset.theme = dark.matches
            ? "dark" : "light")()</script>"""
    )
    equip(page)
    found = "\n".join(inspect(page))
    for fault in (
        *("390 px, the page scrolls", "390 px, lies outside", "is cut short", "label: <input"),
        *("is never reached: <b", "shows no focus: <button", "out of sight: <a"),
    ):
        assert fault in found
