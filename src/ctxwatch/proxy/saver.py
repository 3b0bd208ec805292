"""One proxy's way to the store. It flushes on a thread, and leaves behind a flush that stalls."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress

from ctxwatch.core.drops import DropCounter
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Item, Json
from ctxwatch.core.files import working_folder
from ctxwatch.core.settings import Settings, SettingsWatch
from ctxwatch.core.state import State
from ctxwatch.formats.mcp.traffic import Traffic
from ctxwatch.ingest.buffer import EXIT_RETRY_S, EXIT_WAIT_S, STALLED_AFTER_S, Buffer
from ctxwatch.ingest.proxied import Server, SharedRun, definitions_of
from ctxwatch.ingest.spool import LOCK_WAIT_S
from ctxwatch.store.database import Database
from ctxwatch.store.opening import place_of

_RETRY_S = 1.0


class Saver:
    def __init__(self, session_id: str, traffic: Traffic, drops: DropCounter) -> None:
        self.error: Exception | None = None  # of the latest flush that has ended
        self._session_id, self._traffic = session_id, traffic
        self._cwd: str | None = None
        with suppress(OSError):
            self._cwd = working_folder()
        self._watch: SettingsWatch | None = None
        self._database_url: str | None = None
        self._run: SharedRun | None = None
        self._listed: tuple[dict[str, Json], tuple[Item, ...]] = ({}, ())
        self._thread = ThreadPoolExecutor(1)
        self._flushing: Future[None] | None = None
        self._flush_began_at = 0.0
        self.buffer = Buffer(
            lambda: nullcontext(self._store()),
            lambda _, batches: self.run.write(self._server(), batches),
            self._settings,
            drops,
            self._server,
        )

    @property
    def run(self) -> SharedRun:
        """Only once the store has been opened."""
        assert self._run
        return self._run

    def add(self, items: Sequence[Item]) -> None:
        """Under the session's id, since the run is chosen only when they are stored."""
        self.buffer.add(self._session_id, items)

    def flush(self, patience_s: float = STALLED_AFTER_S, retry_s: float = 0) -> bool:
        """Whether all is in the store. If not, it is in the spool.

        With no news, this ends an idle run, or joins one that another proxy began.
        """
        deadline = time.monotonic() + patience_s
        has_ended = self._has_ended(self._flush_began_at + patience_s)
        # Each try at a locked store takes a moment, in which no traffic is read.
        may_retry = not self.error or retry_s or time.monotonic() >= self._flush_began_at + _RETRY_S
        if has_ended and may_retry:
            self._flush_began_at = time.monotonic()
            self._flushing = self._thread.submit(self.buffer.flush, retry_s)
            if self._has_ended(deadline) and not self.error:
                return True
        self.buffer.spool()
        return False

    def add_shortened(self, result: Item, record_id: str, text: str) -> None:
        """Only after a flush that succeeded."""
        self.run.add_shortened(self._server(), result, record_id, text)

    def finish(self) -> str:
        """Returns what to tell the user, if anything."""
        is_stored = self.flush(EXIT_WAIT_S, EXIT_RETRY_S)
        saved = self._run.definitions if self._run else ()
        if self._run and not self._flushing:
            self._run.db.close()
        return self.buffer.finish(self.error, not is_stored and saved != self._server().definitions)

    def _has_ended(self, deadline: float) -> bool:
        """Waits for the flush that is under way, if there is one."""
        if not self._flushing:
            return True
        if not wait([self._flushing], max(0, deadline - time.monotonic())).done:
            return False
        ended, self._flushing, self.error = self._flushing, None, None
        try:
            ended.result()
        except (CtxwatchError, OSError) as error:
            self.error = error
        return True

    def _server(self) -> Server:
        traffic, tools = self._traffic, self._traffic.tools
        if (listed := self._listed)[0] is not tools:
            listed = self._listed = (tools, definitions_of(tools))
        names = (self._session_id, traffic.server, traffic.client)
        return Server(*names, self._cwd, traffic.has_listed, listed[1])

    def _store(self) -> Database:
        if not self._run:
            db = place_of(self._settings()).open(LOCK_WAIT_S)
            self._run = SharedRun(db, self._settings, State())
        return self._run.db

    def _settings(self) -> Settings:
        """Loaded on first use, so that an error fails only a flush. The store stays once open."""
        self._watch = self._watch or SettingsWatch()
        settings = self._watch.current()
        if not self._run:
            self._database_url = settings.database_url
        return settings._replace(database_url=self._database_url)
