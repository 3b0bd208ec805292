"""What is left to read, and in which order: live runs, then older numbers, then text."""

from collections.abc import Iterable

from ctxwatch.analysis.limits import gather_evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import all_agents
from ctxwatch.core.events import now
from ctxwatch.formats.source import Found
from ctxwatch.ingest.importer import Importer
from ctxwatch.sources.discovery import may_be_live, running_sessions
from ctxwatch.sources.tail import END_BYTES, monitors_from_ends
from ctxwatch.store import sources
from ctxwatch.store.sources import Progress

READING_LIVE = "Reading live runs"
_UNREAD = Progress("", 0, 0)
_MOST_PEEKED = 2_000  # of the unread files, the latest whose ends are checked for recent records
_MOST_TOGETHER = 100
_SMALL_BYTES = 128 << 10


class Backlog:
    def __init__(self, importer: Importer, *, with_text: bool) -> None:
        self._importer = importer
        self._with_text = with_text
        # Each maps a path to its unread bytes.
        self._live: dict[str, int] = {}
        self._older: dict[str, int] = {}
        self._text: dict[str, int] = {}
        self._previews: dict[str, list[Monitor]] = {}
        self.done_bytes = 0

    @property
    def left_bytes(self) -> int:
        return sum(sum(queue.values()) for queue in (self._live, self._older, self._text))

    @property
    def stage(self) -> str | None:
        if self._live or self._older:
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
            is_live = False
            if stamp != found.stamp:
                has_grown = progress is not None
                is_live = has_grown and just_changed
                if not is_live and (has_grown or age < _MOST_PEEKED):
                    is_live = may_be_live(found, now(), running)
                self._older.pop(path, None)
                (self._live if is_live or path in self._live else self._older)[path] = unread
            is_put_off = stamp != found.stamp and not is_live
            if self._with_text and (text_bytes < read_bytes or is_put_off):
                self._text[path] = max(0, found.size - text_bytes)
            self._previews.pop(path, None)
        self._promote_parents()

    def _promote_parents(self) -> None:
        """A session that waits for its subagents is live too."""
        for parent in [agent.parent_file(path) for agent in all_agents() for path in self._live]:
            if parent and parent in self._older:
                self._live[parent] = self._older.pop(parent)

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
        for queue in (self._live, self._older, self._text):
            if queue:
                self._step(queue, next(iter(queue)))
                return True
        return False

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
