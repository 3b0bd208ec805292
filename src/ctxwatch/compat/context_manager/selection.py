"""Selects messages for a list or a pack, each with the later prompts that may reverse it."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Protocol

from ctxwatch.search.messages import Message
from ctxwatch.search.reversals import Later, Reversals

_OPTIONAL_SHARE = 0.3  # of the room, for later prompts that are neither few nor likely


class Room(Protocol):
    def share(self, chars: int) -> float:
        """About how much of the whole room a message of this length takes."""

    def are_few(self, prompts: Sequence[Later]) -> bool:
        """Whether these are few enough to include all, even if none looks like a reversal."""

    def has_room(self, message: Message) -> bool:
        """Whether this message fits, without the prompts that it needs."""

    def take(self, messages: Sequence[Message]) -> bool:
        """All of them, or none."""


class Slots:
    """Room for a number of messages of any length."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.taken: list[Message] = []

    def share(self, chars: int) -> float:
        return 1 / self._count

    def are_few(self, prompts: Sequence[Later]) -> bool:
        return len(prompts) < self._count and 2 * len(prompts) <= self._count + 1

    def has_room(self, message: Message) -> bool:
        return len(self.taken) < self._count

    def take(self, messages: Sequence[Message]) -> bool:
        if fits := len(self.taken) + len(messages) <= self._count:
            self.taken += messages
        return fits


class Selection:
    """`read` gives a message by its id. Prompts not `within` count only as likely reversals."""

    def __init__(
        self,
        room: Room,
        reversals: Reversals,
        read: Callable[[str], Message | None],
        within: Container[str] | None = None,
    ) -> None:
        self._room, self._reversals, self._read = room, reversals, read
        self._within = reversals if within is None else within
        self._taken: set[str] = set()
        self._optional_share = 0.0
        self.origins: dict[str, str] = {}  # for a message that another brought in, that one's id

    def offer(self, message: Message) -> bool:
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

    def _stand_in(self, message: Message, required: list[Later]) -> None:
        """Takes the newest prompts first, and stops at the first that does not fit."""
        likely = [prompt for prompt in required if prompt.is_likely]
        chain = self._with_likely(self._messages(likely or required))
        for each in sorted(chain, key=lambda each: -self._reversals.place_of(each.id)):
            if not self._take([each], message):
                break

    def _with_likely(self, messages: list[Message]) -> list[Message]:
        return self._reversals.with_likely(messages, self._read, self._taken)

    def _messages(self, prompts: Iterable[Later]) -> list[Message]:
        new = (self._read(prompt.id) for prompt in prompts if prompt.id not in self._taken)
        return [message for message in new if message]

    def _take(self, messages: list[Message], origin: Message) -> bool:
        new = self._with_likely(messages)
        if new and not self._room.take(new):
            return False
        self._taken.update(message.id for message in new if message.id)  # a pinned note has none
        self.origins.update((each.id, origin.id) for each in new if each.id != origin.id)
        return True
