"""What the desktop bar costs while idle, and how soon it shows an update.

The peer is the least that a Qt window costs: one label, which does nothing.
It needs Xvfb, openbox, trayer and xdotool.
Run it from the checkout's root: python -m benchmarks.desktop_bar
"""

import io
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.figures import figure
from tests.agents.process import Process
from tests.bar.desktop import MIDDLE, TRACK_START, bar_on, desktop_in
from tests.server.served import scratch_environment, serving, transcripts
from tests.server.session import Session
from tests.support.command import eventually

IDLE_S = 20
UPDATES = 20
EMPTY_WINDOW = """
from PySide6.QtWidgets import QApplication, QLabel
app = QApplication([])
label = QLabel("idle", windowTitle="peer")
label.show()
app.exec()
"""


class Idle(NamedTuple):
    percent: float
    mb: float

    def __str__(self):
        return f"{self.percent:.2f}% of a core, {self.mb:.0f} MB resident"


def idle_cost(pid):
    process = psutil.Process(pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_S)
    share = (sum(process.cpu_times()[:2]) - before) / IDLE_S
    return Idle(100 * share, process.memory_info().rss / 1e6)


def use_everything(desktop, bar):
    """Qt keeps what it has once loaded."""
    bar.click(MIDDLE, button=3)
    desktop.choose("s")
    (dialog,) = eventually(lambda: desktop.windows("^ctxwatch settings$"))
    eventually(lambda: desktop.run("xdotool", "getwindowfocus") == dialog)
    desktop.run("xdotool", "key", "Return")
    eventually(lambda: not desktop.windows("^ctxwatch settings$"))
    bar.click(MIDDLE)
    eventually(lambda: bar.box[3] > 64)


def delays_ms(desktop, bar, session):
    """From a request's line in the transcript to a change of the bar's pixels."""
    left, top, width, _ = bar.box
    for step in range(UPDATES):
        time.sleep(0.5)
        before, began = desktop.pixels(left, top + TRACK_START[1], width), time.monotonic()
        session.call(f"make step-{step}", 40_000 + 3_000 * step)
        while desktop.pixels(left, top + TRACK_START[1], width) == before:
            time.sleep(0.003)
        yield 1000 * (time.monotonic() - began)


def measure(home):
    session = Session(transcripts(home), "shop-api")
    session.call("ls", 30_000)
    with (
        desktop_in(home) as desktop,
        desktop.start("trayer", "--edge", "bottom"),
        serving(home, "serve"),
        bar_on(desktop, home) as bar,
    ):
        bar.shows("shop-api")
        delays = list(delays_ms(desktop, bar, session))
        yield f"update: median {median(delays):.0f} ms, slowest {max(delays):.0f} ms"
        yield f"green: {idle_cost(bar.pid)}"
        session.call("ls", 160_000)
        use_everything(desktop, bar)
        bar.pulses("red")
        red = idle_cost(bar.pid)
        yield f"unfolded and pulsing red, after saving the settings: {red}"
        env = scratch_environment(home, DISPLAY=desktop.display, QT_XCB_GL_INTEGRATION="none")
        with Process([sys.executable, "-c", EMPTY_WINDOW], home, env):
            (window,) = eventually(lambda: desktop.windows("^peer$"))
            pid = int(desktop.run("xdotool", "getwindowpid", window))
            empty = idle_cost(pid)
        yield f"an empty Qt window: {empty}"
    figure("Bar: from a line to its pixels, at worst", max(delays), "ms", at_most=300)
    figure("Bar: pulsing red, of a core", red.percent, "%", at_most=1)
    figure("Bar: memory", red.mb, "MB", ("an empty Qt window", empty.mb), at_most=90)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        lines = list(measure(Path(folder)))
    print(*lines, sep="\n")
