"""A note of where the dashboard is served, by which a second ctxwatch finds the first."""

import json
import os
from contextlib import suppress

import psutil

from ctxwatch.core.files import data_folder, read_text, write_private

# A process's start time is worked out from the clock, and so wavers a little.
_SAME_START_S = 2


def announce(url: str) -> None:
    note = {"url": url, "pid": os.getpid(), "started": psutil.Process().create_time()}
    write_private(_path(), json.dumps(note))


def withdraw() -> None:
    with suppress(OSError):
        os.unlink(_path())


def running_url() -> str | None:
    """None unless the very process that wrote the note still runs."""
    with suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
        note = json.loads(read_text(_path()))
        process = psutil.Process(note["pid"])
        is_same = abs(process.create_time() - note["started"]) < _SAME_START_S
        if is_same and process.status() != psutil.STATUS_ZOMBIE:
            return str(note["url"])
    return None


def _path() -> str:
    return os.path.join(data_folder(), "server.json")
