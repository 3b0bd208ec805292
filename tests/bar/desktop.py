"""A display with a window manager, and a real bar on it that is read by its title and pixels."""

import json
import os
import re
import signal
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.agents.process import DEADLINE_SECONDS, Process
from tests.agents.programs import require_program
from tests.server.served import CTXWATCH, scratch_environment
from tests.support.command import eventually

WIDTH, HEIGHT = 1280, 720
# Points of the bar, from its corner.
DOT, TRACK_START, MIDDLE, GEAR = (16, 16), (22, 34), (150, 16), (301, 16)


def row_point(index, x=100):
    return x, 64 + 44 * index + 16


def colour_name(red, green, blue):
    if max(red, green, blue) - min(red, green, blue) < 35:
        return "grey" if red > 55 else "dark"
    if blue > max(red, green):
        return "blue"
    return "green" if green > red else "yellow" if green > 0.6 * red else "red"


class Desktop:
    def __init__(self, folder: Path, display: str) -> None:
        self.folder, self.display = folder, display
        self.env = {"DISPLAY": display, "HOME": str(folder), "LANG": "C.UTF-8"}

    def run(self, program, *arguments) -> str:
        command = [require_program(program), *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, timeout=DEADLINE_SECONDS)
        return done.stdout.decode().strip()

    def start(self, program, *arguments) -> Process:
        return Process([require_program(program), *arguments], self.folder, self.env)

    def windows(self, name) -> list[str]:
        return self.run("xdotool", "search", "--onlyvisible", "--name", name).split()

    def box(self, window) -> tuple[int, ...]:
        """Left, top, width and height."""
        found = re.findall(
            r"(?:Absolute.*|Width|Height): +(-?\d+)", self.run("xwininfo", "-id", window)
        )
        return tuple(map(int, found))

    def pixels(self, left, top, width=1, height=1) -> bytes:
        """Blue, green, red and a spare byte each, from the screen that Xvfb keeps as XWD."""
        with (self.folder / "Xvfb_screen0").open("rb") as screen:
            header = struct.unpack(">25I", screen.read(100))
            start, line_bytes = header[0] + 12 * header[19], header[12]
            lines = (start + y * line_bytes + 4 * left for y in range(top, top + height))
            return b"".join(os.pread(screen.fileno(), 4 * width, line) for line in lines)

    def keep_picture(self, window, name) -> None:
        """For a person to look at, in the folder that BAR_PICTURES names."""
        if folder := os.environ.get("BAR_PICTURES"):
            from PySide6.QtGui import QImage

            box = self.box(window)
            data = self.pixels(*box)
            QImage(data, *box[2:], QImage.Format.Format_RGB32).save(f"{folder}/{name}.png")

    def choose(self, *keys) -> None:
        """In the menu, once it is open."""

        def is_open():
            found = re.findall(
                r'(0x\w+) "ctxwatch": \("', self.run("xwininfo", "-root", "-children")
            )
            return any("IsViewable" in self.run("xwininfo", "-id", each) for each in found)

        eventually(is_open)
        self.run("xdotool", "key", *keys)


@contextmanager
def desktop_in(folder: Path):
    screen = ["-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-fbdir", folder, "-nolisten", "tcp"]
    command = [require_program("Xvfb"), "-displayfd", "1", "-noreset", *screen]
    with Process(command, folder) as xvfb:
        desktop = Desktop(folder, ":" + xvfb.expect(r"^\d+$")[0])
        with desktop.start("openbox"):
            eventually(lambda: "#" in desktop.run("xprop", "-root", "_NET_SUPPORTING_WM_CHECK"))
            yield desktop
        xvfb.send_signal(signal.SIGTERM)  # so that it removes its socket
        xvfb.wait()


class Bar:
    def __init__(self, desktop: Desktop, process: Process, window: str) -> None:
        self.desktop, self.process, self.window = desktop, process, window

    @property
    def box(self):
        return self.desktop.box(self.window)

    @property
    def pid(self):
        return int(self.desktop.run("xdotool", "getwindowpid", self.window))

    @property
    def title(self):
        return self.desktop.run("xdotool", "getwindowname", self.window)

    def shows(self, pattern):
        try:
            eventually(lambda: re.search(pattern, self.title))
        except AssertionError:
            raise AssertionError(f"{self.title!r} lacks {pattern!r}") from None

    def pixel(self, point):
        blue, green, red, _ = self.desktop.pixels(*self._on_screen(point))
        return red, green, blue

    def turns(self, point, colour):
        eventually(lambda: colour_name(*self.pixel(point)) == colour)

    def pulses(self, colour):
        shades = set()

        def has_three_shades():
            if colour_name(*(shade := self.pixel(TRACK_START))) == colour:
                shades.add(shade)
            return len(shades) >= 3

        eventually(has_three_shades)

    def click(self, point, button=1, times=1):
        clicks = ["click", "--repeat", times, "--delay", 10, button]
        self.desktop.run("xdotool", "mousemove", *self._on_screen(point), *clicks)

    def drag_to(self, left, top):
        start = self._on_screen(MIDDLE)
        steps = ["mousemove", *start, "mousedown", 1, "mousemove", start[0] + 30, start[1] + 30]
        steps += ["mousemove", left + MIDDLE[0], top + MIDDLE[1], "mouseup", 1]
        self.desktop.run("xdotool", *steps)

    def keep_picture(self, name):
        self.desktop.keep_picture(self.window, name)

    def _on_screen(self, point):
        left, top, *_ = self.box
        return left + point[0], top + point[1]


@contextmanager
def bar_on(desktop: Desktop, home: Path, **variables: str):
    others = set(desktop.windows("^ctxwatch: "))
    env = scratch_environment(home, DISPLAY=desktop.display, LANG="C.UTF-8", **variables)
    with Process([*CTXWATCH, "bar"], home, env) as process:
        (window,) = eventually(lambda: set(desktop.windows("^ctxwatch: ")) - others)
        yield Bar(desktop, process, window)
    eventually(lambda: window not in desktop.windows("^ctxwatch: "))
    assert not [line for line in process.lines if "Traceback" in line]


def server_pid(home: Path) -> int:
    return json.loads((home / "ctxwatch/server.json").read_text(encoding="utf-8"))["pid"]
