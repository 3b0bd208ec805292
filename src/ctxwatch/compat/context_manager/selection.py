"""Selects messages for a list or a pack, each with the later prompts that may reverse it."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache
from math import ceil
from typing import NamedTuple, Protocol

from ctxwatch.core.vocabularies import CL100K, O200K, count_tokens
from ctxwatch.core.wording import Redact
from ctxwatch.search.messages import ChatMessage
from ctxwatch.search.reversals import SHORT_CHARS, Later, Reversals

_OPTIONAL_SHARE = 0.3  # of the room, for later prompts that are neither few nor likely
CHARS_PER_TOKEN = 4
_SURE = 3
_LENGTH_COST = 0.3
_FEW_PROMPTS, _FEW_SHARE = 3, 0.5
_LABEL_CHARS = len("[USER] \n\n")
_GAP = "\n\n"


class Room(Protocol):
    def share(self, chars: int) -> float:
        """About how much of the whole room a message of this length takes."""

    def are_few(self, prompts: Sequence[Later]) -> bool:
        """Whether these are few enough to include all, even if none looks like a reversal."""

    def has_room(self, message: ChatMessage) -> bool:
        """Whether this message fits, without the prompts that it needs."""

    def take(self, messages: Sequence[ChatMessage]) -> bool:
        """All of them, or none."""


class Slots:
    """Room for a number of messages of any length."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.taken: list[ChatMessage] = []

    def share(self, chars: int) -> float:
        return 1 / self._count

    def are_few(self, prompts: Sequence[Later]) -> bool:
        return len(prompts) < self._count and 2 * len(prompts) <= self._count + 1

    def has_room(self, message: ChatMessage) -> bool:
        return len(self.taken) < self._count

    def take(self, messages: Sequence[ChatMessage]) -> bool:
        if fits := len(self.taken) + len(messages) <= self._count:
            self.taken += messages
        return fits


