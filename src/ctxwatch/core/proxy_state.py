"""A proxy's files beside the store: copies of shortened results, and what it could not record.

The SDK counts its losses there too.
"""

import json
import os
from contextlib import suppress
from glob import escape, glob
from typing import NamedTuple

from ctxwatch.core.files import write_private
from ctxwatch.core.state import State, has_types
from ctxwatch.core.wording import plural

SDK = "sdk"  # in place of a proxy's session id


class Drop(NamedTuple):
    """Messages that went unrecorded. Kept in a file, since a failing store is the usual cause."""

    since: int
    until: int
    session_id: str
    server: str
    messages: int
    reason: str

    def describe(self) -> str:
        if self.session_id == SDK:
            return f"the SDK left {plural(self.messages, 'call')} unrecorded: {self.reason}"
        count = plural(self.messages, "message")
        return f"the proxy of {self.server} passed on {count} without recording: {self.reason}"


class ProxyState(State):
    def save_drop(self, drop: Drop, counter_id: str) -> None:
        name = f"{drop.since}-{counter_id}.json"
        write_private(os.path.join(self._folder, "proxy-losses", name), json.dumps(drop))

    def drops(self, since: int) -> list[Drop]:
        rows = map(self._read, self._files("proxy-losses", "*.json"))
        found = (Drop(*row) for row in rows if has_types(row, int, int, str, str, int, str))
        return sorted(drop for drop in found if drop.until >= since)

    def copy_path(self, run_id: str, handle: str) -> str:
        """Where a shortened result's original goes: in the run's folder, which `forget` deletes."""
        return os.path.join(self._run_folder(run_id), "results", f"{handle}.txt")

    def prune(self, before: int) -> None:
        for path in self._files("runs", "*", "results", "*") + self._files("proxy-losses", "*"):
            with suppress(FileNotFoundError):
                if os.path.getmtime(path) * 1000 < before:
                    os.unlink(path)

    def _files(self, *pattern: str) -> list[str]:
        return glob(os.path.join(escape(self._folder), *pattern))
