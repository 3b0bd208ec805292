"""The launch page, with a browser that may read only what snapd's `home` interface allows."""

import queue
import re
import stat
import subprocess
import sys
import webbrowser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from ctxwatch.server import browser
from tests.support.command import eventually

URL = "http://127.0.0.1:19532/?token=madeup"
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux has snaps"),
    pytest.mark.sqlite_only("it opens no store"),
]


@pytest.mark.parametrize("folder", [None, "~/.hidden", "~/visible", "outside"])
def test_a_snap_can_read_the_page_and_other_users_cannot(folder, home, tmp_path, monkeypatch):
    monkeypatch.setenv("CTXWATCH_HOME", str(tmp_path) if folder == "outside" else folder or "")
    opened = queue.SimpleQueue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    browser.open_in_browser(URL)
    argument = opened.get(timeout=60)
    page = Path(unquote(urlsplit(argument).path))

    assert "madeup" not in argument
    assert re.match(rf"{re.escape(str(home.resolve()))}/(?!\.|snap/)", str(page.resolve()))
    assert URL in page.read_text("utf-8")
    assert stat.S_IMODE(page.stat().st_mode) == 0o600


def test_the_page_leaves_the_home_folder_in_time_or_at_exit(home, monkeypatch):
    monkeypatch.delenv("CTXWATCH_HOME")
    monkeypatch.setenv("BROWSER", "true")
    program = f"import os, {browser.__name__} as b; b.open_in_browser(''); print(*os.listdir())"
    assert b".html" in subprocess.check_output([sys.executable, "-c", program])
    assert not list(home.glob("*.html"))

    monkeypatch.setattr(browser, "_KEEP_IN_HOME_S", 0.05)
    monkeypatch.setattr(webbrowser, "open", lambda _: None)
    browser.open_in_browser(URL)
    eventually(lambda: not list(home.glob("*.html")), 30)
