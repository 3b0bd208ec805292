"""Secrets known by the name before them: `password=x`, `"token": "x"`, `--api-key x`."""

import string
from collections.abc import Iterator
from typing import NamedTuple

from ctxwatch.redact import values
from ctxwatch.redact.matching import (
    BLANK,
    ESCAPES,
    JUDGED_BYTES,
    LINE_BREAK,
    MASK,
    NEXT_LINE,
    ORDINARY_WORDS,
    QUOTE,
    Match,
    Rule,
    Span,
    any_of,
    bare_value_end,
    compiled,
    end_of,
    is_placeholder,
    looks_generated,
    matches,
    quoted_value_end,
)
from ctxwatch.redact.names import NAME, WEAK_NAME, Strength, strength_of


class Label(NamedTuple):
    """Everything before a value."""

    name: bytes
    strength: Strength
    key_quote: bytes  # closes the key just before the value
    separator: bytes
    opening_quote: bytes
    end: int
    in_query: bool


_OPENING = rf"""(?:[bru]?({ESCAPES}["'`]))?"""
_CURLY_QUOTE = any_of("“,‘,„,«,「,『")
_COLON = rf"(?:[:=]|{any_of('：,＝')})"
_IS = rf"(?: (?:is|ist|lautet|est|es|{any_of('é,è')}):? |{any_of('是,为,は,는,은')} ?{_COLON}? ?)"
# From a name that is itself a value to its partner: `name: DB_PASSWORD`, then `value: x`.
_TO_VALUE = (
    rf"(?:[,{{]|{BLANK}|{NEXT_LINE})+(?:{QUOTE})?(?i:(?:parameter)?value|default)(?:{QUOTE})?"
    r" *[:=] *| --(?:value|body)[ =]"
    rf"|</\w+>(?:{BLANK}|{NEXT_LINE})*<(?i:value|string)>"
)
_SEPARATORS = "|".join(
    [
        r": ?&?\w+(?: \| None)? = ",  # a type annotation
        rf": [|>][+-]?{NEXT_LINE}",  # a YAML block
        rf"[ \t]*(?::=|=>|\?=|{_COLON})(?:\*\* )?[ \t]*",
        _TO_VALUE,
        _IS,
    ]
)
# Each of these patterns has five groups: the fields of a Label from its name on, with an empty
# group where the value starts.
_AFTER_NAME = rf"({QUOTE})?(?:\]|\*\*|`|{any_of('”,」')})?"
_TO_START = rf"{_AFTER_NAME}({_SEPARATORS})(?:{_CURLY_QUOTE})?{_OPENING}()"
_PAIR = rf"({NAME}){_TO_START}"
_WEAK_PAIR = rf"({WEAK_NAME}){_TO_START}[\w+/=.:~-]{{16}}"
_WRAPPED = rf"""({NAME}){_AFTER_NAME}((?:: \w+)? ?[:=] ?\(?{NEXT_LINE})({ESCAPES}["'`])()"""
_FLAG = rf"--(?:[a-z]+-){{0,3}}({NAME})(?:({QUOTE}),)?( *){_OPENING}()"

_LIST_START = rf" ?[:=] ?\[(?:{NEXT_LINE})?|:{NEXT_LINE}- "
# These join a name to many harmless things, so the value must mix letters and digits.
_LOOSE_SEPARATORS = "|".join(
    [
        rf"{BLANK}*(?:[|,(]|{BLANK}){BLANK}*",  # a table, a command or a call
        rf"[,(:=]?(?:{NEXT_LINE})+",
        r"[)\]]? (?:\|\||\?\?|\?:|or) |:-?|[:=] ?\$\{\w+:[-=]?",  # a default
        _LIST_START,
        r">|\)\.(?:fill|type|send_?[kK]eys)\(",  # an XML element's text, or a form's field
        rf" +\\+{NEXT_LINE}| = {QUOTE}\[REDACTED\]{QUOTE} -> ",  # a continued line, or a change
        rf"(?: [\w\[\]()@.:/'\x80-\xff-]+){{0,5}}"
        rf"(?:{_IS}|'s | (?:was|to|be|-|->|{any_of('→')}) | ?{_COLON} ?)",
    ]
)
_WORD = r"[\w+/!@#$%^&*?.=~-]"
_MIXED_WORD = rf"(?:{_WORD}*[A-Za-z]{_WORD}*\d|{_WORD}*\d{_WORD}*[A-Za-z]){_WORD}*"
_NEXT_IN_LIST = rf"(?:{QUOTE})?(?:, ?(?:{NEXT_LINE})?|{NEXT_LINE}- )(?:{QUOTE})?({_MIXED_WORD})"
_TO_MENTIONED = rf"{_AFTER_NAME}({_LOOSE_SEPARATORS})(?:\*\*|{_CURLY_QUOTE})?{_OPENING}()"
_MENTION = rf"({NAME}){_TO_MENTIONED}{_MIXED_WORD}"
_WEAK_MENTION = rf"({WEAK_NAME}){_TO_MENTIONED}[A-Za-z0-9]{{20}}{_WORD}*"
_SHORTEST_MENTIONED = {
    Strength.PASSWORD: 6,
    Strength.KEY: 10,
    Strength.AMBIGUOUS: 16,
    Strength.WEAK: 24,
}

