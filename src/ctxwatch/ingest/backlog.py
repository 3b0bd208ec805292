"""What is left to read, and in which order: live runs, then older numbers, then text."""

import os
from collections.abc import Generator, Iterable

from ctxwatch.analysis.limits import gather_evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import all_agents
from ctxwatch.core.events import now
from ctxwatch.formats.source import Found
from ctxwatch.ingest.importer import Importer, Unread
from ctxwatch.sources.discovery import may_be_live, running_sessions
from ctxwatch.sources.tail import END_BYTES, monitors_from_ends
from ctxwatch.store import sources
from ctxwatch.store.sources import Progress

READING_LIVE = "Reading live runs"
_UNREAD = Progress("", 0, 0)
_MOST_PEEKED = 2_000  # of the unread files, the latest whose ends are checked for recent records
_MOST_TOGETHER = 100
_SMALL_BYTES = 256 << 10
# From about a third of a second's parsing on, more processes pay for their start.
_PARALLEL_BYTES, _PARALLEL_SOURCES = 64 << 20, 2_000


class Backlog:
    """With `numbers_first`, all numbers are there sooner, but large files are read twice."""

    def __init__(self, importer: Importer, *, with_text: bool, numbers_first: bool = False) -> None:
        self._importer = importer
        self._with_text = with_text
        self._numbers_first = numbers_first
        # Each maps a path to its unread bytes.
        self._live: dict[str, int] = {}
        self._older: dict[str, int] = {}
        self._new: dict[str, int] = {}  # not live, and never read before
        self._text: dict[str, int] = {}
        self._reading_new: Generator[bool, None, None] | None = None
        self._previews: dict[str, list[Monitor]] = {}
        self.done_bytes = 0

    def close(self) -> None:
        """Ends the processes that may be parsing ahead."""
        if self._reading_new:
            self._reading_new.close()
            self._reading_new = None

    @property
    def left_bytes(self) -> int:
        queues = (self._live, self._older, self._new, self._text)
        return sum(sum(queue.values()) for queue in queues)

    @property
    def stage(self) -> str | None:
        if self._live or self._older or self._new:
            return READING_LIVE if self._live else "Reading history"
        return "Storing text" if self._text else None

    @property
    def live_paths(self) -> list[str]:
        return list(self._live)

    @property
    def previews(self) -> list[Monitor]:
        """Gauges of live runs that the store has not caught up with."""
        return [monitor for monitors in self._previews.values() for monitor in monitors]

    def add(self, files: Iterable[Found], *, just_changed: bool = False) -> None:
        files = list(files)
        paths = [found.path for found in files] if just_changed else None
        known = sources.progress(self._importer.db, paths)
        running = {} if just_changed else running_sessions()
        for age, found in enumerate(files):
            path = found.path
            progress = known.get(path)
            stamp, read_bytes, text_bytes = progress or _UNREAD
            unread = found.size - read_bytes if found.size >= read_bytes else found.size
            is_text_behind = text_bytes < read_bytes
            if stamp != found.stamp:
                has_grown = progress is not None
                is_live = path in self._live or (has_grown and just_changed)
                if not is_live and (has_grown or age < _MOST_PEEKED):
                    is_live = may_be_live(found, now(), running)
                is_new = not just_changed and (not has_grown or path in self._new)
                queue = self._live if is_live else self._new if is_new else self._older
                self._move(path, queue, unread)
                is_text_behind |= not is_live and not (is_new and self._takes_text(path))
            if self._with_text and is_text_behind:
                self._text[path] = max(0, found.size - text_bytes)
            self._previews.pop(path, None)
        self._promote_parents()
        if not self._new:
            self.close()

    def _move(self, path: str, queue: dict[str, int], unread: int) -> None:
        self._older.pop(path, None)
        self._new.pop(path, None)
        queue[path] = unread

    def _takes_text(self, path: str) -> bool:
        """Whether a new source's text is read along with its numbers."""
        return self._with_text and (not self._numbers_first or self._new[path] <= _SMALL_BYTES)

    def _promote_parents(self) -> None:
        """A session that waits for its subagents is live too."""
        for parent in [agent.parent_file(path) for agent in all_agents() for path in self._live]:
            if parent and (unread := self._older.get(parent, self._new.get(parent))) is not None:
                self._move(parent, self._live, unread)

    def catch_up_live(self, most_bytes: int) -> None:
        """Read live runs, the nearest to done first. Past the budget, read only their ends."""
        self._read_small_together()
        for path in sorted(self._live, key=self._live.__getitem__):
            unread = self._live[path]
            if unread <= max(most_bytes, END_BYTES):
                most_bytes -= unread
                while path in self._live:
                    self._step(self._live, path)
            elif path not in self._previews:
                importer = self._importer
                evidence = gather_evidence(importer.settings, importer.state)
                self._previews[path] = monitors_from_ends(path, evidence)

    def step(self) -> bool:
        """Read one batch. False if nothing was left."""
        if queue := self._live or self._older:
            self._step(queue, next(iter(queue)))
        elif self._new:
            self._reading_new = self._reading_new or self._read_new()
            if not next(self._reading_new, False):
                self.close()
        elif self._text:
            self._step(self._text, next(iter(self._text)))
        else:
            return False
        return True

    def _read_new(self) -> Generator[bool, None, None]:
        """Reads all of `_new`, and yields after each transaction.

        A source that it cannot finish moves to `_older`, to be read by itself.
        """
        unread = {path: Unread(size, self._takes_text(path)) for path, size in self._new.items()}
        is_long = sum(self._new.values()) >= _PARALLEL_BYTES or len(unread) >= _PARALLEL_SOURCES
        offsets: dict[str, int] = {}
        for stored in self._importer.read_new(unread, is_long and (os.cpu_count() or 1) > 1):
            for path, batch, after, _ in (each for each in stored if each.path in self._new):
                before, offsets[path] = offsets.get(path, 0), (after.cursor or {})["offset"]
                done = min(self._new[path], offsets[path] - before)
                self.done_bytes += done
                self._new[path] -= done
                if not batch.has_more:
                    self.done_bytes += self._new.pop(path)
            if self._new:
                yield True
        for path in (path for path in unread if path in self._new):
            self._move(path, self._older, self._new[path])
            if self._with_text:
                self._text.setdefault(path, self._older[path])

    def _read_small_together(self) -> None:
        """With many agents at work, a transaction for each would take most of the time."""
        small = [path for path, unread in self._live.items() if unread <= _SMALL_BYTES]
        for start in range(0, len(small) if len(small) > 1 else 0, _MOST_TOGETHER):
            some = small[start : start + _MOST_TOGETHER]
            for path in self._importer.read_together(some, self._with_text):
                self.done_bytes += self._live.pop(path)
                self._previews.pop(path, None)

    def _step(self, queue: dict[str, int], path: str) -> None:
        importer = self._importer
        before = importer.bytes_read
        if queue is self._text:
            has_more = importer.read_text(path)
        else:
            has_more = importer.read_batch(path, self._with_text and queue is self._live)
        done = min(queue[path], importer.bytes_read - before) if has_more else queue[path]
        self.done_bytes += done
        queue[path] -= done
        if not has_more:
            del queue[path]
            if queue is self._live:
                self._previews.pop(path, None)
