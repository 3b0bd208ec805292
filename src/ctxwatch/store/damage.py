"""Puts a new SQLite file in the place of a damaged one, which is kept, and tells the user.

A file and its -wal and -shm are three names that cannot move in one step. So whoever opens them
shares a lock that whoever moves them holds alone. Connections that are open already keep to the
old files, and SQLite deletes nothing by name once it sees that its file has moved.
"""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

from ctxwatch.core.files import data_folder, make_private_folder, read_text, write_private
from ctxwatch.store.database import StoreError

# A failing disk must not be filled with copies.
MAX_REBUILDS_PER_HOUR = 5

_FOLDER = "damaged"
_NOTE, _TOLD = "note.txt", "told"
_SIDE_FILES = ("-wal", "-shm", "-journal")
_UNFINISHED, _FINISHED = ".rebuilding", ".rebuilt"


def is_damage(error: Exception) -> bool:
    """Whether the file is corrupt, rather than locked, read-only, or on a full or failing disk."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return (
        code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or isinstance(error, UnicodeDecodeError)  # of a message that quotes the garbage
        or str(error).startswith(("Could not decode to UTF-8", "unsupported file format"))
    )


def create_privately(path: str) -> None:
    """SQLite would make the file readable by all. Its -wal and -shm files take on this mode."""
    folder = os.path.dirname(path)
    make_private_folder(folder)
    try:
        # Never open one that exists: closing it would drop this process's locks on it.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        if not os.access(path, os.R_OK | os.W_OK) or not os.access(folder, os.W_OK):
            raise StoreError(f"cannot write the store {path}: it is read-only") from None
    except OSError as error:
        raise StoreError(f"cannot create the store {path}: {error.strerror}") from error


def file_id(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def shared_lock(path: str, wait_s: float) -> Iterator[None]:
    """Held while opening the file, so that no process replaces it meanwhile."""
    while True:
        with _locked(path, wait_s, "BEGIN"):
            if not _is_half_replaced(path):
                yield
                return
        with exclusive_lock(path, wait_s):
            pass


@contextmanager
def exclusive_lock(path: str, wait_s: float) -> Iterator[None]:
    """Held while replacing the file, so that no other process opens or replaces it."""
    with _locked(path, wait_s, "BEGIN EXCLUSIVE"):
        if _is_half_replaced(path):
            kept = _kept_folders(os.path.dirname(path), os.path.basename(path))
            _finish(path, kept[-1] if kept else _new_folder(path))
        yield


def replace(path: str, finding: str, build: Callable[[str], str]) -> str:
    """The caller holds `exclusive_lock`. Returns the line for the user.

    `build` writes the new file at the path that it is given, and says what became of the contents.
    """
    _refuse_if_hopeless(path)
    unfinished = path + _UNFINISHED
    _remove(unfinished)
    try:
        outcome = build(unfinished)
        folder = _new_folder(path)
        kept = os.path.join(folder, os.path.basename(path))
        note = f"{finding}, and was rebuilt. The old file is kept as {kept}. {outcome}"
        try:
            write_private(os.path.join(folder, _NOTE), note.encode(errors="replace").decode())
            os.replace(unfinished, path + _FINISHED)
            os.rename(path, kept)  # which Windows refuses while another process has it open
        except BaseException:
            if not os.path.exists(kept):
                shutil.rmtree(folder)
            raise
    finally:
        _remove(unfinished)
        if os.path.exists(path):
            _remove(path + _FINISHED)
    _finish(path, folder)
    return note


def notes() -> dict[str, str]:
    """The line about each file that is kept, by its folder. The oldest first."""
    found = {}
    for folder in _kept_folders(data_folder()):
        with suppress(OSError, ValueError):
            if any(name.endswith(".db") for name in os.listdir(folder)):
                found[folder] = read_text(os.path.join(folder, _NOTE))
    return found


def told() -> set[str]:
    return {each for each in notes() if os.path.exists(os.path.join(each, _TOLD))}


def take_untold() -> Iterator[str]:
    """Notices of repairs, each returned once. The repairing process may have had no terminal."""
    for folder, note in notes().items():
        with suppress(OSError):
            os.close(os.open(os.path.join(folder, _TOLD), os.O_CREAT | os.O_EXCL, 0o600))
            yield note


@contextmanager
def _locked(path: str, wait_s: float, begin: str) -> Iterator[None]:
    """An empty database is a readers-writer lock on every platform, and a kill frees it."""
    lock = os.path.splitext(path)[0] + ".lock"
    create_privately(lock)
    if os.path.getsize(lock):
        os.truncate(lock, 0)  # what damaged the store may have struck it too
    with closing(sqlite3.connect(lock, timeout=wait_s, isolation_level=None)) as connection:
        for statement in ("PRAGMA journal_mode = MEMORY", begin, "PRAGMA schema_version"):
            connection.execute(statement).fetchall()
        yield


def _refuse_if_hopeless(path: str) -> None:
    folder, name = os.path.split(path)
    ages = [time.time() - os.path.getmtime(each) for each in _kept_folders(folder, name)]
    if sum(abs(age) < 3_600 for age in ages) >= MAX_REBUILDS_PER_HOUR:
        raise StoreError(
            f"that has happened {MAX_REBUILDS_PER_HOUR} times in an hour. Check the disk, and that"
            f" no other machine writes to it; then clear {os.path.join(folder, _FOLDER)}"
        )


def _is_half_replaced(path: str) -> bool:
    """Whoever was replacing it was killed."""
    return not os.path.exists(path) and os.path.exists(path + _FINISHED)


def _finish(path: str, folder: str) -> None:
    for suffix in _SIDE_FILES:
        with suppress(FileNotFoundError):
            os.rename(path + suffix, os.path.join(folder, os.path.basename(path) + suffix))
    os.rename(path + _FINISHED, path)


def _remove(path: str) -> None:
    for suffix in ("", *_SIDE_FILES):
        with suppress(FileNotFoundError):
            os.unlink(path + suffix)


def _new_folder(path: str) -> str:
    """Numbered, so that the order holds whatever the clock does."""
    parent, name = os.path.split(path)
    number = 1 + max(map(_number_of, _kept_folders(parent)), default=0)
    folder = os.path.join(parent, _FOLDER, f"{number}-{datetime.now(UTC):%Y-%m-%d}-{name}")
    make_private_folder(folder)
    return folder


def _kept_folders(parent: str, name: str = "") -> list[str]:
    try:
        with os.scandir(os.path.join(parent, _FOLDER)) as entries:
            paths = [each.path for each in entries if each.name.endswith(name)]
    except OSError:
        return []
    return sorted(filter(_number_of, paths), key=_number_of)


def _number_of(folder: str) -> int:
    number = os.path.basename(folder).partition("-")[0]
    return int(number) if number.isdecimal() else 0
