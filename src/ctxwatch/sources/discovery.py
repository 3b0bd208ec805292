"""Finding transcripts."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ctxwatch.clients import TRANSCRIPT_CLIENTS
from ctxwatch.core.settings import Settings
from ctxwatch.formats.values import timestamp

LIVE_MS = 30 * 60 * 1000
_TAIL_BYTES = 1 << 15
_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]{20,35})"')
# What lies beside transcripts in a folder that was copied from a client's.
_COMPANIONS = (".meta.json", "journal.jsonl", "logs.json", "projects.json", "sessions-index.json")


class Folder(NamedTuple):
    path: str
    title: str
    is_transcript: Callable[[str], bool]


class Found(NamedTuple):
    path: str
    size: int
    modified_at: int
    stamp: str


def folders_of(settings: Settings) -> list[Folder]:
    """A team's store gets only what was named, so that nobody's own history lands there unasked."""
    if settings.database_url:
        return named_folders(*settings.transcripts)
    folders = [
        Folder(os.path.realpath(path), client.title, client.is_transcript)
        for client in TRANSCRIPT_CLIENTS.values()
        for path in client.folders()
    ]
    return list({f.path: f for f in folders + named_folders(*settings.transcripts)}.values())


def named_folders(*paths: str) -> list[Folder]:
    """Folders that may hold any client's transcripts."""
    real = (os.path.realpath(os.path.expanduser(path)) for path in paths)
    return [Folder(path, "any client", _may_be_transcript) for path in real]


def is_within(path: str, folders: list[Folder]) -> bool:
    return any((path + os.sep).startswith(os.path.join(each.path, "")) for each in folders)


def _may_be_transcript(path: str) -> bool:
    if path.endswith(_COMPANIONS) or os.path.basename(os.path.dirname(path)) == "tool-results":
        return False
    return path.endswith((".jsonl", ".json")) and not is_superseded(path)


def is_superseded(path: str) -> bool:
    """Whether a document has been carried on as a log of the same name."""
    return path.endswith(".json") and os.path.exists(path + "l")


def scan(folders: list[Folder]) -> list[Found]:
    """All transcripts, the latest changed first."""
    found = {each.path: each for folder in folders for each in scan_path(folder, folder.path)}
    return sorted(found.values(), key=lambda each: -each.modified_at)


def scan_path(folder: Folder, path: str) -> Iterator[Found]:
    """The transcripts at or under a path within a folder."""
    seen: set[tuple[int, int]] = set()
    waiting = [path]
    while waiting:
        path = waiting.pop()
        try:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and folder.is_transcript(path):
                yield Found(path, status.st_size, status.st_mtime_ns // 10**6, stamp_of(status))
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))  # links may lead in a circle
                with os.scandir(path) as entries:
                    waiting += [e.path for e in entries if e.is_dir() or ".json" in e.name]
        except OSError:
            continue


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def may_be_live(found: Found, now: int, running: dict[str, str]) -> bool:
    """By the times at the file's end: copying a history makes all of it look new."""
    if os.path.splitext(os.path.basename(found.path))[0] in running:
        return True
    if found.modified_at < now - LIVE_MS:
        return False
    try:
        with open(found.path, "rb") as file:
            file.seek(max(0, found.size - _TAIL_BYTES))
            times = _TIMESTAMP.findall(file.read(_TAIL_BYTES))
    except OSError:
        return True  # reading it will say what is wrong
    return max((timestamp(time.decode("latin-1")) for time in times), default=now) >= now - LIVE_MS


def running_sessions() -> dict[str, str]:
    return {
        k: v for client in TRANSCRIPT_CLIENTS.values() for k, v in client.running_sessions().items()
    }
