"""Keeps the store up to date for as long as ctxwatch watches."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from ctxwatch.alerts.sender import AlertSender
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import Settings, SettingsWatch
from ctxwatch.core.state import State
from ctxwatch.formats.source import file_of
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.changes import Changes, Poll
from ctxwatch.ingest.expiry import alert_on_expiring_caches
from ctxwatch.ingest.importer import Importer
from ctxwatch.ingest.index.update import Indexer
from ctxwatch.ingest.outside_titles import adopt_titles, outside_titles
from ctxwatch.ingest.pace import Pace
from ctxwatch.ingest.share import ShareThread
from ctxwatch.ingest.spool import deliver_waiting
from ctxwatch.ingest.wiping import finish_owed_wipe
from ctxwatch.sources.discovery import Folder, folders_of, is_within, scan, scan_path
from ctxwatch.store import damage, spending
from ctxwatch.store.database import RebuiltError
from ctxwatch.store.opening import place_of

# What is read before live runs are shown from their ends instead: a fraction of a second's work.
_FIRST_LOOK_BYTES = 8 << 20
_RESCAN_S = 30  # notifications do not cross links, nor come from every file system
_IDLE_S = 0.5
_EXPIRY_CHECK_S = 5
_SPOOL_CHECK_S = 2
_POLLED_AT_LEAST = 20  # the latest changed files, which an idle client may still hold open
_RETRY_S = 2
_GIVE_WAY_S = 0.3  # at most, for each batch, so that no reader can hold history up for good


class Status(NamedTuple):
    has_looked: bool = False
    transcripts: int = 0
    stage: str | None = None
    done_bytes: int = 0
    left_bytes: int = 0
    previews: tuple[Monitor, ...] = ()
    error: str | None = None


class Follower:
    """Follows all transcripts in a thread. Others index their text, share them and send alerts."""

    def __init__(
        self,
        settings: SettingsWatch,
        folders: list[Folder] | None = None,
        *,
        subscribes: bool = False,
    ) -> None:
        self.settings = settings
        self._fixed_folders = folders
        self._place = place_of(settings.current())
        self._old_news = damage.told()
        self._db = self._place.open()
        self._sender = AlertSender(self._place, settings.current, subscribes=subscribes)
        self._share_thread = ShareThread(self._place, settings.current)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.folders = self._folders_of(settings.current())
        self.status = Status()
        self.advanced = threading.Event()  # set after each piece of work, for a view to clear
        self.on_advance: Callable[[], None] = lambda: None  # called then too, in this thread
        self._helpers = ExitStack()
        self._indexer: Indexer | None = None
        self._poll = Poll()
        self._stamps: dict[str, str] = {}  # of the sessions, when each was last seen
        self._readers = 0
        self._way = threading.Condition()

    def __enter__(self) -> "Follower":
        self._thread.start()
        self._sender.start()
        self._share_thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._sender.stop()
        self._share_thread.stop()
        self._thread.join()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def errors(self) -> list[str]:
        """What keeps it from reading, from indexing, from taking up new settings, or from sharing.

        And each rebuild that is news, for as long as the damaged file is kept.
        """
        indexing = self._indexer.error if self._indexer else None
        errors = [self.status.error, indexing, self.settings.error, *self._share_thread.errors]
        rebuilds = [note for kept, note in damage.notes().items() if kept not in self._old_news]
        return [*dict.fromkeys(filter(None, errors)), *rebuilds]

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Someone waits for an answer: reading history, which takes a whole core, pauses."""
        with self._way:
            self._readers += 1
        try:
            yield
        finally:
            with self._way:
                self._readers -= 1
                self._way.notify_all()

    def _folders_of(self, settings: Settings) -> list[Folder]:
        return self._fixed_folders or folders_of(settings)

    def _run(self) -> None:
        with closing(self._db), self._helpers:
            while not self._stopping.is_set():
                try:
                    self._follow()
                except RebuiltError:
                    continue
                except CtxwatchError as error:  # such as a full disk, which may pass
                    self._tell(self.status._replace(has_looked=True, error=str(error)))
                    self._stopping.wait(_RETRY_S)

    def _follow(self) -> None:
        """Until told to stop, or the settings change, or the store is rebuilt."""
        settings, file_generation = self.settings.current(), self._db.file_generation()
        self.folders = self._folders_of(settings)
        backlog = Backlog(Importer(self._db, settings, State()), with_text=True, numbers_first=True)
        known = self._rescan(backlog)
        backlog.catch_up_live(_FIRST_LOOK_BYTES)
        self._publish(backlog, len(known))
        scanned_at, check_at, deliver_at = time.monotonic(), 0.0, 0.0
        titled: object = None
        pace = Pace()
        with closing(backlog), closing(Changes(self.folders)) as changes:
            while not self._stopping.is_set() and self.settings.current() == settings:
                if self._db.file_generation() != file_generation:
                    return
                paths = changes.take(0 if backlog.stage else _IDLE_S)
                if not backlog.stage and (wait_s := pace.wait_s()):
                    self._stopping.wait(wait_s)
                    paths |= changes.take(0)
                if time.monotonic() - scanned_at > _RESCAN_S:
                    known, scanned_at = self._rescan(backlog), time.monotonic()
                if time.monotonic() >= deliver_at:
                    deliver_waiting(settings, _IDLE_S)
                    deliver_at = time.monotonic() + _SPOOL_CHECK_S
                known |= self._notice(backlog, paths | self._poll.changed())
                if not backlog.stage:
                    if titled != (titled := (outside_titles(), len(known))):
                        adopt_titles(self._db, settings, State())
                    if settings.cache_alert_tokens and time.monotonic() >= check_at:
                        alert_on_expiring_caches(self._db, settings, State())
                        check_at = time.monotonic() + _EXPIRY_CHECK_S
                    # Not sooner: it would halve the speed of reading history, and of answers.
                    self._indexer = self._indexer or self._helpers.enter_context(
                        Indexer(self._place)
                    )
                    continue
                if not self._db.is_shared:  # PostgreSQL logs rows, not whole pages
                    pace.note_storing(backlog.live_paths)
                backlog.catch_up_live(0)
                if backlog.stage:
                    self._publish(backlog, len(known))
                    with self._way:
                        self._way.wait_for(lambda: not self._readers, _GIVE_WAY_S)
                if backlog.step() and not backlog.stage:
                    spending.rates(self._db, spending.models(self._db))
                self._publish(backlog, len(known))

    def _rescan(self, backlog: Backlog) -> set[str]:
        finish_owed_wipe(self._db)
        found = scan(self.folders)
        backlog.add(found)
        self._stamps = {each.path: each.stamp for each in found}
        for folder in self.folders:
            if folder.agent and folder.agent.is_database(folder.path):
                self._poll.watch_database(folder.path)
        live = set(backlog.live_paths)
        self._poll.watch([*found[:_POLLED_AT_LEAST][::-1], *(e for e in found if e.path in live)])
        return {each.path for each in found}

    def _notice(self, backlog: Backlog, paths: set[str]) -> set[str]:
        found = [
            each
            for folder in self.folders
            for path in paths
            if is_within(path, [folder])
            for each in scan_path(folder, path)
        ]
        named = [each for each in found if file_of(each.path) in paths]
        self._poll.watch(each for each in named if each.path in paths)
        # A change to a database concerns few of its sessions.
        if changed := [each for each in named if self._stamps.get(each.path) != each.stamp]:
            backlog.add(changed, just_changed=True)
            self._stamps.update((each.path, each.stamp) for each in changed)
        if in_folders := [each for each in found if file_of(each.path) not in paths]:
            backlog.add(in_folders)
        return {each.path for each in found}

    def _publish(self, backlog: Backlog, transcripts: int) -> None:
        if not backlog.stage:
            backlog.done_bytes = 0
        progress = (backlog.stage, backlog.done_bytes, backlog.left_bytes)
        self._tell(Status(True, transcripts, *progress, tuple(backlog.previews)))

    def _tell(self, status: Status) -> None:
        self.status = status
        self.advanced.set()
        self.on_advance()
