import os
import sys
from typing import NoReturn

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import load_settings
from ctxwatch.core.wording import one_line
from ctxwatch.server.browser import open_in_browser
from ctxwatch.server.pidfile import running_url
from ctxwatch.setup.bar_launcher import NEEDS_EXTRA


def bar() -> None:
    """Show a small gauge that stays on top of all windows. It starts a server if none runs."""
    if sys.stdout is None:  # started by pythonw, with no console
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    load_settings()  # so that a fault in them is told here
    try:
        from ctxwatch.bar.app import run
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError):
            raise CtxwatchError(NEEDS_EXTRA) from error
        raise CtxwatchError(f"install the system library that Qt lacks: {error}") from error
    run(running_url, open_in_browser)


def run_and_exit() -> NoReturn:
    try:
        bar()
    except CtxwatchError as error:
        sys.exit(f"ctxwatch: {one_line(str(error))}")
    sys.exit(0)
