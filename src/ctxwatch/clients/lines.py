"""JSON records out of a file that may be huge, damaged or half written."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from ctxwatch.clients.value_limit import TOO_MANY_VALUES, has_too_many_values
from ctxwatch.events import Json

MAX_LINE_BYTES = 64 * 1024 * 1024
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES >> 20} MB"
TOO_DEEP = "nested too deeply"

Decoder = Callable[[bytes], Any]
# The offset after it, its records, what is wrong with it, and whether a line break closes it.
Line = tuple[int, list[Json], str | None, bool]

_BLOCK_BYTES = 1 << 20
_GIANT_TEXT_BYTES = 8 << 20
NARROWED = f"a text of over {_GIANT_TEXT_BYTES >> 20} MB is kept with ? for what is not ASCII"
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'  # unclosed too, or each quote within would start a new search
_WIDE_ESCAPE = rb"\\u(?!00[0-7])[0-9a-fA-F]{4}"
_TO_ASCII = bytes(range(128)) + b"?" * 128
_SURROGATE_ESCAPE = re.compile(
    r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)
_raw_decode = json.JSONDecoder(strict=False).raw_decode


def read_lines(file: BinaryIO, decoder: Callable[[], Decoder | None]) -> Iterator[Line]:
    """The lines from the file's position on. A last line that is not whole yet is held back.

    `decoder` gives a fast, strict decoder once it can. What that refuses gets a lenient try.
    """
    end, decode = file.tell(), None
    while data := file.readline(_BLOCK_BYTES):
        note = None
        if len(data) == _BLOCK_BYTES and data[-1] != 10:
            length, closed = _measure_long_line(file)
            if length > MAX_LINE_BYTES:
                if not closed:
                    return
                end += length
                yield end, [], TOO_LONG, True
                continue
            file.seek(end)
            data = file.read(length)
        if has_too_many_values(data):
            if data[-1] != 10:
                return
            end += len(data)
            del data
            yield end, [], TOO_MANY_VALUES, True
            continue
        if len(data) > _GIANT_TEXT_BYTES and (narrowed := _narrowed(data)):
            data, note = narrowed, NARROWED
            del narrowed
        closed = data[-1] == 10
        end += len(data)
        decode = decode or decoder()
        try:
            records, problem = ([decode(data)], None) if decode else _parse(data)
        except (ValueError, RecursionError):
            records, problem = _parse(data)
        if problem and not closed and data[:64].lstrip(b"\xef\xbb\xbf\0 \t\r")[:1] in b"{":
            return
        del data  # it may be 64 MB, and the caller has work to do on the records
        yield end, records, problem or note, closed


def _narrowed(line: bytes) -> bytes | None:
    """The line with its giant texts in ASCII, byte for byte as long; None if they are already.

    One emoji makes Python take four bytes for every character of a text. No model has been sent
    a text of this size, so its exact letters matter less than the memory.
    """
    pieces, done, view = [], 0, memoryview(line)
    for text in re.finditer(_STRING, line):
        start, end = text.span()
        while text.end() - text.start() > _GIANT_TEXT_BYTES and start < end:
            stop = min(end, start + _BLOCK_BYTES)
            escape = line.find(b"\\u", stop - 5, stop + 1)  # never cut through one
            stop = escape if start < escape < stop < end else stop
            block = line[start:stop]
            plain = re.sub(_WIDE_ESCAPE, rb"\\u003f", block).translate(_TO_ASCII)
            if plain != block:
                pieces += [view[done:start], memoryview(plain)]
                done = stop
            start = stop
    return b"".join([*pieces, view[done:]]) if pieces else None


def _measure_long_line(file: BinaryIO) -> tuple[int, bool]:
    """The length of a line whose first block was just read, without holding it in memory."""
    length = _BLOCK_BYTES
    while block := file.readline(_BLOCK_BYTES):
        length += len(block)
        if block[-1] == 10:
            return length, True
    return length, False


def parse(data: bytes) -> tuple[list[Json], str | None]:
    """The records in a line or document, and what is wrong with the rest of it."""
    return ([], TOO_MANY_VALUES) if has_too_many_values(data) else _parse(data)


def _parse(data: bytes) -> tuple[list[Json], str | None]:
    text = data.decode("utf-8", "replace").strip("\ufeff\0 \t\r\n")
    if "\\ud" in text or "\\uD" in text:
        # Half a surrogate pair parses, and then fails wherever it is written.
        text = _SURROGATE_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    records: list[Json] = []
    position = 0
    while position < len(text):
        try:
            record, position = _raw_decode(text, position)
        except RecursionError:
            return records, TOO_DEEP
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
            for _, records, _, _ in read_lines(file, lambda: None):
                yield from records
    except OSError:
        return
