"""A session in a file of JSON, in any agent's format: a record per line, or one document."""

import os
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, BinaryIO, TypedDict

from ctxwatch.clients import agent_named, all_agents
from ctxwatch.clients.base import Agent
from ctxwatch.core.events import Json, blake2b
from ctxwatch.core.files import decode
from ctxwatch.formats.compressed import SUFFIX, open_unpacked
from ctxwatch.formats.jsonl import MAX_LINE_BYTES, TOO_LONG, Decoder, Line, parse, read_lines
from ctxwatch.formats.reader import Reader
from ctxwatch.formats.source import BATCH_BYTES, Batch, Source

MAX_NAMED_PROBLEMS = 50
_UTF16 = "it is UTF-16, which no client writes: save it as UTF-8"
_PACKED_BATCHES = 32
_FINGERPRINT_BYTES = 4_096
_WRITING_TAKES_S = 60  # until then, an unfinished last line may still be being written


class Transcript(Source):
    """Its cursor holds the byte offset, the line number, the problems and the reader's state."""

    def __init__(
        self,
        key: str,
        cursor: Json | None = None,
        *,
        keeps_text: bool = True,
        hook_of: str | None = None,
    ) -> None:
        super().__init__(key, cursor, keeps_text=keeps_text)
        self._hook_of, self._is_fast = hook_of, not hook_of
        self._is_packed = key.endswith(SUFFIX)
        self._status = os.stat(key)
        self._opened: BinaryIO | None = None

    @property
    def _file(self) -> BinaryIO:
        """Opened only when needed: a compressed file takes time, and its stamp often suffices."""
        self._opened = self._opened or open_unpacked(self.key)
        return self._opened

    def __exit__(self, *_: object) -> None:
        if self._opened:
            self._opened.close()

    def restart(self, cursor: Json | None = None) -> None:
        self.cursor = cursor or {"offset": 0, "line": 1, "problems": [], "reader": {}}
        self._reader: Reader | None = None
        if "client" in self.cursor:
            agent = agent_named(name := self.cursor["client"])
            if agent is None:  # the cursor stays, for the newer ctxwatch that made it
                raise OSError(0, f"this ctxwatch does not know the client {name!r}: upgrade it")
            self._read_as(agent)

    @property
    def problems(self) -> list[str]:
        cursor = self.cursor
        problems: list[str] = list(cursor["problems"])
        is_unread = "client" not in cursor and "document" not in cursor
        if "unknown" in cursor or (is_unread and problems):
            titles = ", ".join(agent.title for agent in all_agents() if agent.has_runs)
            return [f"unknown format: not a transcript of {titles}"]
        if "more_problems" in cursor:
            problems.append(f"and {cursor['more_problems']:,} more lines")
        if cursor.get("cut_short"):
            problems.append(f"line {cursor['line']}: skipped, cut short at the end of the file")
        return problems

    def stamp(self) -> str:
        return stamp_of(self._status)

    def fingerprint(self) -> str:
        """Of the start and the end of what was read: file ids get reused, and forks start alike."""
        length, digest = min(self.offset, _FINGERPRINT_BYTES), blake2b(digest_size=12)
        for start in (0, self.offset - length):
            self._file.seek(start)
            digest.update(self._file.read(length))
        return digest.hexdigest()

    def continues(self, stamp: str, fingerprint: str) -> bool:
        was, is_now = stamp.split(), stamp_of(self._status).split()
        is_rewritten = was and (was[0] != is_now[0] or was[1] == is_now[1])  # its id, or its size
        if was != is_now and (is_rewritten or "document" in self.cursor):
            return False
        return super().continues(stamp, fingerprint)

    def is_backup(self, stamp: str) -> bool:
        """Restoring keeps a file's old time, where cutting it short gives it a new one."""
        if not stamp:
            return False
        _, size, modified = map(int, stamp.split())
        return self._status.st_size < size and self._status.st_mtime_ns < modified

    def read(self, most_bytes: int) -> Batch:
        """A document is read whole."""
        # Each batch unpacks a compressed file anew, so its batches are larger.
        if self._is_packed and most_bytes >= BATCH_BYTES:
            most_bytes = _PACKED_BATCHES * BATCH_BYTES
        file, cursor, stop = self._file, self.cursor, self.offset + most_bytes
        if most_bytes <= 0 or "document" in cursor:
            return Batch([], False)
        file.seek(cursor["offset"])
        start, encoding = decode(b"" if cursor["offset"] else file.read(256), "replace")
        if encoding != "utf-8":  # as after PowerShell's `>`
            cursor["document"] = True
            lines: Iterator[Line] = iter([(self._size(), [], _UTF16, True)])
        elif _opens_a_document(start):
            cursor["document"] = True
            lines = _read_document(file)
        else:
            # Importing the fast decoder pays a hook only from about a megabyte on.
            self._is_fast |= min(stop, self._size()) - self.offset >= BATCH_BYTES
            decoder = self._fast_decoder if self._is_fast else lambda: None
            file.seek(cursor["offset"])
            lines = read_lines(file, decoder, shortens=bool(self._hook_of))
        cursor["cut_short"] = False
        for end, records, problem, closed in lines:
            for record in records:
                if type(kind := record.get("type")) is str and not kind.islower():
                    record["type"] = kind.lower()  # else it would be passed over as a new kind
                if reader := self._reader or self._choose_reader(record):
                    try:
                        reader.read(record, cursor["line"])
                    except RecursionError:
                        self._note("skipped, nested too deeply")
                    except ValueError as error:
                        self._note(f"skipped, {error}")
                    while reader.problems:
                        self._note(reader.problems.pop(0))
            if problem:
                self._note(f"skipped, {problem}")
            cursor["offset"] = end
            cursor["line"] += closed
            if end >= stop:
                break
        else:
            is_stuck = self._status.st_mtime < time.time() - _WRITING_TAKES_S
            cursor["cut_short"] = is_stuck and cursor["offset"] < self._size()
        has_more = self.offset >= stop and "document" not in cursor
        return Batch(self._reader.take_events() if self._reader else [], has_more)

    def skip_to_last(self, tail_bytes: int) -> bool:
        if (start := self._size() - tail_bytes) <= self.offset:
            return False
        self._file.seek(start)
        while (block := self._file.readline(1 << 20)) and block[-1] != 10:
            pass
        self.cursor["offset"] = self._file.tell()
        if self._reader:
            self._reader.skip_ahead()
        return True

    def ending(self, most_bytes: int) -> bytes:
        self._file.seek(max(0, self._size() - most_bytes))
        return self._file.read(most_bytes)

    @property
    def run_id(self) -> str:
        return self._reader.run_id if self._reader else ""

    def mask_cursor(self, redact: Callable[[str], str]) -> None:
        if self._reader:
            self._reader.mask_state(redact)

    def _size(self) -> int:
        return self._file.seek(0, os.SEEK_END) if self._is_packed else self._status.st_size

    def _fast_decoder(self) -> Decoder | None:
        return _decoder_of(self._reader.KEYS) if self._reader else None

    def _choose_reader(self, record: Json) -> Reader | None:
        """Formats overlap, so the client whose hook or folder this is gets the first try."""
        own = agent_named(self._hook_of or "")
        if own and own.recognises(record):
            fitting = [own]
        else:
            fitting = [each for each in all_agents() if each.recognises(record)]
        if len(fitting) > 1:
            fitting.sort(key=lambda each: not self.key.startswith(tuple(each.folders())))
        if fitting:
            self.cursor.pop("unknown", None)
            self.cursor["client"] = fitting[0].name
            self._read_as(fitting[0])
        else:
            self.cursor["unknown"] = True
        return self._reader

    def _read_as(self, agent: Agent) -> None:
        self._reader = agent.reader_type()(self.key, self.cursor["reader"])
        self._reader.keeps_text = self.keeps_text

    def _note(self, problem: str) -> None:
        cursor = self.cursor
        if len(cursor["problems"]) < MAX_NAMED_PROBLEMS:
            place = "the document" if "document" in cursor else f"line {cursor['line']}"
            cursor["problems"].append(f"{place}: {problem}")
        else:
            cursor["more_problems"] = cursor.get("more_problems", 0) + 1


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


@cache
def _decoder_of(keys: tuple[str, ...]) -> Decoder:
    """msgspec builds only the top-level values that a client's reader looks at."""
    import msgspec

    record: Any = TypedDict("record", dict.fromkeys(keys, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(record).decode


def _opens_a_document(start: str) -> bool:
    """Whether a file is one indented JSON document, as against a record per line."""
    first, _, rest = start.lstrip().partition("\n")
    return first.strip() == "{" and not rest.startswith("{")


def _read_document(file: BinaryIO) -> Iterator[Line]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    records, problem = parse(file.read(size)) if size <= MAX_LINE_BYTES else ([], TOO_LONG)
    yield size, records, problem, True
