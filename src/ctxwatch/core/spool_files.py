"""The spool's folder: what the SDK and the proxies could not store, a file per failed write.

A file's name has all that is needed to order, bound and count the spool without reading it.
"""

import os
import re
import time
from contextlib import suppress
from typing import NamedTuple

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import blake2b
from ctxwatch.core.files import data_folder, write_private
from ctxwatch.core.proxy_state import SDK
from ctxwatch.core.wording import plural

MAX_SPOOL_BYTES = 256 << 20
_BLOCK_BYTES = 4096  # what even the smallest file takes
_ABANDONED_AFTER_S = 600
_RECOUNT_S = 0.5  # a full spool has up to 65,536 files, too many to list for each new one
_NAME = re.compile(r"(\d+)-(\w+)-(\w+)-(\d+)-(\d+)-\w+\.json")
_PASSWORD = re.compile(r":[^:/@]*(?=@)|password=[^&\s]*")


class SpoolFile(NamedTuple):
    order: int
    store: str  # see `store_key`
    source: str  # "sdk" or "proxy"
    units: int  # the SDK's calls, or a proxy's messages
    size: int
    path: str


def store_key(database_url: str | None) -> str:
    """Tells stores apart, whatever the password, whose change may be what caused the outage."""
    if not database_url:
        return "local"
    address = _PASSWORD.sub("", database_url).encode(errors="replace")
    return blake2b(address, digest_size=8).hexdigest()


def amount_in(files: list[SpoolFile]) -> str:
    """In words. Empty if they hold no more than the ends of runs."""
    calls = sum(file.units for file in files if file.source == SDK)
    messages = sum(file.units for file in files) - calls
    amounts = ((calls, "call"), (messages, "proxied message"))
    return " and ".join(plural(*each) for each in amounts if each[0])


class SpoolFolder:
    def __init__(self) -> None:
        self.path = os.path.join(data_folder(), "spool")
        self._order = self._taken = 0
        self._recount_at = 0.0

    def files(self, store: str | None = None) -> list[SpoolFile]:
        """Oldest first, with no gap among one writer's."""
        # While files are being added, a listing may miss one and still have a later one. So list
        # again, and keep only what is no newer than the first listing's last file.
        if not (first := self._list()):
            return []
        last = max(file.order for file in first)
        return sorted(f for f in self._list() if f.order <= last and store in (None, f.store))

    def add(self, store: str, source: str, units: int, text: str) -> None:
        """`text` is ASCII."""
        if time.monotonic() >= self._recount_at:
            self._taken = sum(max(file.size, _BLOCK_BYTES) for file in self._list())
            self._recount_at = time.monotonic() + _RECOUNT_S
        taken = self._taken + max(len(text), _BLOCK_BYTES)
        if taken > MAX_SPOOL_BYTES:
            raise CtxwatchError(f"the spool is at its limit of {MAX_SPOOL_BYTES >> 20} MB")
        self._order = max(self._order + 1, time.time_ns())  # even if the clock is set back
        name = f"{self._order}-{store}-{source}-{units}-{len(text)}-{os.urandom(4).hex()}.json"
        write_private(os.path.join(self.path, name), text)
        self._taken = taken

    def _list(self) -> list[SpoolFile]:
        try:
            names = os.listdir(self.path)
        except OSError:
            return []
        files = []
        for name in names:
            path = os.path.join(self.path, name)
            if found := _NAME.fullmatch(name):
                order, store, source, units, size = found.groups()
                files.append(SpoolFile(int(order), store, source, int(units), int(size), path))
            elif name.endswith(".tmp"):  # its writer may have been killed
                with suppress(OSError):
                    if os.path.getmtime(path) < time.time() - _ABANDONED_AFTER_S:
                        os.unlink(path)
        return files
