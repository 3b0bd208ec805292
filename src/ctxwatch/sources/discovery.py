"""Finding transcripts."""

import os
import re
import stat
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ctxwatch.clients import all_agents
from ctxwatch.clients.base import Agent
from ctxwatch.core.settings import Settings
from ctxwatch.formats.compressed import SUFFIX
from ctxwatch.formats.source import Found, file_of
from ctxwatch.formats.values import timestamp
from ctxwatch.sources import questions
from ctxwatch.sources.opening import ending_of, first_run_in
from ctxwatch.sources.told_usage import with_reports
from ctxwatch.sources.transcript import stamp_of

LIVE_MS = 30 * 60 * 1000
_TAIL_BYTES = 1 << 15
_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]{20,35})"')


class Folder(NamedTuple):
    path: str
    agent: Agent | None = None  # None for one that may hold any client's transcripts

    @property
    def title(self) -> str:
        return self.agent.title if self.agent else "any client"

    def is_transcript(self, path: str) -> bool:
        if self.agent:
            return self.agent.is_transcript(path)
        if owner_of_database(path):
            return True
        if os.path.basename(os.path.dirname(path)) in _side_files() or path.endswith(_side_files()):
            return False
        is_carried_on = path.endswith(".json") and os.path.exists(f"{path}l")
        return path.removesuffix(SUFFIX).endswith((".jsonl", ".json")) and not is_carried_on


def folders_of(settings: Settings) -> list[Folder]:
    """A team's store gets only what was named, so that nobody's own history lands there unasked."""
    if settings.database_url:
        return named_folders(*settings.transcripts)
    folders = [
        Folder(os.path.realpath(path), agent) for agent in all_agents() for path in agent.folders()
    ]
    return list({f.path: f for f in folders + named_folders(*settings.transcripts)}.values())


def named_folders(*paths: str) -> list[Folder]:
    """Folders that may hold any client's transcripts."""
    real = (os.path.realpath(os.path.expanduser(path)) for path in paths)
    return [Folder(path) for path in real]


def is_within(path: str, folders: list[Folder]) -> bool:
    return any((path + os.sep).startswith(os.path.join(each.path, "")) for each in folders)


@cache
def _side_files() -> tuple[str, ...]:
    return tuple(name for agent in all_agents() for name in agent.side_files)


def owner_of_database(path: str) -> Agent | None:
    is_json = path.endswith((".json", ".jsonl"))  # nearly every file, and quickly told
    return None if is_json else next((a for a in all_agents() if a.is_database(path)), None)


def is_there(key: str) -> bool:
    """Whether a transcript, or a session of a database, can still be found."""
    file = file_of(key)
    if file == key:
        return os.path.exists(key)
    return any(found.path == key for found in scan_path(Folder(file), file))


def key_for(path: str) -> str:
    """A path as the user typed it. A database stands for its latest session that is no subagent."""
    if not owner_of_database(path):
        return path
    keys = [found.path for found in scan([Folder(path)])]
    runs = zip(keys, map(first_run_in, keys), strict=True)
    return next((key for key, run in runs if run and not run.parent_id), f"{path}#")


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
                file = Found(path, status.st_size, status.st_mtime_ns // 10**6, stamp_of(status))
                agent = folder.agent or owner_of_database(path)
                for each in [agent] if agent else all_agents():
                    if run_id := each.told_run_of(path):
                        file = file._replace(stamp=with_reports(file.stamp, run_id))
                yield from agent.sessions_in(file) if agent else (file,)
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))  # links may lead in a circle
                with os.scandir(path) as entries:
                    waiting += [
                        e.path for e in entries if e.is_dir() or folder.is_transcript(e.path)
                    ]
        except OSError:
            continue


def may_be_live(found: Found, now: int, running: dict[str, str]) -> bool:
    """By the times in its last records.

    The file's own time misleads both ways: copying a history makes all of it look new, and Windows
    leaves it unchanged while a client keeps the file open.
    """
    if os.path.splitext(os.path.basename(found.path))[0] in running:
        return True
    is_recent = found.modified_at >= now - LIVE_MS
    if found.path.endswith(SUFFIX) and not is_recent:
        return False
    at = last_record_at(found.path, _TAIL_BYTES if is_recent else _TAIL_BYTES // 4)
    return is_recent if at is None else at >= now - LIVE_MS


def last_record_at(path: str, tail_bytes: int = _TAIL_BYTES) -> int | None:
    times = _TIMESTAMP.findall(ending_of(path, tail_bytes))
    return max((timestamp(time.decode("latin-1")) for time in times), default=None)


def running_sessions() -> dict[str, str]:
    """By id, each with its activity: "busy", "idle" or "waiting" for the user, where known."""
    asking = {
        question.run_id: "waiting"
        for question in questions.pending()
        if (last_record_at(question.transcript) or 0) <= question.at
    }
    return asking | {k: v for agent in all_agents() for k, v in agent.running_sessions().items()}
