"""Counts the commits that other connections announce."""

import threading
from contextlib import suppress

import psycopg

from ctxwatch.store.database import StoreError
from ctxwatch.store.postgres_link import Link

CHANNEL = "ctxwatch"
_TURN_S = 0.5
_RETRY_S = 1.0


class Listener:
    """It has a thread, as notifications that nobody takes would pile up in the server."""

    def __init__(self, link: Link) -> None:
        self.count = 0
        self._link = link
        self._stopping = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            with suppress(StoreError, psycopg.Error), self._link.connect() as connection:
                connection.execute(f"LISTEN {CHANNEL}")
                self.count += 1  # for whatever was missed until now
                while not self._stopping.is_set():
                    for _ in connection.notifies(timeout=_TURN_S):
                        self.count += 1
            self.count += 1  # whoever looks now learns that the database is away
            self._stopping.wait(_RETRY_S)
