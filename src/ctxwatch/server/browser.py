"""Opens a page of the dashboard."""

import os
import threading
from html import escape
from pathlib import Path

from ctxwatch.core.files import data_folder, write_private


def open_in_browser(url: str) -> None:
    """Through a private file, as every user of a machine can read a process's arguments."""
    import webbrowser

    page = Path(data_folder(), "open-dashboard.html")
    target = escape(url)
    write_private(
        os.fspath(page),
        f'<!doctype html><meta http-equiv="refresh" content="0;url={target}">'
        f'<title>ctxwatch</title><a href="{target}">Open the dashboard</a>',
    )
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
