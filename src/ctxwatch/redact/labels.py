"""Secrets known by the name before them: `password=x`, `"token": "x"`, `--api-key x`."""

import string
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ctxwatch.redact.matching import (
    ESCAPES,
    JUDGED_BYTES,
    LINE_BREAK,
    MASK,
    ORDINARY_WORDS,
    QUOTE,
    Match,
    Rule,
    Span,
    bare_value_end,
    compiled,
    end_of,
    is_placeholder,
    looks_generated,
    matches,
    quoted_value_end,
)


class Strength(Enum):
    """How surely a name announces a secret."""

    PASSWORD = auto()  # any literal, a number too
    KEY = auto()  # any literal but a short number
    AMBIGUOUS = auto()  # only a value that looks generated: a `token` may be a parser's
    WEAK = auto()  # only a long value that looks generated


class Label(NamedTuple):
    """Everything before a value."""

    name: bytes
    strength: Strength
    key_quote: bytes  # closes the key just before the value
    separator: bytes
    opening_quote: bytes
    end: int
    in_query: bool


_PASSWORD_NAMES = r"pass(?:word|wd|[_-]?phrase|code)|[_.-](?:pass|pwd?)"
_KEY_NAMES = (
    r"secret(?:[_-]?key[_-]?base)?"
    r"|(?:api|secret|access|private|account|signing|encryption|master|license|subscription)"
    r"[_ -]?key"
    r"|(?:access|auth|api|refresh|bearer|session|security|private|bot)[_-]?token"
)
_AMBIGUOUS_NAMES = r"token|auth|authorization|credentials?|pwd|pass|client-key-data"
_WEAK_NAMES = r"(?-i:_KEY|_PAT)|[?&](?:key|sig|signature|code|sessionid)|-signature"
_HARMLESS_NAMES = (
    r"(?i:.*(?:(?:page|next|continuation|sync|cancel)_?token|bypass|oldpwd"
    r"|(?:cache|public|primary|sort|partition|idempotency)_key))|n?(?:PWD|PASS)"
)
# Only the end of a name counts: `db_password` announces a secret, `password_file` does not.
_NAME = rf"({_PASSWORD_NAMES})|({_KEY_NAMES})|({_AMBIGUOUS_NAMES})|({_WEAK_NAMES})"
_STRENGTHS = tuple(Strength)  # in the order of the groups in _NAME

_OPENING = rf"""(?:[bru]?({ESCAPES}["'`]))?"""
_SEPARATORS = "|".join(
    [
        r": ?&?\w+(?: \| None)? = ",  # a type annotation
        rf": [|>][+-]?{LINE_BREAK} +",  # a YAML block
        r"[ \t]*(?::=|=>|[:=])(?:\*\* )?[ \t]*",
        rf"(?:,|\s|\\+n)+(?:value|{QUOTE}value{QUOTE}): *",  # after `name: DB_PASSWORD`
        r" is:? ",
    ]
)
_PAIR = rf"(?i:{_NAME})({QUOTE})?(?:\]|\*\*|`)?({_SEPARATORS}){_OPENING}"
_FLAG = rf"--(?:[a-z]+-){{0,3}}(?:{_NAME})(?:({QUOTE}),)?( *){_OPENING}"

_UNCERTAIN = (Strength.AMBIGUOUS, Strength.WEAK)
_QUERY_MARKS = (b"?", b"&", b"&amp;")
_NAME_CHARACTERS = (string.ascii_letters + string.digits + "_").encode()
# What follows a quote that closes a string, as in `input("Password: ")`.
_AFTER_A_STRING = r"[\s,:;)\]}]|\\+[nr]|\. |\+ ?[\w.]+ ?[+),;(]|\+ |%[ (]|\.\w+\("
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
_EXPRESSION = "|".join(
    [
        r"[=:>|\[{(].*",  # the rest of an operator, or a collection
        r"(?:~|\.\.?)?/[\w.-]+/[a-z_./-]*",  # a path
        r"[&*!]{0,2}[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]\w*)*(?:[(\[]|<[A-Za-z&])"
        r"(?:[^)\]]|[)\]]+[^\w)\]])*[)\]]*",  # a call, an index or a generic type
        r"[a-z]\w*[(\[][a-z_.]*",  # the same with digits in the name
        r"[&*]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,2})+[!?]?",  # an attribute
        r"[&*][a-z_]\w*|![A-Za-z]+",  # a pointer, or a YAML alias or tag
    ]
)
_VARIABLE = r"\w*_\w*|[a-z]+(?:[A-Z]+[a-z]*)+|(?:[A-Z]+[a-z]+){2,}|[A-Z]+|(?i:pass(?:word|wd)?)"
_TYPE_OR_CONSTANT = r"[A-Z]\w*(?:Str|String|Bytes|Type|Field|Input|Token|Key)|Password|[A-Z_]+"
_LINE_END = r" *(?:[\r\n#]|\\+[nr]|$)|\\*[\"'`]"


