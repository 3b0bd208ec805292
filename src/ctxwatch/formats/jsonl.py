"""JSON records out of a file that may be huge, damaged or half written."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from ctxwatch.core.events import Json
from ctxwatch.core.files import decode
from ctxwatch.formats.compressed import open_unpacked
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values

MAX_LINE_BYTES = 64 * 1024 * 1024
# One emoji makes Python take four bytes for each character of a text, so parsing a line can take
# 16 times its size. To stay under 200 MB, hooks shorten the strings of a longer line.
MAX_HOOK_LINE_BYTES = 8 * 1024 * 1024
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES >> 20} MB"
TOO_DEEP = "nested too deeply"

Decoder = Callable[[bytes], Any]
# The offset after it, its records, what is wrong with it, and whether a line break closes it.
Line = tuple[int, list[Json], str | None, bool]

_BLOCK_BYTES = 1 << 20
_END_BYTES = 1 << 16
_BLANK = "\0 \t\r\n"  # a crash can leave NULs
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'  # unclosed too, or each quote within would start a new search
_SURROGATE_ESCAPE = r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
_raw_decode = json.JSONDecoder(strict=False).raw_decode


def read_lines(
    file: BinaryIO, decoder: Callable[[], Decoder | None], *, shortens: bool = False
) -> Iterator[Line]:
    """The lines from the file's position on. A last line that is not whole yet is held back.

    `decoder` gives a fast, strict decoder once it can. What that refuses gets a lenient try.
    """
    end, fast = file.tell(), None
    while data := file.readline(_BLOCK_BYTES):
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
        closed = data[-1] == 10
        end += len(data)
        data = shortened(data) if shortens else data
        fast = fast or decoder()
        try:
            records, problem = ([fast(data)], None) if fast else _parse(data)
        except (ValueError, RecursionError):
            records, problem = _parse(data)
        if problem and not closed and decode(data[:64], "ignore")[0].lstrip(_BLANK)[:1] in "{":
            return
        del data  # it may be 64 MB, and the caller has work to do on the records
        yield end, records, problem, closed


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


def shortened(data: bytes) -> bytes:
    """A very long line with only the two ends of its long strings, cut at spaces."""
    is_long = len(data) > MAX_HOOK_LINE_BYTES and not has_too_many_values(data)
    return re.sub(_STRING, _ends_of, data) if is_long else data


def _ends_of(string: re.Match[bytes]) -> bytes:
    data, (start, end) = string.string, string.span()
    if end - start <= 2 * _END_BYTES:
        return string[0]
    head = data[start : start + _END_BYTES].rpartition(b" ")[0] or b'"'
    return head + b" ... " + (data[end - _END_BYTES : end].partition(b" ")[2] or b'"')


def _parse(data: bytes) -> tuple[list[Json], str | None]:
    text = decode(data, "replace")[0].strip(_BLANK)
    if "\\ud" in text or "\\uD" in text:
        # Half a surrogate pair parses, and then fails wherever it is written.
        text = re.sub(_SURROGATE_ESCAPE, lambda found: "\ufffd" if found[1] else found[0], text)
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
        with open_unpacked(path) as file:
            for _, records, _, _ in read_lines(file, lambda: None):
                yield from records
    except OSError:
        return
