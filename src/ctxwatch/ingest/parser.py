"""The half of an import that needs no store: from a source and its bookmark to the next batch."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import NamedTuple

from ctxwatch.core.names import without_titles
from ctxwatch.core.state import State
from ctxwatch.core.wording import Redact
from ctxwatch.formats.source import BATCH_BYTES, READER_VERSION, Batch, Bookmark, Source
from ctxwatch.sources.opening import open_source

# What one transaction takes of a history. With less, the commits would cost more than the rows.
GROUP_BYTES = 4 * BATCH_BYTES


class Update(NamedTuple):
    """A batch, and where its source stands after it."""

    path: str
    batch: Batch
    after: Bookmark
    problems: list[str]

    @property
    def run_ids(self) -> set[str]:
        return {run_id for run_id, _ in self.batch.events}


def can_resume(source: Source, bookmark: Bookmark) -> bool:
    is_current = bookmark.reader_version >= READER_VERSION
    return is_current and source.continues(bookmark.stamp, bookmark.fingerprint)


def blocks_of(sizes: Iterable[tuple[str, int]], most_sources: int) -> Iterator[list[str]]:
    """Cuts a list of paths, each with its size, into stretches of about one group."""
    block: list[str] = []
    block_bytes = 0
    for path, size in sizes:
        if block and (block_bytes + size > GROUP_BYTES or len(block) == most_sources):
            yield block
            block, block_bytes = [], 0
        block.append(path)
        block_bytes += size
    yield block


class Parser:
    """`redact` is for the words that a cursor holds, such as a queued prompt.

    Without `takes_titles`, a run gets its title only when its text is stored.
    """

    def __init__(self, state: State, redact: Redact, takes_titles: bool) -> None:
        self._state, self._redact = state, redact
        self._takes_titles = takes_titles
        self.bytes_read = 0

    def next_update(
        self, path: str, bookmark: Bookmark, with_text: bool, most_bytes: int
    ) -> Update | None:
        """None if the source has nothing new."""
        behind = bookmark.text_cursor
        if behind is None and not with_text:
            behind = deepcopy(bookmark.cursor) or {}
        with open_source(path, bookmark.cursor, keeps_text=behind is None) as source:
            if (stamp := source.stamp()) == bookmark.stamp or source.is_backup(bookmark.stamp):
                return None
            if bookmark.cursor and not can_resume(source, bookmark):
                behind, source.keeps_text = (None if with_text else {}), with_text
                source.restart()
            batch = self.read(source, most_bytes)
            if not self._takes_titles:
                batch.events[:] = without_titles(batch.events)
            stamp = "" if batch.has_more else stamp
            after = Bookmark(bookmark.revision, stamp, source.fingerprint(), source.cursor, behind)
            return Update(path, batch, after, source.problems)

    def groups(self, unread: Mapping[str, bool]) -> Iterator[list[Update]]:
        """Reads sources from their start, in groups that each make one transaction.

        `unread` says of each whether its text is wanted. One that cannot be read is left out.
        Store each group before asking for the next, since reading on changes its cursors in place.
        """
        group: list[Update] = []
        run_ids, full_at = set[str](), self.bytes_read + GROUP_BYTES
        for path, with_text in unread.items():
            for update in self._updates(path, with_text):
                if not run_ids.isdisjoint(own := update.run_ids):  # two files hold one run
                    yield group
                    group, run_ids = [], set()
                group.append(update)
                run_ids |= own
                if self.bytes_read >= full_at or update.batch.has_more:
                    yield group
                    group, run_ids, full_at = [], set(), self.bytes_read + GROUP_BYTES
        if group:
            yield group

    def read(self, source: Source, most_bytes: int) -> Batch:
        start = source.offset
        batch = source.read(most_bytes)
        self.bytes_read += source.offset - start
        source.mask_cursor(partial(self._as_stored, source.run_id))
        return batch

    def _updates(self, path: str, with_text: bool) -> Iterator[Update]:
        bookmark = Bookmark()
        try:
            while update := self.next_update(path, bookmark, with_text, GROUP_BYTES):
                yield update
                if not update.batch.has_more:
                    return
                bookmark = update.after._replace(revision=bookmark.revision + 1)
        except OSError:
            return

    def _as_stored(self, run_id: str, words: str) -> str:
        return "" if self._state.is_forgotten(run_id) else self._redact(words)
