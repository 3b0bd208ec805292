"""Run the rules over a text and replace what they find."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import re2

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import COLOUR_CODE, may_have_colours
from ctxwatch.redact.labels import LABEL_RULES
from ctxwatch.redact.layouts import LAYOUT_RULES
from ctxwatch.redact.matching import MASK, Pattern, Rule, Span, bytewise_options, compiled
from ctxwatch.redact.rules import SHAPE_RULES

# A mask changes the context of its neighbours, so masking repeats until nothing changes.
# The limit keeps the time linear if each pass exposes just one more match.
MAX_PASSES = 5
_COLOUR_CODE = re.compile(COLOUR_CODE.encode())


class Redactor:
    """Replaces secrets with `[REDACTED]`.

    `patterns` are extra RE2 patterns. The whole match is replaced, or only the group named
    `secret` if the pattern has one.
    """

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._user_patterns = [_compile_user_pattern(pattern) for pattern in patterns]

    def __call__(self, text: str) -> str:
        original = data = text.encode("utf-8", "surrogatepass")
        has_colours = may_have_colours(text)
        for _ in range(MAX_PASSES):
            spans = self._find_secrets(data)
            if has_colours:
                spans += self._find_through_colours(data)
            if not spans:
                break
            data = _replace(data, spans)
        return text if data is original else data.decode("utf-8", "surrogatepass")

    def _find_secrets(self, data: bytes) -> list[Span]:
        spans: list[Span] = []
        for selector, rules in _rule_selectors():
            for rule in map(rules.__getitem__, selector.Match(data) or ()):
                spans += rule.find_secrets(data, compiled(rule.pattern).finditer(data))
        for pattern, group in self._user_patterns:
            spans += _user_spans(pattern, group, data)
        return spans

    def _find_through_colours(self, data: bytes) -> Iterator[Span]:
        """A colour code, such as grep puts around a match, can split a secret or its name."""
        places, skipped = [], [0]  # each code's place in the bare text, and the bytes up to it
        for code in _COLOUR_CODE.finditer(data):
            places.append(code.start() - skipped[-1])
            skipped.append(skipped[-1] + len(code[0]))
        for start, end, replacement in self._find_secrets(_COLOUR_CODE.sub(b"", data)):
            before, within = bisect_right(places, start), bisect_left(places, end)
            yield Span(start + skipped[before], end + skipped[max(before, within)], replacement)


@cache
def _rule_selectors() -> list[tuple[Any, Sequence[Rule]]]:
    """Each tells in a single scan which of its rules match at all; for most texts that is none.

    One for all rules would have far more states, and RE2 takes twice as long to build those.
    """
    selectors: list[tuple[Any, Sequence[Rule]]] = []
    for rules in (SHAPE_RULES, (*LABEL_RULES, *LAYOUT_RULES)):
        selector = re2.Set.SearchSet(bytewise_options())
        for rule in rules:
            selector.Add(rule.pattern.encode())
        selector.Compile()
        selectors.append((selector, rules))
    return selectors


def _replace(data: bytes, spans: list[Span]) -> bytes:
    """Replace the spans; those that overlap share one mask."""
    pieces: list[bytes] = []
    done = 0
    for start, end, replacement in sorted(spans):
        if start >= done:
            before = data[done:start]
            if before.endswith(b"\\") and data[start] in b"bfnrtu/":
                # Half of an escape sequence would make JSON invalid.
                before = before.rstrip(b"\\")
            pieces += (before, replacement)
        done = max(done, end)
    pieces.append(data[done:])
    return b"".join(pieces)


def _compile_user_pattern(source: str) -> tuple[Pattern, int]:
    """Return the compiled pattern and the number of the group to replace."""
    options = re2.Options()
    options.log_errors = False
    shown = f"'{source}'" if source.isprintable() else repr(source)
    try:
        pattern = re2.compile(source.encode("utf-8", "surrogatepass"), options)
    except re2.error as error:
        detail = error.args[0]
        reason = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        # After the colon RE2 quotes the pattern, line breaks included.
        raise CtxwatchError(
            f"Redaction pattern {shown} is not valid RE2: {reason.partition(': ')[0]}"
        ) from None
    # The second text catches patterns such as \b, which match nothing but only next to a word.
    if any(
        match.start() == match.end() for text in (b"", b"a") for match in pattern.finditer(text)
    ):
        raise CtxwatchError(f"Redaction pattern {shown} matches the empty string")
    return pattern, pattern.groupindex.get(b"secret", 0)


def _user_spans(pattern: Pattern, group: int, data: bytes) -> Iterator[Span]:
    for match in pattern.finditer(data):
        start, end = match.span(group)
        if start == end:
            continue
        # \C matches a single byte, which may be part of a character.
        while _is_inside_character(data, start):
            start -= 1
        while _is_inside_character(data, end):
            end += 1
        yield from _outside_masks(data, start, end)


def _is_inside_character(data: bytes, position: int) -> bool:
    return position < len(data) and data[position] & 0xC0 == 0x80


def _outside_masks(data: bytes, start: int, end: int) -> Iterator[Span]:
    """The parts of a span that are not yet masked: a pattern may match the mask itself."""
    reach = len(MASK) - 1
    while (mask := data.find(MASK, max(0, start - reach), end + reach)) != -1:
        if mask > start:
            yield Span(start, mask)
        start = mask + len(MASK)
    if start < end:
        yield Span(start, end)
