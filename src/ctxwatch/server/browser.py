"""Opens a page of the dashboard."""

import atexit
import os
import sys
import threading
from contextlib import suppress
from html import escape
from pathlib import Path

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import data_folder, write_private

_KEEP_IN_HOME_S = 120  # a snap's first start is slow


def open_in_browser(url: str) -> None:
    """Through a private file, as every user of a machine can read a process's arguments."""
    import webbrowser

    target = escape(url)
    page = _write_page(
        f'<!doctype html><meta http-equiv="refresh" content="0;url={target}">'
        f'<title>ctxwatch</title><a href="{target}">Open the dashboard</a>'
    )
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _write_page(html: str) -> Path:
    page = Path(data_folder(), "open-dashboard.html")
    if sys.platform == "linux" and not _can_snaps_read(page):
        with suppress(CtxwatchError):  # the home folder is read-only
            return _write_briefly(Path.home() / "ctxwatch-open-dashboard.html", html)
    write_private(os.fspath(page), html)
    return page


def _can_snaps_read(path: Path) -> bool:
    """Ubuntu's browsers are snaps. They see the home folder, without its hidden folders."""
    path, home = path.resolve(), Path.home().resolve()
    return path.is_relative_to(home) and not path.relative_to(home).parts[0].startswith(".")


def _write_briefly(page: Path, html: str) -> Path:
    write_private(os.fspath(page), html)
    written_at = page.stat().st_mtime_ns

    def remove() -> None:
        with suppress(OSError):
            if page.stat().st_mtime_ns == written_at:  # else a later launch needs it
                page.unlink()

    timer = threading.Timer(_KEEP_IN_HOME_S, remove)
    timer.daemon = True
    timer.start()
    atexit.register(remove)
    return page
