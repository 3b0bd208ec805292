"""The real bar in a real window, fed by a real server."""

import signal
import sys
import tomllib

from tests.bar.desktop import (
    DOT,
    GEAR,
    HEIGHT,
    MIDDLE,
    TRACK_START,
    WIDTH,
    bar_on,
    colour_name,
    row_point,
)
from tests.mcp_server.support import on_stdio
from tests.server.served import serving, transcripts
from tests.server.session import Session
from tests.support.command import eventually, report

EVERY_ONE = str(0xFFFFFFFF)  # of the workspaces
# A server whose overview has another shape while the file `newer` exists.
UNSTEADY_SERVER = """
from pathlib import Path
from ctxwatch.__main__ import main
from ctxwatch.reports.live import audiences

def overview(*arguments, real=audiences.overview):
    return {"other": "shape"} if (Path.home() / "newer").exists() else real(*arguments)

audiences.overview = overview
main()
"""


def test_it_shows_every_state_of_a_run_and_never_an_old_figure(desktop, server, home):
    with bar_on(desktop, home) as bar:
        bar.shows("No live run")
        bar.turns(DOT, "green")
        bar.keep_picture("no-run")
        with on_stdio("--tools", "canary") as agent:
            agent.text("check_context", conversation_text=" word" * 20_000)
        bar.shows("estimate ~10%, full in 180k")

        # Claude Code compacts a window of 200k at 167k.
        shop = Session(transcripts(home), "shop-api")
        for tokens, words, colour in (
            (60_000, "30%, compacts in 107k", "green"),
            (130_000, "65%, compacts in 37k", "yellow"),
            (156_000, "78%, compacts in 11k", "red"),
        ):
            shop.call(f"make step-{tokens}", tokens)
            bar.shows(f"shop-api {words}$")
            bar.turns(TRACK_START, colour)
            bar.keep_picture(colour)
        bar.pulses("red")
        shop.compact()
        bar.shows(r"shop-api ~\d+%.*, compacted")
        bar.turns(TRACK_START, "green")
        bar.keep_picture("compacted")
        Session(transcripts(home), "billing").loop("pytest -x", 80_000)
        bar.shows("billing 40%.*, looping; shop-api compacted")
        eventually(lambda: bar.box[3] > 64)
        bar.turns((240, 10), "red")
        bar.turns((150, 0), "red")
        bar.turns((280, 66), "blue")
        bar.keep_picture("looping")

        server.process.send_signal(signal.SIGSTOP)  # it hangs, with its socket open
        bar.shows("^ctxwatch: Not connected[^%]*$")
        bar.turns(DOT, "red")
        bar.pulses("grey")
        bar.keep_picture("disconnected")


def test_a_server_that_answers_but_has_no_sound_figure_shows_none(desktop, home):
    shop = Session(transcripts(home), "shop-api")
    shop.call("ls", 60_000)
    program = [sys.executable, "-c", UNSTEADY_SERVER]
    with serving(home, "serve", program=program), bar_on(desktop, home) as bar:
        bar.shows("shop-api 30%")
        (home / "newer").touch()
        shop.call("make newer", 80_000)
        bar.shows("^[^%]*another version[^%]*$")
        bar.keep_picture("newer")
        (home / "newer").unlink()
        shop.call("make again", 80_000)
        bar.shows("shop-api 40%")


def test_the_tooltip_has_the_tokens_and_a_full_track_ends_at_its_edge(desktop, home):
    from PySide6.QtCore import QRectF

    from ctxwatch.bar.drawing import part_of
    from ctxwatch.bar.scene import Row

    Session(transcripts(home), "shop").call("ls", 60_000)
    (entry,) = report("status")
    row = Row("id", "shop", "Claude Code", entry["gauge"], False, False)
    assert row.details[1].startswith("60k / 200k tokens")
    widths = [part_of(QRectF(0, 0, 100, 5), n, row.gauge).width() for n in (60_000, 300_000)]
    assert widths == [30, 100]


