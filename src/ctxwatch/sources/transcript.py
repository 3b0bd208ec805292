"""One transcript, read piece by piece: any client's format, from any earlier position."""

import os
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO

from ctxwatch.clients import TRANSCRIPT_CLIENTS
from ctxwatch.clients.base import TranscriptClient
from ctxwatch.core.events import Event, Json
from ctxwatch.core.files import decode
from ctxwatch.formats.jsonl import MAX_LINE_BYTES, TOO_LONG, Decoder, Line, parse, read_lines
from ctxwatch.formats.reader import Reader

UNKNOWN_FORMAT = "unknown format: not a transcript of " + ", ".join(
    client.title for client in TRANSCRIPT_CLIENTS.values()
)
MAX_NAMED_PROBLEMS = 50
_UTF16 = "it is UTF-16, which no client writes: save it as UTF-8"
_STEP_BYTES = 1 << 16
_WRITING_TAKES_S = 60  # until then, half a line is a line on its way

DecoderMaker = Callable[[tuple[str, ...]], Decoder]


class Transcript:
    """Reads events from where `position` stands, and keeps it up to date.

    The position is plain JSON. Stored together with the events read so far, it lets any process
    carry on without losing or repeating one.
    """

    def __init__(
        self,
        path: str,
        position: Json | None = None,
        decoder_for: DecoderMaker | None = None,
        *,
        keeps_text: bool = True,
        most_line_bytes: int = MAX_LINE_BYTES,
    ) -> None:
        """`decoder_for` makes a faster decoder than `json`, given the keys that are needed."""
        self._decoder_for = decoder_for
        self._keeps_text = keeps_text
        self._most_line_bytes = most_line_bytes
        self._decode: Decoder | None = None
        self.path = path
        self.position: Json = position or {"offset": 0, "line": 1, "problems": [], "reader": {}}
        self._reader: Reader | None = None
        if "client" in self.position:
            self._read_as(TRANSCRIPT_CLIENTS[self.position["client"]])

    @property
    def offset(self) -> int:
        return int(self.position["offset"])

    @property
    def problems(self) -> list[str]:
        return problems_at(self.position)

    def read(self, file: BinaryIO) -> Iterator[tuple[str, Event]]:
        """All the events that are left, each with its run id."""
        while True:
            stop = self.offset + _STEP_BYTES
            yield from self.read_until(file, stop)
            if self.offset < stop:
                return

    def read_until(self, file: BinaryIO, stop: int) -> list[tuple[str, Event]]:
        """The events of the lines that start before an offset. A document is read whole."""
        position = self.position
        if position["offset"] >= stop or "document" in position:
            return []
        file.seek(position["offset"])
        start, encoding = decode(b"" if position["offset"] else file.read(256), "replace")
        if encoding != "utf-8":  # as after PowerShell's `>`
            position["document"] = True
            lines: Iterator[Line] = iter([(os.fstat(file.fileno()).st_size, [], _UTF16, True)])
        elif _opens_a_document(start):
            position["document"] = True
            lines = _read_document(file)
        else:
            file.seek(position["offset"])
            lines = read_lines(file, lambda: self._decode, self._most_line_bytes)
        position["cut_short"] = False
        for end, records, problem, closed in lines:
            for record in records:
                if type(kind := record.get("type")) is str and not kind.islower():
                    record["type"] = kind.lower()  # else it would be passed over as a new kind
                if reader := self._reader or self._choose_reader(record):
                    try:
                        reader.read(record, position["line"])
                    except RecursionError:
                        self._note("skipped, nested too deeply")
                    except ValueError as error:
                        self._note(f"skipped, {error}")
                    while reader.problems:
                        self._note(reader.problems.pop(0))
            if problem:
                self._note(f"skipped, {problem}")
            position["offset"] = end
            position["line"] += closed
            if end >= stop:
                break
        else:
            status = os.fstat(file.fileno())
            is_stuck = status.st_mtime < time.time() - _WRITING_TAKES_S
            position["cut_short"] = is_stuck and position["offset"] < status.st_size
        return self._reader.take_events() if self._reader else []

    def skip_to(self, file: BinaryIO, offset: int) -> None:
        """Go on at the first line that starts after an offset."""
        file.seek(offset)
        while (block := file.readline(1 << 20)) and block[-1] != 10:
            pass
        self.position["offset"] = file.tell()

    def _choose_reader(self, record: Json) -> Reader | None:
        self.position["unknown"] = True
        for client in TRANSCRIPT_CLIENTS.values():
            if client.recognises(record):
                del self.position["unknown"]
                self.position["client"] = client.name
                self._read_as(client)
                break
        return self._reader

    def _read_as(self, client: TranscriptClient) -> None:
        self._reader = client.reader(self.path, self.position["reader"])
        self._reader.keeps_text = self._keeps_text
        self._decode = self._decoder_for(client.record_keys) if self._decoder_for else None

    def _note(self, problem: str) -> None:
        position = self.position
        if len(position["problems"]) < MAX_NAMED_PROBLEMS:
            place = "the document" if "document" in position else f"line {position['line']}"
            position["problems"].append(f"{place}: {problem}")
        else:
            position["more_problems"] = position.get("more_problems", 0) + 1


def problems_at(position: Json) -> list[str]:
    """What was skipped or not understood up to a position."""
    problems: list[str] = list(position["problems"])
    if "client" not in position and "document" not in position and problems:
        return [UNKNOWN_FORMAT]
    if "unknown" in position:
        return [UNKNOWN_FORMAT]
    if "more_problems" in position:
        problems.append(f"and {position['more_problems']:,} more lines")
    if position.get("cut_short"):
        problems.append(f"line {position['line']}: skipped, cut short at the end of the file")
    return problems


def _opens_a_document(start: str) -> bool:
    """Whether a file is one indented JSON document, as against a record per line."""
    first, _, rest = start.lstrip().partition("\n")
    return first.strip() == "{" and not rest.startswith("{")


def _read_document(file: BinaryIO) -> Iterator[Line]:
    size = os.fstat(file.fileno()).st_size
    file.seek(0)
    records, problem = parse(file.read(size)) if size <= MAX_LINE_BYTES else ([], TOO_LONG)
    yield size, records, problem, True
