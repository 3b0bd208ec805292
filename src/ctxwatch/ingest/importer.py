"""Brings the store up to date with a source, a batch at a time.

A batch's rows and the cursor after it are one transaction, so a kill loses and doubles nothing.
Batches are parsed outside the write lock; if another process was quicker, ours is thrown away.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.formats.source import BATCH_BYTES, Bookmark
from ctxwatch.ingest.parser import Parser, Update, blocks_of, can_resume
from ctxwatch.ingest.recorder import OvertakenError, Recorder, RunBatch
from ctxwatch.redact import Redactor
from ctxwatch.sources.discovery import is_within, named_folders
from ctxwatch.sources.opening import open_source
from ctxwatch.store import sources
from ctxwatch.store.database import Database, RefusedError
from ctxwatch.store.waiting import GaveUpError, has_given_up

_MOST_CACHED = 200
_GROUP_SOURCES = 400
_GROUP_IN_A_TEAM = 100  # each takes two of PostgreSQL's few thousand locks


class Unread(NamedTuple):
    """A source that the store has never seen."""

    size: int
    with_text: bool


class Importer:
    def __init__(
        self, db: Database, settings: Settings, state: State, *, takes_titles: bool = True
    ) -> None:
        self.db = db
        self.settings = settings
        self.state = state
        redact = Redactor(settings.redact_patterns) if db.is_shared else str
        self._parser = Parser(state, redact, takes_titles)
        self._recorder = Recorder.on(db, settings, state)
        # The bookmarks of live runs, since loading one costs more than reading a few lines.
        self._cached: dict[str, Bookmark] = {}
        self._named_folders = named_folders(*settings.transcripts)

    @property
    def bytes_read(self) -> int:
        return self._parser.bytes_read

    def read_batch(self, path: str, with_text: bool) -> bool:
        """Read one batch. True if more is left. Text is stored in order: see `read_text`."""
        return self._guarded(path, lambda: self._read_batch(path, with_text))

    def read_together(self, paths: Collection[str], with_text: bool) -> set[str]:
        """As `read_batch`, for many small batches in one transaction.

        Returns the sources that have nothing left. Any that is in trouble stays as it was.
        """
        updates: list[Update] = []
        run_ids, most_bytes = set[str](), self.bytes_read + BATCH_BYTES
        known = {path: self._cached.pop(path) for path in paths if path in self._cached}
        known |= sources.load(self.db, [p for p in paths if p not in known and self._may_read(p)])
        for path, bookmark in known.items():
            if self.bytes_read > most_bytes:
                break
            with suppress(OSError):
                update = self._parser.next_update(path, bookmark, with_text, BATCH_BYTES)
                if update and run_ids.isdisjoint(update.run_ids):  # else two files hold one run
                    updates.append(update)
                    run_ids |= update.run_ids
        updates = self._try_to_store(self._recorder, updates)
        for path, _, after, _ in updates:
            self._cached[path] = after._replace(revision=after.revision + 1)
        for path in list(self._cached)[:-_MOST_CACHED]:
            del self._cached[path]
        return {update.path for update in updates if not update.batch.has_more}

    def read_new(self, unread: Mapping[str, Unread], in_parallel: bool) -> Iterator[list[Update]]:
        """Read these sources, by path. The store comes out the same `in_parallel`.

        It yields what each transaction has stored. A source that is in trouble, or that something
        else has begun to read, is left unfinished for `read_batch`.
        """
        most = _GROUP_IN_A_TEAM if self.db.is_shared else _GROUP_SOURCES
        sizes = ((path, each.size) for path, each in unread.items() if self._may_read(path))
        blocks = [{path: unread[path].with_text for path in b} for b in blocks_of(sizes, most)]
        if in_parallel and not self.db.is_shared:  # a team's state needs the database
            from ctxwatch.ingest.parser_process import groups_from_children  # slow to import

            groups = groups_from_children(self._parser, blocks)
        else:
            groups = (group for block in blocks for group in self._parser.groups(block))
        recorder = Recorder.on(self.db, self.settings, self.state)
        recorder.consult = cache(recorder.consult)  # the clients' settings are read once for all
        generation, lost = self.db.file_generation(), set[str]()
        for group in groups:
            if has_given_up() or self.db.file_generation() != generation:
                return
            # A batch builds on the one before, so once one is dropped, the rest of its file is too.
            stored = self._try_to_store(recorder, [each for each in group if each.path not in lost])
            lost |= {each.path for each in group} - {each.path for each in stored}
            yield stored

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
        update = self._parser.next_update(path, self._bookmark(path), with_text, BATCH_BYTES)
        try:
            if update is None:
                return False
            return not self._store(self._recorder, [update]) or update.batch.has_more
        except OvertakenError:
            with self.db.writing(path):
                sources.save(self.db, [(path, Bookmark(self._bookmark(path).revision), [])])
            return True

    def _try_to_store(self, recorder: Recorder, updates: list[Update]) -> list[Update]:
        """Stores none if one is refused. `read_batch` then finds out which, and why."""
        try:
            return self._store(recorder, updates)
        except (OSError, OvertakenError, RefusedError, GaveUpError):
            return []

    def _store(self, recorder: Recorder, updates: list[Update]) -> list[Update]:
        """Returns those that it stored."""
        if not updates:
            return []
        paths = [update.path for update in updates]
        source_of = {run_id: each.path for each in updates for run_id in each.run_ids}
        with self.db.writing(*paths, *source_of):
            revisions = sources.revisions(self.db, paths)
            updates = [each for each in updates if each.after.revision == revisions[each.path]]
            batches = (
                RunBatch(run_id, list(map(itemgetter(1), pairs)))
                for each in updates
                for run_id, pairs in groupby(each.batch.events, itemgetter(0))
            )
            recorder.write_all(batches, sources=source_of)
            sources.save(self.db, [(each.path, each.after, each.problems) for each in updates])
        return updates

    def _read_text(self, path: str) -> bool:
        """A second cursor follows the first, and stops where that stands."""
        bookmark = self._bookmark(path)
        if bookmark.text_cursor is None or bookmark.cursor is None:
            return False
        with open_source(path, bookmark.cursor) as source:
            if not can_resume(source, bookmark):
                return self._read_batch(path, with_text=True)
            end, problems = source.offset, source.problems
            source.restart(bookmark.text_cursor)
            events, has_more = self._parser.read(source, min(BATCH_BYTES, end - source.offset))
        has_more = has_more and source.offset < end
        after = bookmark._replace(text_cursor=source.cursor if has_more else None)
        with self.db.writing(path, *{run_id for run_id, _ in events}):
            if sources.revisions(self.db, [path])[path] != bookmark.revision:
                return True
            self._recorder.write_text(events, path)
            sources.save(self.db, [(path, after, problems)])
        return has_more