_UNCERTAIN = (Strength.AMBIGUOUS, Strength.WEAK)
_QUERY_MARKS = (b"?", b"&", b"&amp;")
_NAME_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_MAX_NAME_BYTES = 64
# What follows a quote that closes a string, as in `input("Password: ")`.
_AFTER_A_STRING = r"[\s,:;)\]}]|\\+[nr]|\. |\+ ?[\w.]+ ?[+),;(]|\+ |%[ (]|\.\w+\("
_VARIABLE = r"\w*_\w*|[a-z]+(?:[A-Z]+[a-z]*)+|(?:[A-Z]+[a-z]+){2,}|[A-Z]+"
_LINE_END = r" *(?:[\r\n#]|\\+[nr]|$)|\\*[\"'`]"
_APP_PASSWORD = r"[a-z]{4}(?: [a-z]{4}){3}\b"  # as Google shows them


def _labelled_secrets(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    resume = 0
    for match in found:
        if match.start() < resume or not (label := _parse_label(data, match)):
            continue
        read = _read_quoted if label.opening_quote else _read_bare
        span, is_secret = read(data, label)
        if is_secret:
            yield span
        # A harmless value may hold a pair of its own, but to reread long ones would be quadratic.
        if is_secret or span.end - span.start > JUDGED_BYTES:
            resume = span.end


def _mentioned_secrets(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    """As in `ENV API_KEY x`, `define("DB_PASSWORD", "x")` and "the password for staging is x"."""
    for match in found:
        start, end = match.start(5), match.end()
        if end - start < _SHORTEST_MENTIONED[Strength.PASSWORD] or data[end : end + 1] == b"(":
            continue
        label = _parse_label(data, match)
        if not label:
            continue
        is_in_code = label.separator.lstrip().startswith((b"(", b")", b",", b"||", b"??"))
        if is_in_code and not label.opening_quote and label.separator != b",":
            continue  # a variable
        value = data[start:end]
        if not label.opening_quote:
            value = value[: bare_value_end(value, 0)].rstrip(b"?*")
        if values.is_random(value, _SHORTEST_MENTIONED[label.strength]) and not (
            is_placeholder(value)
            or values.is_expression(value)
            or value.startswith((b"-", b"//", b"?"))
        ):
            yield Span(start, start + len(value))
            if matches(_LIST_START, label.separator):
                yield from _rest_of_list(data, end)


def _rest_of_list(data: bytes, position: int) -> Iterator[Span]:
    while (entry := compiled(_NEXT_IN_LIST).match(data, position)) and values.is_random(
        entry[1], 6
    ):
        yield Span(*entry.span(1))
        position = entry.end()


def _parse_label(data: bytes, match: Match) -> Label | None:
    """None if the whole name, which may begin before the match, announces no secret."""
    start, end = match.span(1)
    start += data[start] in b"?&"
    recent = data[max(0, start - _MAX_NAME_BYTES) : start]
    before_name = recent.rstrip(_NAME_CHARACTERS)
    first_words = recent[len(before_name) + before_name.endswith(b"\\") :]  # without the n of \n
    name = (first_words + data[start : min(end, start + _MAX_NAME_BYTES)]).lstrip(b"-")
    strength = strength_of(name)
    if strength is None or (name == b"passwd" and before_name.endswith(b"/")):
        return None

    _, key_quote, separator, opening_quote, _ = match.groups(b"")
    if name.lower() == b"pwd" and before_name.endswith((b";", b"; ")):
        strength = Strength.PASSWORD  # in a connection string
    if key_quote and len(separator) > 5 and matches(_TO_VALUE, separator):
        partner = compiled(rf"({QUOTE}) *: *$").search(separator)
        key_quote = partner.group(1) if partner else b""
    in_query = separator == b"=" and before_name.endswith(_QUERY_MARKS)
    return Label(name, strength, key_quote, separator, opening_quote, match.start(5), in_query)


def _fits_uncertain_name(label: Label, value: bytes) -> bool:
    if label.strength is Strength.WEAK:
        return values.is_random(value, 16)
    return values.is_random(value, 6) or matches(_APP_PASSWORD, value)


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
    return span, not values.is_message(value, label.name)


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
        end = end_of(values.NUMBER, data, start)
        is_secret = end - start >= 3 and label.strength is Strength.PASSWORD
        return Span(start, end, key_quote + MASK + key_quote), is_secret

    span = Span(start, bare_value_end(data, start, in_query=label.in_query))
    value = data[start : min(span.end, start + JUDGED_BYTES)]
    if not value or value.lower() in ORDINARY_WORDS or is_placeholder(value):
        return span, False
    is_flag = not separator.strip()
    if is_flag and value.startswith(b"-"):
        return span, False
    if label.in_query:
        return span, label.strength is not Strength.WEAK or _fits_uncertain_name(label, value)
    is_variable_setting = separator == b"=" and label.name.isupper()
    if not _is_plain(value, is_variable_setting) and (
        values.is_expression(value) or (values.is_code_word(value) and not is_flag)
    ):
        return span, False

    if label.strength in _UNCERTAIN:
        return span, _fits_uncertain_name(label, value)
    if value.isdigit():
        return span, len(value) >= (4 if label.strength is Strength.PASSWORD else 8)
    if matches(_IS, separator):
        return span, _ends_a_statement(data, label, span)
    if len(value) == 4 and (end := end_of(_APP_PASSWORD, data, start)) > start:
        return Span(start, end), is_variable_setting or _ends_line(data, end)
    if is_variable_setting or not matches(r"[A-Za-z_]+", value):
        return span, True
    if is_flag:
        return span, not value.isupper()
    return _judge_word(data, label, span)


def _is_plain(value: bytes, is_variable_setting: bool) -> bool:
    """Whether a value that reads as code is text after all, as in `DB_PASSWORD=blue.horse`."""
    return is_variable_setting and not matches(
        r"(?i)[=\[{(/~.].*|(?:os|env|process|self|settings|config)\..*|[a-z_.]+[(\[].*", value
    )


def _ends_a_statement(data: bytes, label: Label, span: Span) -> bool:
    """For "the password is WORD": whether the word is the password."""
    word = data[span.start : span.end]
    if values.is_random(word, 6):
        return True
    is_last = end_of(r"[.,;!](?:\s|\\|$)", data, span.end) > span.end or _ends_line(data, span.end)
    is_word = matches(r"[A-Za-z]{5,}!?", word) and not values.describes(word.rstrip(b"!"))
    is_english = label.separator.startswith(b" is ")  # only its adjectives are known
    return label.strength is Strength.PASSWORD and is_english and is_last and is_word


def _judge_word(data: bytes, label: Label, span: Span) -> tuple[Span, bool]:
    """Tell a password of letters alone from a variable, a type or the start of a sentence."""
    word = data[span.start : span.end]
    if word == label.name or _is_argument(data, span):
        return span, looks_generated(word, 20)
    separator = label.separator
    if separator == b"=":
        return span, True
    if matches(_VARIABLE, word) and not looks_generated(word, 20):
        # Alone after a colon it is a YAML value, unless it reads as a constant.
        is_yaml = b"=" not in separator and _ends_line(data, span.end)
        return span, is_yaml and not word.isupper()
    if _ends_line(data, span.end):
        return span, len(word) >= 4
    if label.strength is Strength.PASSWORD and b"=" not in separator:
        phrase = Span(span.start, end_of(r"[a-z]+(?: \w+){0,12}", data, span.start))
        words = data[phrase.start : phrase.end].split()
        if words and ORDINARY_WORDS.isdisjoint(words) and _ends_line(data, phrase.end):
            return phrase, True
    return span, looks_generated(word, 20)


def _is_argument(data: bytes, word: Span) -> bool:
    if not data.startswith((b",", b")", b"}", b" }"), word.end):
        return False
    next_word = data[word.end + 2 : end_of(r", [a-z]{1,12} ?", data, word.end)].strip()
    return next_word not in ORDINARY_WORDS


def _ends_line(data: bytes, position: int) -> bool:
    return compiled(_LINE_END).match(data, position) is not None


LABEL_RULES = (
    *(Rule(pattern, _labelled_secrets) for pattern in (_PAIR, _WEAK_PAIR, _WRAPPED, _FLAG)),
    *(Rule(pattern, _mentioned_secrets) for pattern in (_MENTION, _WEAK_MENTION)),
)
