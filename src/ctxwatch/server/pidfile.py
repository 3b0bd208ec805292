"""The pidfile: the server's process and URL, by which a second ctxwatch finds the first."""

import json
import os
from contextlib import suppress

import psutil

from ctxwatch.core.files import data_folder, read_text, write_private

# A process's start time is derived from the wall clock, so two readings can differ a little.
_SAME_START_S = 2


def write(url: str) -> None:
    server = {"url": url, "pid": os.getpid(), "started": psutil.Process().create_time()}
    write_private(_path(), json.dumps(server))


def remove() -> None:
    with suppress(OSError):
        os.unlink(_path())


def running_url() -> str | None:
    """None unless its writer still runs. The start time guards against a reused pid."""
    with suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
        server = json.loads(read_text(_path()))
        process = psutil.Process(server["pid"])
        is_same = abs(process.create_time() - server["started"]) < _SAME_START_S
        if is_same and process.status() != psutil.STATUS_ZOMBIE:
            return str(server["url"])
    return None


def _path() -> str:
    return os.path.join(data_folder(), "server.json")
