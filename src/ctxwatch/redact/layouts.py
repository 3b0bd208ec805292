"""Secrets that stand apart from their names: in a column, before the name, or later in a block."""

from collections.abc import Iterator

from ctxwatch.redact.matching import (
    JUDGED_BYTES,
    LINE_BREAK,
    NEXT_LINE,
    QUOTE,
    Match,
    Rule,
    Span,
    compiled,
    is_placeholder,
)
from ctxwatch.redact.names import Strength, strength_of
from ctxwatch.redact.values import is_expression, is_random

_VALUE = r"""[^\s"'\\,]+"""
# Simpler than `names.NAME`, which here would slow the scan of every text. `strength_of` decides.
_WHOLE_NAME = r"[\w-]*(?i:pass|secret|key|token)[\w-]*"
# `value: x`, and then `name: DB_PASSWORD` in the same object.
_VALUE_THEN_NAME = (
    rf"(?:\{{(?:{NEXT_LINE})? *|- )(?:{QUOTE})?[Vv]alue(?:{QUOTE})? *: *(?:{QUOTE})?({_VALUE})"
    rf"(?:{QUOTE})?,?(?:{NEXT_LINE})? *(?:{QUOTE})?(?i:name|key)(?:{QUOTE})? *: *(?:{QUOTE})?"
    rf"({_WHOLE_NAME})"
)
# Terraform's `variable "db_password" {`, other settings, and then `default = "x"`.
_VARIABLE_BLOCK = (
    rf"variable {QUOTE}({_WHOLE_NAME}){QUOTE} \{{"
    rf"(?:{NEXT_LINE}\w+ += (?:[^\r\n\\{{}}]|\\+\")+)+?"
    rf"{NEXT_LINE}default += {QUOTE}({_VALUE}){QUOTE}"
)
# The first line of a CSV file, or of a table as Markdown and psql draw it.
_HEADING = r"[\w -]*"
_HEADER = (
    rf"((?:{_HEADING}[|,])+ *{_WHOLE_NAME} *(?:[|,]{_HEADING})*"
    rf"|{_WHOLE_NAME} *(?:[|,]{_HEADING})+){LINE_BREAK}"
)
_ROW = rf"""{NEXT_LINE}([^\r\n"\\]*)"""


def _is_secret(name: bytes, value: bytes) -> bool:
    if strength_of(name[:JUDGED_BYTES]) not in (Strength.PASSWORD, Strength.KEY):
        return False
    value = value[:JUDGED_BYTES]
    return is_random(value, 6) and not is_placeholder(value) and not is_expression(value)


def _values_before_names(_: bytes, found: Iterator[Match]) -> Iterator[Span]:
    return (Span(*match.span(1)) for match in found if _is_secret(match[2], match[1]))


def _values_after_names(_: bytes, found: Iterator[Match]) -> Iterator[Span]:
    return (Span(*match.span(2)) for match in found if _is_secret(match[1], match[2]))


def _column_secrets(data: bytes, headers: Iterator[Match]) -> Iterator[Span]:
    """A table lasts while its rows have as many cells as its header."""
    position = 0
    for header in headers:
        if header.end() <= position:  # a row of the last table
            continue
        separator = b"|" if b"|" in header[1] else b","
        names, position = [name.strip() for name in header[1].split(separator)], header.end(1)
        while row := compiled(_ROW).match(data, position):
            cells, start = row[1].split(separator), row.start(1)
            if len(cells) == len(names):
                for name, cell in zip(names, cells, strict=True):
                    if _is_secret(name, value := cell.strip()):
                        value_start = start + cell.index(value)
                        yield Span(value_start, value_start + len(value))
                    start += len(cell) + 1
            elif not row[1].startswith((b"--", b"+-")):  # the line under the header
                break
            position = row.end()


LAYOUT_RULES = (
    Rule(_VALUE_THEN_NAME, _values_before_names),
    Rule(_VARIABLE_BLOCK, _values_after_names),
    Rule(_HEADER, _column_secrets),
)
