"""What the rules share: RE2 helpers, where a value ends, and whether it is a placeholder.

Text is searched as UTF-8 bytes, because the re2 wrapper would encode a str anew on every call.
"""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

REDACTED = "[REDACTED]"
MASK = REDACTED.encode()

# re2 ships no type information.
Match = Any
Pattern = Any
# Inside a JSON string, a quote or line break has one or more backslashes before it.
ESCAPES = r"(?:\\|\\{3}|\\{7})?"
QUOTE = rf"""{ESCAPES}["']"""
LINE_BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)"
BLANK = r"(?:[ \t]|\\+t)"
# To where the next line's text starts, past the line number or diff mark that a tool puts there.
NEXT_LINE = (
    rf"{BLANK}*{LINE_BREAK}"
    rf"(?: *\d{{1,7}}(?:\xe2\x86\x92|\\+u2192|\\+t|[\t:|-])|\+)?{BLANK}*"
)
# One character of an unquoted value; an escape counts as one unless it is a break or a quote.
VALUE_CHARACTER = r"""(?:[^\s\x00"'`\\;]|\\+[^\s\x00"'`\\nrt])"""

# RE2 caches the states that a scan meets, and is many times slower once they no longer fit.
_MAX_PATTERN_BYTES = 32 << 20
# Only this much of a value is examined, so that each takes constant time.
JUDGED_BYTES = 200

# Curly quotes, and the scripts that put no space after a value.
_WIDE_CHARACTER = r"\xe2\x80[\x98-\x9d]|\xc2\xbb|[\xe3-\xec\xef]|\\+u(?:201[89cd]|00bb|[3-9a-cf])"
_BARE_VALUE_END = (
    r"""[\s\x00\x1b"'`]|</|\]\(|\\+(?:[nrt"'\s]|u001b|$)|[&;,][\w.-]+=|;\w+ \w+=|$|"""
    + _WIDE_CHARACTER
)
_QUERY_VALUE_END = r"[&#]|" + _BARE_VALUE_END

_PLACEHOLDER = "|".join(
    [
        r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d|env:\w+)(?:(?:\.|->)\w+)*",
        r"\\*\$[{(].*|\\+\$\w+",
        r"[#%]?\{[\w.\[\]()!: ]*\}?|\{\{.*",
        r"(?:%(?:\(\w+\))?[srvqw]:?)+|%\w+%|[:@](?i:[a-z_]*(?:password|secret|token|key))",
        r"<[\w .:/|-]*>?|<%.*",
        r"[^\w\x80-\xff]{0,3}|[*.#? -]+|[xX]{3,}|(?:\xe2\x80[\xa2\xa6])+",
        r"(?i:your[-_ ][a-z_ -]+|\[?redacted\]?|none|null|true|false|undefined)",
        r"[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD)|os\.environ/\w+|(?:op|vault)://.*",
    ]
)

_ERRATIC_CASE = r"(?:.*[a-z][A-Z]+[a-z]?[A-Z]){3}.*"
_WORDS_JOINED = r"[A-Za-z]*(?:[_\W]+[A-Za-z]*)+|[a-z]*(?:[A-Z]{1,4}[a-z]{2,})+"

_ORDINARY_WORDS = """
    a an the this that these those it its my your our their any all some no not none null nil true
    false yes on off and or but if else when then than as at by for from in into is are was were be
    of to with without via must should can cannot may will has have does do use used uses see set
    unset get new await async lambda function self required optional missing invalid incorrect
    wrong empty expired failed error ok found valid unknown undefined default hidden masked changed
    too only same value name option flag argument parameter field file here instead please enter
    str string bytes int bool boolean number text object secretstr varchar read write inherit
    auth credentials files compat
    """
ORDINARY_WORDS = frozenset(_ORDINARY_WORDS.encode().split())


class Span(NamedTuple):
    start: int
    end: int
    replacement: bytes = MASK


class Rule(NamedTuple):
    """A pattern, and a function that picks the secrets from its matches in a text."""

    pattern: str
    find_secrets: Callable[[bytes, Iterator[Match]], Iterator[Span]]


def any_of(words: str) -> str:
    """A pattern for any of these words, given with commas between, also as JSON escapes them."""
    plain = words.split(",")
    escaped = [json.dumps(word)[1:-1].replace("\\", r"\\+") for word in plain]
    return f"(?:{'|'.join(dict.fromkeys(plain + escaped))})"


def bytewise_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = _MAX_PATTERN_BYTES
    return options


@cache
def compiled(pattern: str) -> Pattern:
    """Compile a built-in pattern on first use."""
    return re2.compile(pattern.encode(), bytewise_options())


@cache
def _whole_match_test(pattern: str) -> Any:
    # A set of one answers several times faster than a pattern, which builds a match object.
    test = re2.Set.FullMatchSet(bytewise_options())
    test.Add(pattern.encode())
    test.Compile()
    return test


def matches(pattern: str, value: bytes) -> bool:
    """Whether the whole value matches."""
    return _whole_match_test(pattern).Match(value) is not None


def end_of(pattern: str, data: bytes, start: int) -> int:
    """Where a match that begins at `start` ends; `start` if there is none."""
    match = compiled(pattern).match(data, start)
    return int(match.end()) if match else start


def is_placeholder(value: bytes) -> bool:
    """Whether the value is a variable, a template slot, an example or a mask."""
    return value == MASK or matches(_PLACEHOLDER, value[:JUDGED_BYTES])


def looks_generated(value: bytes, min_length: int) -> bool:
    """Whether the value is one word that mixes letters with digits, or is long and no name."""
    value = value[:JUDGED_BYTES]
    if len(value) < min_length or not matches(r"[\w+/!@#][\w+/\\=.~:|%!@#$^&*?-]*", value):
        return False
    if matches(r".*(?:\d.*[A-Za-z]|[A-Za-z].*\d).*", value):
        return True
    return len(value) >= 16 and (matches(_ERRATIC_CASE, value) or not matches(_WORDS_JOINED, value))


def bare_value_end(data: bytes, start: int, *, in_query: bool = False) -> int:
    """The end of an unquoted value, before any punctuation that belongs to its surroundings."""
    stop = compiled(_QUERY_VALUE_END if in_query else _BARE_VALUE_END).search(data, start).start()
    value = data[start:stop]
    if not value.endswith(b"..."):
        value = value.rstrip(b".,;:)]}\\")
    return start + len(value)


def quoted_value_end(data: bytes, start: int, quote: bytes) -> int:
    """The end of the text after an opening quote: its closing quote or else the line's end."""
    return end_of(_quoted_text(quote), data, start)


@cache
def _quoted_text(quote: bytes) -> str:
    mark = chr(quote[-1])
    if mark != '"':
        # A double quote counts unless it could be the end of a JSON string around the value.
        return (
            rf"(?:[^{mark}\"\\\r\n]|''|\\+[^\"\\\r\n{mark}]|\\{mark}\w"
            rf"|\\*\" *[^{mark}\"\\\s,:\]}}])*"
        )
    # Each level of JSON around the value doubles its backslashes: \" opens, \\\" is inside.
    backslash = r"\\" * len(quote)
    outer_escape = rf'|\\{{1,{len(quote) - 1}}}[^"\\\r\nn]' if len(quote) > 1 else ""
    inner_quote = r"\\" * (len(quote) - 1) + '"'
    return rf'(?:[^"\\\r\n]|{backslash}(?:{backslash}|{inner_quote}|[^"\\\r\n]){outer_escape})*'
