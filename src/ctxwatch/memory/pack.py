"""Whole messages, the most wanted first, for as long as they fit a budget."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxwatch.memory.messages import Message
from ctxwatch.vocabularies import CL100K, O200K, count_tokens

CHARS_PER_TOKEN = 4
_SURE = 3
_LENGTH_COST = 0.3
_GAP = "\n\n"


class Pack(NamedTuple):
    text: str
    tokens: int  # the highest of the three counts
    messages: list[Message]


def by_value(scored: Sequence[tuple[Message, float]]) -> list[Message]:
    """After the best few, a long message must earn the room that it takes from several others."""
    rest = sorted(scored[_SURE:], key=lambda each: -each[1] / len(_block(each[0])) ** _LENGTH_COST)
    return [message for message, _ in [*scored[:_SURE], *rest]]


def pack(
    wanted: Iterable[tuple[int, Message]], budget: int, heading: str = "", *, unbroken: bool = False
) -> Pack:
    """Each message comes with its place in time, which is the order in which they are printed.

    The text fits by either of tiktoken's vocabularies, and by characters / 4. An `unbroken` pack
    passes over no message but one that is larger than the whole budget.
    """
    chosen: list[tuple[int, Message]] = []
    spent = _sizes(heading + _GAP) if heading else (0.0, 0.0, 0.0)
    for place, message in wanted:
        block = _block(message)
        may_fit = spent[0] + len(block) / CHARS_PER_TOKEN <= budget
        if may_fit and max(a + b for a, b in zip(spent, _sizes(block), strict=True)) <= budget:
            chosen.append((place, message))
            chars, cl100k, o200k = _sizes(block + _GAP)
            spent = (spent[0] + chars, spent[1] + cl100k, spent[2] + o200k)
        elif unbroken and len(block) <= budget * CHARS_PER_TOKEN and max(_sizes(block)) <= budget:
            break
    while chosen:  # tokens can merge differently where two messages meet
        messages = [message for _, message in sorted(chosen, key=lambda pair: pair[0])]
        text = _GAP.join(filter(None, [heading, *map(_block, messages)]))
        if (tokens := -int(-max(_sizes(text)) // 1)) <= budget:
            return Pack(text, tokens, messages)
        chosen.pop()
    return Pack("", 0, [])


def _block(message: Message) -> str:
    return f"[{message.role.upper()}] {message.text}"


def _sizes(text: str) -> tuple[float, float, float]:
    return len(text) / CHARS_PER_TOKEN, count_tokens(text, CL100K), count_tokens(text, O200K)