class Selection:
    """`read` gives a message by its id. Prompts not `within` count only as likely reversals."""

    def __init__(
        self,
        room: Room,
        reversals: Reversals,
        read: Callable[[str], ChatMessage | None],
        within: Container[str] | None = None,
    ) -> None:
        self._room, self._reversals, self._read = room, reversals, read
        self._within = reversals if within is None else within
        self._taken: set[str] = set()
        self._optional_share = 0.0
        self.origins: dict[str, str] = {}  # for a message that another brought in, that one's id

    def offer(self, message: ChatMessage) -> bool:
        """Takes it with its required later prompts. If they do not all fit, takes only those."""
        is_taken = message.id in self._taken
        if not (is_taken or self._room.has_room(message)):
            return False
        later = [p for p in self._reversals.after(message) if p.is_likely or p.id in self._within]
        required = self._required(later)
        if not self._take([message, *self._messages(required)], message):
            self._stand_in(message, required)
            return is_taken
        for prompt in later:
            if self._optional_share >= _OPTIONAL_SHARE:
                break
            if prompt.id not in self._taken and not prompt.is_routine:
                self._optional_share += self._room.share(prompt.chars)
                self._take(self._messages([prompt]), message)
        return True

    def _required(self, later: list[Later]) -> list[Later]:
        """The largest of three sets that is small enough; the likely reversals in any case."""
        distinct = [prompt for prompt in later if prompt.is_likely or not prompt.is_routine]
        rivals = [prompt for prompt in distinct if prompt.is_likely or prompt.is_rival]
        likely = [prompt for prompt in later if prompt.is_likely]
        return next(filter(self._room.are_few, (distinct, rivals)), likely)

    def _stand_in(self, message: ChatMessage, required: list[Later]) -> None:
        """Takes the newest prompts first, and stops at the first that does not fit."""
        likely = [prompt for prompt in required if prompt.is_likely]
        chain = self._with_likely(self._messages(likely or required))
        for each in sorted(chain, key=lambda each: -self._reversals.place_of(each.id)):
            if not self._take([each], message):
                break

    def _with_likely(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        return self._reversals.with_likely(messages, self._read, self._taken)

    def _messages(self, prompts: Iterable[Later]) -> list[ChatMessage]:
        new = (self._read(prompt.id) for prompt in prompts if prompt.id not in self._taken)
        return [message for message in new if message]

    def _take(self, messages: list[ChatMessage], origin: ChatMessage) -> bool:
        new = self._with_likely(messages)
        if new and not self._room.take(new):
            return False
        self._taken.update(message.id for message in new if message.id)  # a pinned note has none
        self.origins.update((each.id, origin.id) for each in new if each.id != origin.id)
        return True


class Pack(NamedTuple):
    text: str
    tokens: int  # the highest of the three counts
    messages: list[ChatMessage]


def by_value(scored: Sequence[tuple[ChatMessage, float]]) -> list[ChatMessage]:
    """The best few stay first. The rest are ordered by score with a penalty for length."""
    rest = sorted(scored[_SURE:], key=lambda each: -each[1] / len(_block(each[0])) ** _LENGTH_COST)
    return [message for message, _ in [*scored[:_SURE], *rest]]


class TokenBudget:
    """Room for text that fits by either of tiktoken's vocabularies, and by characters / 4."""

    def __init__(self, tokens: int, heading: str = "", redact: Redact = str) -> None:
        self._tokens, self._heading = tokens, heading
        self._redact = cache(redact)
        self._spent = _sizes(heading + _GAP) if heading else (0.0, 0.0, 0.0)
        self._groups: list[list[ChatMessage]] = []

    @property
    def taken(self) -> list[ChatMessage]:
        return [message for group in self._groups for message in group]

    def share(self, chars: int) -> float:
        return (chars + _LABEL_CHARS) / CHARS_PER_TOKEN / max(1, self._tokens)

    def are_few(self, prompts: Sequence[Later]) -> bool:
        lengths = [prompt.chars for prompt in prompts]
        is_handful = len(lengths) <= _FEW_PROMPTS and sum(lengths) <= _FEW_PROMPTS * SHORT_CHARS
        return is_handful or sum(map(self.share, lengths)) <= _FEW_SHARE

    def is_too_large(self, message: ChatMessage) -> bool:
        """For the whole budget."""
        return not self._fits((0, 0, 0), _block(self._redacted(message)))

    def has_room(self, message: ChatMessage) -> bool:
        return self._fits(self._spent, _block(self._redacted(message)))

    def take(self, messages: Sequence[ChatMessage]) -> bool:
        group = [self._redacted(message) for message in messages]
        text = _GAP.join(map(_block, group))
        if fits := self._fits(self._spent, text):
            chars, cl100k, o200k = _sizes(text + _GAP)
            self._spent = (self._spent[0] + chars, self._spent[1] + cl100k, self._spent[2] + o200k)
            self._groups.append(group)
        return fits

    def pack(self, place: Callable[[ChatMessage], int]) -> Pack:
        """Recounts the joined text, which can tokenise differently, and drops groups to fit."""
        while self._groups:
            messages = sorted(self.taken, key=place)
            text = _GAP.join(filter(None, [self._heading, *map(_block, messages)]))
            if (tokens := ceil(max(_sizes(text)))) <= self._tokens:
                return Pack(text, tokens, messages)
            self._groups.pop()
        return Pack("", 0, [])

    def _redacted(self, message: ChatMessage) -> ChatMessage:
        return message._replace(text=self._redact(message.text))

    def _fits(self, spent: tuple[float, float, float], text: str) -> bool:
        if spent[0] + len(text) / CHARS_PER_TOKEN > self._tokens:  # spares counting the tokens
            return False
        return max(a + b for a, b in zip(spent, _sizes(text), strict=True)) <= self._tokens


def _block(message: ChatMessage) -> str:
    return f"[{message.role.upper()}] {message.text}"


def _sizes(text: str) -> tuple[float, float, float]:
    return len(text) / CHARS_PER_TOKEN, count_tokens(text, CL100K), count_tokens(text, O200K)
