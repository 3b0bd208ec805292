"""JSON records out of a file that may be huge, damaged or half written."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from ctxwatch.events import Json

MAX_LINE_BYTES = 64 * 1024 * 1024
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES >> 20} MB"

Decoder = Callable[[bytes], Any]

_BLOCK_BYTES = 1 << 20
_SURROGATE_ESCAPE = re.compile(
    r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)
_raw_decode = json.JSONDecoder(strict=False).raw_decode


class Line(NamedTuple):
    end: int  # the offset after it
    records: list[Json]
    problem: str | None
    closed: bool  # by a line break


def read_lines(file: BinaryIO, decode: Decoder | None = None) -> Iterator[Line]:
    """The lines from the file's position on. A last line that is not whole yet is held back.

    `decode` is a fast, strict decoder; whatever it refuses gets a second, lenient try.
    """
    end = file.tell()
    while data := file.readline(_BLOCK_BYTES):
        if len(data) == _BLOCK_BYTES and data[-1] != 10:
            length, closed = _measure_long_line(file)
            if length > MAX_LINE_BYTES:
                if not closed:
                    return
                end += length
                file.seek(end)
                yield Line(end, [], TOO_LONG, True)
                continue
            file.seek(end)
            data = file.read(length)
        closed = data[-1:] == b"\n"
        end += len(data)
        records, problem = parse(data, decode)
        del data  # it may be 64 MB, and the caller has work to do on the records
        if problem and not closed:
            return
        yield Line(end, records, problem, closed)


def _measure_long_line(file: BinaryIO) -> tuple[int, bool]:
    """The length of a line whose first block was just read, without holding it in memory."""
    length = _BLOCK_BYTES
    while block := file.readline(_BLOCK_BYTES):
        length += len(block)
        if block[-1] == 10:
            return length, True
    return length, False


def parse(data: bytes, decode: Decoder | None = None) -> tuple[list[Json], str | None]:
    """The records in a line or document, and what is wrong with the rest of it."""
    try:
        if decode is not None:
            try:
                return [decode(data)], None
            except ValueError:
                pass
        return _parse_leniently(data)
    except RecursionError:
        return [], "nested too deeply"


def _parse_leniently(data: bytes) -> tuple[list[Json], str | None]:
    text = data.decode("utf-8", "replace").strip("\ufeff\0 \t\r\n")
    if "\\ud" in text or "\\uD" in text:
        # Half a surrogate pair parses, and then fails wherever it is written.
        text = _SURROGATE_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    records: list[Json] = []
    position = 0
    while position < len(text):
        try:
            record, position = _raw_decode(text, position)
        except ValueError:
            return records, "extra data after a record" if records else "not valid JSON"
        if type(record) is not dict:
            return records, "extra data after a record" if records else "not a JSON object"
        records.append(record)
        while text[position : position + 1].isspace():
            position += 1
    return records, None


def records_of(path: str) -> Iterator[Json]:
    """Every sound record of a file; none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            for line in read_lines(file):
                yield from line.records
    except OSError:
        return
