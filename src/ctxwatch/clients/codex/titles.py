"""Newer versions keep the names of threads in an index, and not in their rollouts."""

import os
from contextlib import suppress
from functools import lru_cache

from ctxwatch.clients.codex.folders import homes
from ctxwatch.core.events import Naming
from ctxwatch.formats.jsonl import records_of
from ctxwatch.formats.values import name, timestamp


def thread_names() -> dict[str, Naming]:
    versions = []
    for folder in reversed(homes()):
        with suppress(OSError):
            status = os.stat(path := os.path.join(folder, "session_index.jsonl"))
            versions += [(path, status.st_size, status.st_mtime_ns)] if status.st_size else []
    return _read(tuple(versions))


@lru_cache(maxsize=1)
def _read(versions: tuple[tuple[str, int, int], ...]) -> dict[str, Naming]:
    """A thread that is renamed gets another line."""
    return {
        name(record.get("id")): Naming(timestamp(record.get("updated_at")), title)
        for path, *_ in versions
        for record in records_of(path)
        if (title := name(record.get("thread_name")))
    }
