"""Logs what hooks and the status line did, for `doctor`. A failure to log is ignored."""

import os
import time

from ctxwatch.core.files import data_folder, make_private_folder

# Separate files, so that frequent lines do not rotate the rare ones away.
CALLS, ERRORS, ADDED = "calls", "errors", "added"
_MAX_BYTES = 1 << 18  # then the file is rotated, and one old file is kept


def log(name: str, client: str, event: str, value: object) -> None:
    fields = (time.time_ns() // 1_000_000, client, event, value)
    line = "\t".join(" ".join(str(field).split())[:300] for field in fields) + "\n"
    try:
        path = _path_of(name)
        make_private_folder(os.path.dirname(path))
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
            file.write(line.encode(errors="replace"))
            is_full = file.tell() > _MAX_BYTES
        if is_full:
            os.replace(path, path + ".old")
    except Exception:
        return


def entries(name: str) -> list[tuple[int, str, str, str]]:
    """The time, client, event and value of each line, the oldest first."""
    found = []
    for path in (_path_of(name) + ".old", _path_of(name)):
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                rows = [line.rstrip("\n").split("\t") for line in file]
        except OSError:
            continue
        found += [(int(r[0]), r[1], r[2], r[3]) for r in rows if len(r) == 4 and _is_time(r[0])]
    return found


def _is_time(text: str) -> bool:
    return text.isdecimal() and len(text) <= 13


def _path_of(name: str) -> str:
    return os.path.join(data_folder(), "logs", f"hook-{name}.log")
