"""Tells which paths changed: through the system's notifications, or else by looking."""

import logging
import os
import queue
import threading
import time
from collections.abc import Iterable, Iterator

from ctxwatch.formats.source import Found, file_of
from ctxwatch.sources.discovery import Folder
from ctxwatch.sources.transcript import stamp_of

_NEW_FOLDER_CHECK_MS = 400
_STEP_MS = 50  # watchfiles wakes this often, also when idle
_LONGEST_BURST_MS = 100
_POLL_MS = 400
_MOST_POLLED = 200

# It warns of every timeout and interrupt, which would tear the live view.
logging.getLogger("watchfiles").setLevel(logging.ERROR)


class Poll:
    """Checks the most recently active files itself.

    macOS reports a change only when the writer closes the file, and Codex keeps its file open.
    """

    def __init__(self) -> None:
        self._stamps: dict[str, str] = {}  # the most recently active last
        self._databases: dict[str, list[str]] = {}  # each with its last two stamps
        self._checked_at = 0.0

    def watch_database(self, path: str) -> None:
        """Also one that does not exist yet. Its changes go to a log beside it, which stays open."""
        self._databases.setdefault(path, ["", ""])

    def watch(self, files: Iterable[Found]) -> None:
        for file in files:
            if (path := file_of(file.path)) != file.path:
                self.watch_database(path)
                continue
            self._stamps.pop(file.path, None)
            self._stamps[file.path] = file.stamp
        for path in list(self._stamps)[:-_MOST_POLLED]:
            del self._stamps[path]

    def changed(self) -> set[str]:
        if time.monotonic() - self._checked_at < _POLL_MS / 1000:
            return set()
        self._checked_at, paths = time.monotonic(), set()
        for path, stamp in list(self._stamps.items()):
            try:
                # A stamp that also stands for a client's reports never matches, and so is checked.
                paths |= {path} if stamp_of(os.stat(path)) != stamp else set()
            except OSError:
                del self._stamps[path]
        for path, stamps in self._databases.items():
            stamp = _stamp_if_there(path) + _stamp_if_there(f"{path}-wal")
            # Reported twice, since a commit shows only a moment after the log has grown.
            paths |= {path} if stamps != [stamp, stamp] else set()
            stamps[:] = stamps[1], stamp
        return paths


def _stamp_if_there(path: str) -> str:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ""


class Changes:
    """Watches folders, also those that do not exist yet, in a thread of its own."""

    def __init__(self, folders: list[Folder]) -> None:
        self._folders = [folder.path for folder in folders]
        self._paths: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def take(self, wait_s: float) -> set[str]:
        """Files and folders that changed. Waits up to so long for the first."""
        paths = set()
        try:
            paths.add(self._paths.get(timeout=wait_s))
            while True:
                paths.add(self._paths.get_nowait())
        except queue.Empty:
            return paths

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        polling = None  # None leaves it to watchfiles, which knows where notifications fail
        while not self._stopping.is_set():
            try:
                for path in self._watch(self._present(), polling):
                    self._paths.put(path)
            except FileNotFoundError:
                time.sleep(_STEP_MS / 1000)  # a folder went away just now
            except (OSError, RuntimeError):  # such as the system's limit on watches
                polling = True
                self._stopping.wait(_POLL_MS / 1000)

    def _present(self) -> dict[str, int]:
        """With each folder's id, as one that was made anew is no longer watched."""
        return {path: os.stat(path).st_ino for path in self._folders if os.path.exists(path)}

    def _watch(self, present: dict[str, int], polling: bool | None) -> Iterator[str]:
        """Until a folder comes or goes."""
        if not present:
            self._stopping.wait(_NEW_FOLDER_CHECK_MS / 1000)
            return
        import watchfiles

        is_first = True
        for changes in watchfiles.watch(
            *present,
            watch_filter=None,
            debounce=_LONGEST_BURST_MS,
            step=_STEP_MS,
            stop_event=self._stopping,
            rust_timeout=_NEW_FOLDER_CHECK_MS,
            yield_on_timeout=True,
            raise_interrupt=False,
            force_polling=polling,
            poll_delay_ms=_POLL_MS,
            ignore_permission_denied=True,
        ):
            paths = {path for _, path in changes}
            # Whatever was written before the watch began.
            yield from paths.union(present) if is_first else paths
            is_first = False
            if self._present() != present or not paths.isdisjoint(present):
                return
