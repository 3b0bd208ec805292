import os
import tempfile
import time
from typing import Annotated

from cyclopts import Parameter, validators

from ctxwatch.cli.commands.watch import watch
from ctxwatch.cli.demo_script import play
from ctxwatch.sources.discovery import named_folders

_STEP_S = 1.0
_LINGER_S = 3.0


def demo(
    *,
    speed: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1000))] = 1,
    once: bool = False,
) -> None:
    """Watch made-up agents fill their windows, loop and compact, in a throw-away store.

    Parameters
    ----------
    speed
        How many requests a second.
    once
        Stop when the script ends.
    """
    port = os.environ.get("CTXWATCH_PORT") or "0"
    opens_browser = os.environ.get("CTXWATCH_OPEN_BROWSER") or "true"
    with tempfile.TemporaryDirectory(
        prefix="ctxwatch-demo-", ignore_cleanup_errors=True
    ) as scratch:
        # No other setting of the user's applies: a made-up alert must not reach a real destination.
        for name in [name for name in os.environ if name.startswith("CTXWATCH_")]:
            del os.environ[name]
        os.environ.update(CTXWATCH_HOME=scratch, CTXWATCH_DESKTOP_NOTIFICATIONS="false")
        os.environ.update(CTXWATCH_SYSTEM_ROOT=scratch)
        os.environ.update(CTXWATCH_PORT=port, CTXWATCH_OPEN_BROWSER=opens_browser)
        folder = os.path.join(scratch, "transcripts")
        script = play(folder)
        next(script)
        due_at = stepped_at = time.monotonic() + _STEP_S / speed

        def is_over() -> bool:
            nonlocal due_at, stepped_at
            while time.monotonic() >= due_at and next(script, "ended") != "ended":
                due_at, stepped_at = due_at + _STEP_S / speed, time.monotonic()
            return once and time.monotonic() > max(due_at, stepped_at) + _LINGER_S

        watch(folders=named_folders(folder), is_demo=True, is_over=is_over)