def test_a_long_list_scrolls_and_tells_runs_of_one_project_apart(desktop, server, home):
    runs = [Session(transcripts(home), "shop-api") for _ in range(16)]
    for index, run in enumerate(runs):
        run.call("ls", 100_000 - 2_000 * index)
    eventually(lambda: [e["gauge"]["used"] for e in server.get("/api/v1/status")][15:] == [70_000])
    with bar_on(desktop, home) as bar:
        bar.shows(f"shop-api {runs[0].id[:8]} 50%")
        bar.click(MIDDLE)
        eventually(lambda: bar.box[3] > 64)
        _, top, _, height = bar.box
        assert top + height <= HEIGHT
        bar.click(MIDDLE, button=5, times=5)  # the wheel, down to the end
        bar.click(row_point((height - 64) // 44 - 1, x=301))
        bar.shows(f"shop-api {runs[-1].id[:8]} 35%")


def test_a_click_unfolds_a_pin_holds_and_a_double_click_opens(desktop, server, home):
    browser = home / "browser"
    script = '#!/bin/sh\nPATH=/usr/bin:/bin\necho "$1" $(env) > ~/opening; mv ~/opening ~/opened'
    browser.write_text(script, encoding="utf-8")
    browser.chmod(0o700)
    urgent, calm = Session(transcripts(home), "shop-api"), Session(transcripts(home), "<b>docs")
    urgent.call("ls", 130_000)
    calm.call("ls", 40_000)
    with bar_on(desktop, home, BROWSER=str(browser)) as bar:
        eventually(lambda: len(server.get("/api/v1/status")) == 2)
        bar.shows("shop-api 65%")
        bar.click(MIDDLE)
        eventually(lambda: bar.box[3] == 64 + 2 * 44)
        bar.click(row_point(1, x=301))
        bar.shows("<b>docs 20%")
        bar.turns(TRACK_START, "green")
        bar.keep_picture("unfolded")

        bar.click(row_point(0), times=2)
        eventually((home / "opened").exists)
        handed_over = (home / "opened").read_text(encoding="utf-8")
        assert server.token not in handed_over
        assert "QT_XCB" not in handed_over
        page = (home / "ctxwatch/open-dashboard.html").read_text(encoding="utf-8")
        assert f'href="{server.origin}/runs/{urgent.id}?token={server.token}"' in page
        assert bar.box[3] == 64 + 2 * 44

        urgent.loop("pytest -x", 131_000)
        bar.shows("<b>docs 20%.*; shop-api looping")
        bar.click(row_point(1, x=301))
        bar.shows("^ctxwatch: shop-api")


def test_it_stays_on_top_takes_no_focus_and_keeps_its_place(desktop, home):
    with bar_on(desktop, home) as bar:
        assert bar.box == (20, 20, 320, 64)
        assert desktop.run("xprop", "-id", bar.window, "_NET_FRAME_EXTENTS").endswith("0, 0, 0, 0")
        # Taskbars leave out this type of window.
        assert "_TYPE_UTILITY" in desktop.run("xprop", "-id", bar.window, "_NET_WM_WINDOW_TYPE")
        with desktop.start("xev", "-geometry", "900x600+0+0", "-name", "later"):
            (later,) = eventually(lambda: desktop.windows("^later$"))
            eventually(lambda: desktop.run("xdotool", "getwindowfocus") == later)
            desktop.run("xdotool", "windowraise", later)
            eventually(lambda: desktop.pixels(400, 50)[:3] == b"\xff\xff\xff")
            assert colour_name(*bar.pixel((150, 5))) == "dark"
            bar.drag_to(900, 600)
            eventually((home / "ctxwatch/bar.json").exists)
            eventually(lambda: bar.box[:2] == (900, 600))
            assert desktop.run("xdotool", "getwindowfocus") == later
            try:
                desktop.run("xdotool", "set_desktop", 1)
                eventually(lambda: not desktop.windows("^later$"))
                assert bar.window in desktop.windows("^ctxwatch: ")
            finally:
                desktop.run("xdotool", "set_desktop", 0)

    with bar_on(desktop, home) as bar:
        assert bar.box[:2] == (900, 600)
        try:
            desktop.run("xrandr", "--setmonitor", "left", f"640/170x{HEIGHT}/190+0+0", "screen")
            eventually(lambda: bar.box[:2] == (640 - 320, 600))
        finally:
            desktop.run("xrandr", "--delmonitor", "left")
        eventually(lambda: bar.box[:2] == (900, 600))

    with bar_on(desktop, home, QT_SCALE_FACTOR="2") as bar:
        assert bar.box == (WIDTH - 640, HEIGHT - 128, 640, 128)
        bar.turns((32, 32), "red")
        bar.keep_picture("high-dpi")
        # Enlarged from a smaller picture, its text would be made of squares of four pixels.
        left, top, *_ = bar.box
        lines = [desktop.pixels(left + 52, top + y, 160) for y in range(20, 44)]
        assert lines[0::2] != lines[1::2]


def test_thresholds_are_checked_apply_at_once_and_outlive_a_restart(desktop, server, home):
    def settings_of(bar):
        bar.click(GEAR)
        (dialog,) = eventually(lambda: desktop.windows("^ctxwatch settings$"))
        eventually(lambda: desktop.run("xdotool", "getwindowfocus") == dialog)
        return dialog

    def enter(warning, danger):
        desktop.run("xdotool", "key", "alt+w", "ctrl+a", *warning, "alt+d", "ctrl+a", *danger)
        desktop.run("xdotool", "key", "Return")

    def saved():
        eventually(lambda: not desktop.windows("^ctxwatch settings$"))
        return tomllib.loads((home / "ctxwatch/config.toml").read_text(encoding="utf-8"))

    Session(transcripts(home), "shop-api").call("ls", 100_000)
    with bar_on(desktop, home) as bar:
        bar.turns(TRACK_START, "green")
        dialog = settings_of(bar)
        enter("80", "60")  # refused, or the dialog would not take the next ones
        enter("50", "75")
        assert saved() == {"warning_percent": 50, "critical_percent": 75}
        bar.turns(TRACK_START, "yellow")
        assert server.get("/api/v1/status")[0]["gauge"]["status"] == "warning"

    with bar_on(desktop, home) as bar:
        bar.turns(TRACK_START, "yellow")
        dialog = settings_of(bar)
        desktop.run("xdotool", "key", "alt+w", "Return")
        assert saved() == {"warning_percent": 50, "critical_percent": 75}
        dialog = settings_of(bar)
        height = desktop.box(dialog)[3]
        desktop.run("xdotool", "key", "alt+c")
        eventually(lambda: desktop.box(dialog)[3] > height)  # to say that 170k comes too late
        desktop.keep_picture(dialog, "settings")
        desktop.run("xdotool", "key", "alt+w", "Return")
        # 70% of the window is 140k, of a limit of 167k.
        assert saved() == {"warning_percent": 83.83, "critical_percent": 100}
        bar.turns(TRACK_START, "green")


def test_the_menu_and_the_tray_hide_start_at_login_and_quit(desktop, home):
    at_login = home / ".config/autostart/ctxwatch-bar.desktop"
    tray = ("--edge", "bottom", "--align", "left", "--widthtype", "request", "--height", "32")
    with desktop.start("trayer", *tray):
        eventually(lambda: desktop.windows("^panel$"))
        with bar_on(desktop, home) as bar:
            bar.click(MIDDLE, button=3)
            desktop.choose("l")
            eventually(at_login.exists)
            bar.click(MIDDLE, button=3)
            desktop.choose("h")
            eventually(lambda: not desktop.windows("^ctxwatch: "))
            desktop.run("xdotool", "mousemove", 16, HEIGHT - 16, "click", 1)
            eventually(lambda: desktop.windows("^ctxwatch: "))
            assert bar.box[:2] == (20, 20)
            assert desktop.run("xprop", "-id", bar.window, "_NET_WM_DESKTOP").endswith(EVERY_ONE)
            bar.click(MIDDLE, button=3)
            desktop.choose("l")
            eventually(lambda: not at_login.exists())
            bar.click(MIDDLE, button=3)
            desktop.choose("q")
            assert bar.process.wait() == 0