def _labelled_secrets(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    resume = 0
    for match in found:
        if match.start() < resume:
            continue
        label = _parse_label(data, match)
        read = _read_quoted if label.opening_quote else _read_bare
        span, is_secret = read(data, label)
        if is_secret:
            yield span
        # A harmless value may hold a pair of its own, but to reread long ones would be quadratic.
        if is_secret or span.end - span.start > JUDGED_BYTES:
            resume = span.end


def _parse_label(data: bytes, match: Match) -> Label:
    *endings, key_quote, separator, opening_quote = match.groups(b"")
    ending = max(endings)  # all others are empty
    index = endings.index(ending)
    name_end = match.end(index + 1)
    recent = data[max(0, name_end - 64) : name_end]
    before_name = recent.rstrip(_NAME_CHARACTERS)
    name = recent[len(before_name) :]

    strength = _STRENGTHS[index]
    if separator.startswith(b" is"):
        strength = Strength.WEAK if strength in _UNCERTAIN else Strength.AMBIGUOUS
    elif ending == b"TOKEN" and separator == b"=":
        strength = Strength.KEY
    elif name.lower() == b"pwd" and before_name.endswith((b";", b"; ")):
        strength = Strength.PASSWORD

    if b"value" in separator and b"=" not in separator:
        key_quote = separator.partition(b"value")[2].partition(b":")[0]
    in_query = separator == b"=" and recent.rstrip(_NAME_CHARACTERS + b"-").endswith(_QUERY_MARKS)
    return Label(name, strength, key_quote, separator, opening_quote, match.end(), in_query)


def _fits_uncertain_name(label: Label, value: bytes) -> bool:
    min_length = 16 if label.strength is Strength.WEAK else 6
    return looks_generated(value, min_length) and not matches(_HARMLESS_NAMES, label.name)


def _read_quoted(data: bytes, label: Label) -> tuple[Span, bool]:
    start, quote = label.end, label.opening_quote
    if data.startswith(quote * 2, start):
        start = end_of(LINE_BREAK, data, start + 2 * len(quote))
    elif _closes_a_string(data, label):
        return Span(start, start), False
    span = Span(start, quoted_value_end(data, start, quote))
    value = data[start : span.end]
    if is_placeholder(value):
        return span, False
    if label.strength in _UNCERTAIN:
        return span, _fits_uncertain_name(label, value)
    return span, True


def _closes_a_string(data: bytes, label: Label) -> bool:
    return (
        label.key_quote != label.opening_quote
        and end_of(_AFTER_A_STRING, data, label.end) > label.end
    )


def _read_bare(data: bytes, label: Label) -> tuple[Span, bool]:
    start, separator = label.end, label.separator
    if not separator or data.startswith(MASK, start):
        return Span(start, start), False
    if key_quote := label.key_quote:
        # In JSON, only a number can be a bare secret, and its mask needs quotes.
        end = end_of(_NUMBER, data, start)
        is_secret = end - start >= 3 and label.strength is Strength.PASSWORD
        return Span(start, end, key_quote + MASK + key_quote), is_secret

    span = Span(start, bare_value_end(data, start, in_query=label.in_query))
    value = data[start : min(span.end, start + JUDGED_BYTES)]
    if not value or value.lower() in ORDINARY_WORDS or is_placeholder(value):
        return span, False
    is_flag = not separator.strip()
    if is_flag and value.startswith(b"-"):
        return span, False
    # The first letter may be the n of an escaped line break.
    is_variable_setting = separator == b"=" and label.name[1:].isupper()
    if (
        not label.in_query
        and matches(_EXPRESSION, value)
        and not _is_plain(value, is_variable_setting)
    ):
        return span, False

    if label.strength in _UNCERTAIN:
        if label.in_query and label.strength is Strength.AMBIGUOUS:
            return span, True
        return span, _fits_uncertain_name(label, value)
    if value.isdigit():
        return span, len(value) >= (3 if label.strength is Strength.PASSWORD else 8)
    if label.in_query or is_variable_setting or not matches(r"[A-Za-z_]+", value):
        return span, True
    if is_flag:
        return span, not value.isupper()
    return _judge_word(data, label, span)


def _is_plain(value: bytes, is_variable_setting: bool) -> bool:
    """Whether a value that reads as code is text after all, as in `DB_PASSWORD=blue.horse`."""
    return is_variable_setting and not matches(
        r"(?i)[=\[{(/~.].*|(?:os|env|process|self|settings|config)\..*|[a-z_.]+[(\[].*", value
    )


def _judge_word(data: bytes, label: Label, span: Span) -> tuple[Span, bool]:
    """Tell a password of letters alone from a variable, a type or the start of a sentence."""
    word = data[span.start : span.end]
    if word == label.name or _is_argument(data, span):
        return span, looks_generated(word, 20)
    separator = label.separator
    if separator == b"=":
        return span, True
    if matches(_VARIABLE, word) and not looks_generated(word, 20):
        # Alone after a colon it is a YAML value, unless it reads as a type.
        is_yaml = b"=" not in separator and _ends_line(data, span.end)
        return span, is_yaml and not matches(_TYPE_OR_CONSTANT, word)
    if _ends_line(data, span.end):
        return span, len(word) >= 4
    if label.strength is Strength.PASSWORD and b"=" not in separator:
        phrase = Span(span.start, end_of(r"[A-Za-z]+(?: \w+){0,12}", data, span.start))
        words = data[phrase.start : phrase.end].lower().split()
        if ORDINARY_WORDS.isdisjoint(words) and _ends_line(data, phrase.end):
            return phrase, True
    return span, looks_generated(word, 20)


def _is_argument(data: bytes, word: Span) -> bool:
    if not data.startswith((b",", b")", b"}"), word.end):
        return False
    next_word = data[word.end + 2 : end_of(r", [a-z]{1,12} ?", data, word.end)].strip()
    return next_word not in ORDINARY_WORDS


def _ends_line(data: bytes, position: int) -> bool:
    return compiled(_LINE_END).match(data, position) is not None


LABEL_RULES = (Rule(_PAIR, _labelled_secrets), Rule(_FLAG, _labelled_secrets))
