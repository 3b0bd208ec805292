"""Whole messages, the most wanted first, for as long as they fit a budget."""

from collections.abc import Callable, Sequence
from functools import cache
from math import ceil
from typing import NamedTuple

from ctxwatch.core.vocabularies import CL100K, O200K, count_tokens
from ctxwatch.core.wording import Redact
from ctxwatch.search.messages import Message
from ctxwatch.search.reversals import SHORT_CHARS, Later

CHARS_PER_TOKEN = 4
_SURE = 3
_LENGTH_COST = 0.3
_FEW_PROMPTS, _FEW_SHARE = 3, 0.5
_LABEL_CHARS = len("[USER] \n\n")
_GAP = "\n\n"


class Pack(NamedTuple):
    text: str
    tokens: int  # the highest of the three counts
    messages: list[Message]


def by_value(scored: Sequence[tuple[Message, float]]) -> list[Message]:
    """The best few stay first. The rest are ordered by score with a penalty for length."""
    rest = sorted(scored[_SURE:], key=lambda each: -each[1] / len(_block(each[0])) ** _LENGTH_COST)
    return [message for message, _ in [*scored[:_SURE], *rest]]


class TokenBudget:
    """Room for text that fits by either of tiktoken's vocabularies, and by characters / 4."""

    def __init__(self, tokens: int, heading: str = "", redact: Redact = str) -> None:
        self._tokens, self._heading = tokens, heading
        self._redact = cache(redact)
        self._spent = _sizes(heading + _GAP) if heading else (0.0, 0.0, 0.0)
        self._groups: list[list[Message]] = []

    @property
    def taken(self) -> list[Message]:
        return [message for group in self._groups for message in group]

    def share(self, chars: int) -> float:
        return (chars + _LABEL_CHARS) / CHARS_PER_TOKEN / max(1, self._tokens)

    def are_few(self, prompts: Sequence[Later]) -> bool:
        lengths = [prompt.chars for prompt in prompts]
        is_handful = len(lengths) <= _FEW_PROMPTS and sum(lengths) <= _FEW_PROMPTS * SHORT_CHARS
        return is_handful or sum(map(self.share, lengths)) <= _FEW_SHARE

    def is_too_large(self, message: Message) -> bool:
        """For the whole budget."""
        return not self._fits((0, 0, 0), _block(self._redacted(message)))

    def has_room(self, message: Message) -> bool:
        return self._fits(self._spent, _block(self._redacted(message)))

    def take(self, messages: Sequence[Message]) -> bool:
        group = [self._redacted(message) for message in messages]
        text = _GAP.join(map(_block, group))
        if fits := self._fits(self._spent, text):
            chars, cl100k, o200k = _sizes(text + _GAP)
            self._spent = (self._spent[0] + chars, self._spent[1] + cl100k, self._spent[2] + o200k)
            self._groups.append(group)
        return fits

    def pack(self, place: Callable[[Message], int]) -> Pack:
        """Recounts the joined text, which can tokenise differently, and drops groups to fit."""
        while self._groups:
            messages = sorted(self.taken, key=place)
            text = _GAP.join(filter(None, [self._heading, *map(_block, messages)]))
            if (tokens := ceil(max(_sizes(text)))) <= self._tokens:
                return Pack(text, tokens, messages)
            self._groups.pop()
        return Pack("", 0, [])

    def _redacted(self, message: Message) -> Message:
        return message._replace(text=self._redact(message.text))

    def _fits(self, spent: tuple[float, float, float], text: str) -> bool:
        if spent[0] + len(text) / CHARS_PER_TOKEN > self._tokens:  # spares counting the tokens
            return False
        return max(a + b for a, b in zip(spent, _sizes(text), strict=True)) <= self._tokens


def _block(message: Message) -> str:
    return f"[{message.role.upper()}] {message.text}"


def _sizes(text: str) -> tuple[float, float, float]:
    return len(text) / CHARS_PER_TOKEN, count_tokens(text, CL100K), count_tokens(text, O200K)
