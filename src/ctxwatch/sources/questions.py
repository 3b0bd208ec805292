"""Requests for permission that only a client's hook tells of. Each is a file in `state/`.

No hook tells of the answer. It shows when the client starts a process, or logs something newer.
Every hook imports this module, so it stays light.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ctxwatch.core.events import blake2b, now
from ctxwatch.core.files import data_folder, write_private
from ctxwatch.core.state import has_types


class Question(NamedTuple):
    run_id: str
    at: int
    transcript: str
    pid: int  # the client's
    children: list[int]  # the processes that it had started by then


def note(client: str, run_id: str, transcript: str) -> None:
    """To be called by the hook, as it looks for the client among its own ancestors."""
    import psutil

    for earlier in _stored():
        if not _is_client_idle(earlier):
            drop(earlier.run_id)
    for process in psutil.Process().parents():
        if f"hook {client}" not in " ".join(process.cmdline()):  # else its shell, or a launcher
            children = [child.pid for child in process.children()]
            question = Question(run_id, now(), transcript, process.pid, children)
            write_private(_path(run_id), json.dumps(question))
            return


def drop(run_id: str) -> None:
    with suppress(OSError):
        os.unlink(_path(run_id))


def pending() -> Iterator[Question]:
    """Those whose client still runs, and has started nothing since."""
    return filter(_is_client_idle, _stored())


def _is_client_idle(question: Question) -> bool:
    import psutil

    try:
        client = psutil.Process(question.pid)
        is_same = client.create_time() * 1000 < question.at  # a process id can be used again
        return is_same and all(child.pid in question.children for child in client.children())
    except (psutil.Error, ValueError, OverflowError):
        return False


def _stored() -> Iterator[Question]:
    folder = _folder()
    for file in os.listdir(folder) if os.access(folder, os.R_OK) else ():
        with suppress(OSError, ValueError), open(os.path.join(folder, file), "rb") as opened:
            if has_types(row := json.load(opened), str, int, str, int, list):
                yield Question(*row)


def _path(run_id: str) -> str:
    name = blake2b(run_id.encode(errors="replace"), digest_size=16).hexdigest()
    return os.path.join(_folder(), f"{name}.json")


def _folder() -> str:
    return os.path.join(data_folder(), "state", "questions")
