"""Brings the store up to date with a source, a batch at a time.

A batch's rows and the cursor after it are one transaction, so a kill loses and doubles nothing.
Batches are parsed outside the write lock; if another process was quicker, ours is thrown away.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

from ctxwatch.core.names import without_title
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.formats.source import BATCH_BYTES, READER_VERSION, Batch, Source
from ctxwatch.ingest.recorder import OvertakenError, Recorder, RunBatch
from ctxwatch.redact import Redactor
from ctxwatch.sources.discovery import is_within, named_folders
from ctxwatch.sources.opening import open_source
from ctxwatch.store import sources
from ctxwatch.store.database import Database, RefusedError
from ctxwatch.store.sources import Bookmark
from ctxwatch.store.waiting import GaveUpError, has_given_up

_MOST_CACHED = 200


class _Update(NamedTuple):
    """A batch, and where its source stands after it."""

    path: str
    batch: Batch
    after: Bookmark
    problems: list[str]


def _can_resume(source: Source, bookmark: Bookmark) -> bool:
    is_current = bookmark.reader_version >= READER_VERSION
    return is_current and source.continues(bookmark.stamp, bookmark.fingerprint)


class Importer:
    def __init__(self, db: Database, settings: Settings, state: State) -> None:
        self.db = db
        self.settings = settings
        self.state = state
        self.bytes_read = 0
        self.takes_titles = True  # with the numbers. Else they come with the text.
        self._recorder = Recorder.on(db, settings, state)
        # As `read_together` last stored them. Loading one costs more than reading a few lines.
        self._cached: dict[str, Bookmark] = {}
        self._named_folders = named_folders(*settings.transcripts)

    def read_batch(self, path: str, with_text: bool) -> bool:
        """Read one batch, with its text unless that is behind. True if more is left."""
        return self._guarded(path, lambda: self._read_batch(path, with_text))

    def read_together(self, paths: Collection[str], with_text: bool) -> set[str]:
        """As `read_batch`, for many small batches in one transaction.

        Returns the sources that have nothing left. Any that is in trouble stays as it was.
        """
        updates: list[_Update] = []
        run_ids, most_bytes = set[str](), self.bytes_read + BATCH_BYTES
        known = {path: self._cached.pop(path) for path in paths if path in self._cached}
        known |= sources.load(self.db, [p for p in paths if p not in known and self._may_read(p)])
        for path, bookmark in known.items():
            if self.bytes_read > most_bytes:
                break
            with suppress(OSError):
                update = self._next_update(path, bookmark, with_text)
                own = {run_id for run_id, _ in update.batch.events} if update else set()
                if update and run_ids.isdisjoint(own):  # else two files hold one run
                    updates.append(update)
                    run_ids |= own
        try:
            updates = self._store(updates)
        except (OvertakenError, RefusedError, GaveUpError):
            return set()
        for path, _, after, _ in updates:
            self._cached[path] = after._replace(revision=after.revision + 1)
        for path in list(self._cached)[:-_MOST_CACHED]:
            del self._cached[path]
        return {update.path for update in updates if not update.batch.has_more}

    def read_text(self, path: str) -> bool:
        """Read one batch of the text that was left for later. True if more is left."""
        return self._guarded(path, lambda: self._read_text(path))

    def _may_read(self, path: str) -> bool:
        is_named = not self.db.is_shared or is_within(path, self._named_folders)
        return is_named and not has_given_up()

    def _guarded(self, path: str, read: Callable[[], bool]) -> bool:
        """A source that cannot be read gets a problem, and does not hold up the others."""
        try:
            return self._may_read(path) and read()
        except FileNotFoundError:
            return False  # deleted: what was read of it stays
        except GaveUpError:
            return False
        except (OSError, RefusedError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            with self.db.writing(path):
                bookmark = self._bookmark(path)._replace(stamp="")
                sources.save(self.db, [(path, bookmark, [f"cannot be read: {reason}"])])
            return False

    def _bookmark(self, path: str) -> Bookmark:
        self._cached.pop(path, None)
        return sources.load(self.db, [path])[path]

    def _read_batch(self, path: str, with_text: bool) -> bool:
        update = self._next_update(path, self._bookmark(path), with_text)
        try:
            return update is not None and (not self._store([update]) or update.batch.has_more)
        except OvertakenError:
            with self.db.writing(path):
                sources.save(self.db, [(path, Bookmark(self._bookmark(path).revision), [])])
            return True

    def _next_update(self, path: str, bookmark: Bookmark, with_text: bool) -> _Update | None:
        behind = bookmark.text_cursor
        if behind is None and not with_text:
            behind = deepcopy(bookmark.cursor) or {}
        with open_source(path, bookmark.cursor, keeps_text=behind is None) as source:
            if (stamp := source.stamp()) == bookmark.stamp or source.is_backup(bookmark.stamp):
                return None
            if bookmark.cursor and not _can_resume(source, bookmark):
                behind, source.keeps_text = (None if with_text else {}), with_text
                source.restart()
            batch = self._read(source, BATCH_BYTES)
            if not self.takes_titles:
                batch.events[:] = [(run_id, without_title(e)) for run_id, e in batch.events]
            stamp = "" if batch.has_more else stamp
            after = Bookmark(bookmark.revision, stamp, source.fingerprint(), source.cursor, behind)
            return _Update(path, batch, after, source.problems)

    def _store(self, updates: list[_Update]) -> list[_Update]:
        """Returns those that it stored."""
        if not updates:
            return []
        paths = [update.path for update in updates]
        source_of = {run_id: each.path for each in updates for run_id, _ in each.batch.events}
        with self.db.writing(*paths, *source_of):
            revisions = sources.revisions(self.db, paths)
            updates = [each for each in updates if each.after.revision == revisions[each.path]]
            events = chain.from_iterable(each.batch.events for each in updates)
            batches = (
                RunBatch(run_id, [event for _, event in pairs])
                for run_id, pairs in groupby(events, itemgetter(0))
            )
            self._recorder.write_all(batches, sources=source_of)
            sources.save(self.db, [(each.path, each.after, each.problems) for each in updates])
        return updates

    def _read_text(self, path: str) -> bool:
        """A second cursor follows the first, and stops where that stands."""
        bookmark = self._bookmark(path)
        if bookmark.text_cursor is None or bookmark.cursor is None:
            return False
        with open_source(path, bookmark.cursor) as source:
            if not _can_resume(source, bookmark):
                return self._read_batch(path, with_text=True)
            end, problems = source.offset, source.problems
            source.restart(bookmark.text_cursor)
            events, has_more = self._read(source, min(BATCH_BYTES, end - source.offset))
        has_more = has_more and source.offset < end
        after = bookmark._replace(text_cursor=source.cursor if has_more else None)
        with self.db.writing(path, *{run_id for run_id, _ in events}):
            if sources.revisions(self.db, [path])[path] != bookmark.revision:
                return True
            self._recorder.write_text(events, path)
            sources.save(self.db, [(path, after, problems)])
        return has_more

    def _read(self, source: Source, most_bytes: int) -> Batch:
        start = source.offset
        batch = source.read(most_bytes)
        self.bytes_read += source.offset - start
        source.mask_cursor(partial(self._as_stored, source.run_id))
        return batch

    def _as_stored(self, run_id: str, words: str) -> str:
        """Words that a cursor holds, such as a queued prompt, follow the rules of their run."""
        if self.state.is_forgotten(run_id):
            return ""
        return Redactor(self.settings.redact_patterns)(words) if self.db.is_shared else words
