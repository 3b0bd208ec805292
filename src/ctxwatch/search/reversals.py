"""Which of the user's later prompts may take back what a message says.

No rule can tell a reversal in every wording and language. So every later prompt is a candidate,
except a bare "ok" and the earlier copies of a routine prompt. Cues put the candidates in order,
and mark some as likely.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.search.cues import Cues, cues_of
from ctxwatch.search.messages import ChatMessage

STATEMENTS = frozenset((ev.USER, ev.ASSISTANT, ev.THINKING, ev.SUMMARY, ev.INSTRUCTIONS))
SHORT_CHARS = 300
_TYPED_CHARS = 2_000  # a longer text is mostly pasted, and only its ends are read
_ANSWER_CHARS = 30
_CURT_CHARS = 120
_ROUTINE_COPIES = 3
# A session is "steered", as opposed to a chat, if it has at most this many distinct prompts, or
# they are at most this share of its text.
_STEERING_PROMPTS, _STEERING_SHARE = 40, 0.25
_NEAR_PROMPTS = 5
_FEW_RETRACTIONS = 3
_MOST_LIKELY = 3
_NEXT_PROMPTS = 50  # a prompt past these is weighed only if it has a cue or shares a rare word
_RARE_SHARE = 0.05
_RARE_COUNTS = (3, 12)  # the most prompts that hold a rare word: in a short and a long session
_CACHED_RANKINGS = 1_000


class Later(NamedTuple):
    """A prompt that may take back an earlier message."""

    id: str
    chars: int
    is_likely: bool
    is_rival: bool  # both name something, so it may offer an alternative
    is_routine: bool  # the last of many like "go on with file 3", and about something else


@dataclass
class _Prompt:
    id: str
    place: int
    chars: int
    cues: Cues
    reply: Cues | None = None  # "Moving from MongoDB" tells what the prompt was about


class _PromptIndex:
    """The prompts without routine repeats, indexed by retraction and by topic."""

    def __init__(self, prompts: list[_Prompt]) -> None:
        self.prompts = prompts
        self.retractions = [n for n, prompt in enumerate(prompts) if prompt.cues.retracts]
        self.with_topic: dict[str, list[int]] = {}
        for number, prompt in enumerate(prompts):
            for topic in prompt.cues.topics:
                self.with_topic.setdefault(topic, []).append(number)
        # Near 1 for a prompt whose words no other has, near 0 for one made from a formula.
        self.novelty = [
            fmean([1 / len(self.with_topic[topic]) for topic in prompt.cues.topics] or [0])
            for prompt in prompts
        ]


class _Relation(NamedTuple):
    """How a prompt relates to an earlier message."""

    distance: int  # the prompts between them
    is_linked: bool  # they share a rare word
    is_echoed: bool  # the reply to the prompt shares one with the message
    stands_out: bool  # it is near, or few other prompts take anything back
    is_rival: bool
    is_routine: bool


class Reversals:
    """Messages are added in the order of time. It keeps their cues, and not their text."""

    def __init__(self, messages: Iterable[ChatMessage] = ()) -> None:
        self._places: dict[str, int] = {}
        self._prompts: list[_Prompt] = []
        self._questions: dict[str, str] = {}  # by the id of a short answer
        self._copies: Counter[str] = Counter()
        self._latest: dict[str, _Prompt] = {}  # by pattern
        self._topics: Counter[str] = Counter()
        self._chars = self._prompt_chars = 0
        self._question: ChatMessage | None = None
        self._index: _PromptIndex | None = None
        self._ranked: dict[str, list[Later]] = {}
        for message in messages:
            self.add(message)

    def __contains__(self, message_id: str) -> bool:
        return message_id in self._places

    def add(self, message: ChatMessage, *, is_oldest: bool = False) -> None:
        """`is_oldest` is for a summary that was written after messages that it does not cover."""
        self._places[message.id] = -1 if is_oldest else len(self._places)
        self._chars += len(message.text)
        self._index, self._ranked = None, {}
        if message.kind == ev.USER:
            self._add_prompt(message)
            self._question = None
        elif message.kind == ev.ASSISTANT:
            if self._prompts and self._prompts[-1].reply is None:
                self._prompts[-1].reply = cues_of(message.text[:SHORT_CHARS])
            self._question = message if message.text.rstrip().endswith(("?", "？")) else None

    @property
    def is_steered(self) -> bool:
        """Whether the user wrote so little that later prompts can be kept even without a cue."""
        is_few = len(self._copies) <= _STEERING_PROMPTS
        return is_few or self._prompt_chars <= _STEERING_SHARE * self._chars

    def place_of(self, message_id: str) -> int:
        return self._places[message_id]

    def candidate_ids(self) -> set[str]:
        """All prompts that may take something back, in a chat too."""
        return {prompt.id for prompt in self._prompts if not self._is_superseded(prompt)}

    def after(self, message: ChatMessage) -> list[Later]:
        """The likeliest first. In a chat, only the likely ones."""
        if message.id not in self._places or message.kind not in STATEMENTS:
            return []
        if message.id not in self._ranked:
            if len(self._ranked) >= _CACHED_RANKINGS:
                self._ranked.clear()
            said = cues_of(_ends(message.text))
            is_open = self.is_steered or _decides(said)
            self._ranked[message.id] = self._rank(said, self._places[message.id]) if is_open else []
        return self._ranked[message.id]

    def with_likely(
        self,
        messages: Iterable[ChatMessage],
        read: Callable[[str], ChatMessage | None],
        settled: Container[str] = (),
    ) -> list[ChatMessage]:
        """These, their likely reversals, those of the reversals, and what a "yes" agreed to.

        Those that are `settled` already have theirs, and are left out.
        """
        found = {message.id: message for message in messages if message.id not in settled}
        waiting = list(found.values())
        while waiting:
            message = waiting.pop()
            needed = [later.id for later in self.after(message) if later.is_likely]
            for each in filter(None, [*needed, self._questions.get(message.id)]):
                if each not in found and each not in settled and (other := read(each)):
                    found[each] = other
                    waiting.append(other)
        return list(found.values())

    def _rank(self, said: Cues, place: int) -> list[Later]:
        if self._index is None:
            self._index = _PromptIndex([p for p in self._prompts if not self._is_superseded(p)])
        index, is_steered = self._index, self.is_steered
        start = bisect_right(index.prompts, place, key=lambda prompt: prompt.place)
        low, high = _RARE_COUNTS
        rare = min(high, max(low, _RARE_SHARE * len(self._copies)))
        topics = {topic for topic in said.topics if self._topics[topic] <= rare}
        retractions = index.retractions[bisect_left(index.retractions, start) :]
        are_retractions_few = len(retractions) <= _FEW_RETRACTIONS
        numbers = {
            *range(start, len(index.prompts))[:_NEXT_PROMPTS],
            *retractions[:_FEW_RETRACTIONS],
            *(n for topic in topics for n in index.with_topic.get(topic, ()) if n >= start),
        }
        weighed = []
        for number in numbers:
            prompt, distance = index.prompts[number], number - start
            if not (is_steered or prompt.cues.retracts or prompt.cues.objects):
                continue
            link = _Relation(
                distance,
                is_linked=not topics.isdisjoint(prompt.cues.topics),
                is_echoed=prompt.reply is not None and not topics.isdisjoint(prompt.reply.topics),
                stands_out=distance < _NEAR_PROMPTS or are_retractions_few,
                is_rival=said.names and prompt.cues.names and prompt.chars <= SHORT_CHARS,
                is_routine=self._is_routine(prompt),
            )
            is_likely = (
                _is_likely(said, prompt, link) if is_steered else _is_likely_in_chat(prompt, link)
            )
            is_routine = link.is_routine and not link.is_linked
            later = Later(prompt.id, prompt.chars, is_likely, link.is_rival, is_routine)
            weight = _weight(prompt, link, index.novelty[number])
            weighed.append((is_likely, weight, distance, later))
        ranked = [later for *_, later in sorted(weighed, reverse=True)]
        likely = [later for later in ranked[:_MOST_LIKELY] if later.is_likely]
        others = ranked[len(likely) :] if is_steered else []
        return likely + [later._replace(is_likely=False) for later in others]

    def _add_prompt(self, message: ChatMessage) -> None:
        text, question = _ends(message.text), self._question
        if question and len(text) <= _ANSWER_CHARS:  # "yes" means what it was asked
            text = f"{question.text[-SHORT_CHARS:]} {text}"
            if len(question.text) <= SHORT_CHARS and cues_of(question.text).retracts:
                self._questions[message.id] = question.id
        cues = cues_of(text)
        is_pasted = len(message.text) > _TYPED_CHARS
        if not text or cues.is_empty or (is_pasted and not (cues.retracts or cues.chooses)):
            return
        prompt = _Prompt(message.id, self._places[message.id], len(message.text), cues)
        self._prompts.append(prompt)
        if cues.pattern not in self._copies:
            self._topics.update(cues.topics)
            self._prompt_chars += min(prompt.chars, _TYPED_CHARS)
        self._copies[cues.pattern] += 1
        self._latest[cues.pattern] = prompt

    def _is_superseded(self, prompt: _Prompt) -> bool:
        return self._is_routine(prompt) and self._latest[prompt.cues.pattern] is not prompt

    def _is_routine(self, prompt: _Prompt) -> bool:
        """Whether it is one of many alike. A retraction never is: each has its own target."""
        return self._copies[prompt.cues.pattern] >= _ROUTINE_COPIES and not prompt.cues.retracts


def _weight(prompt: _Prompt, link: _Relation, novelty: float) -> float:
    cues, is_short = prompt.cues, prompt.chars <= SHORT_CHARS
    strong = (
        (cues.retracts and not cues.replaces) + link.is_linked + link.is_rival - link.is_routine
    )
    weak = cues.objects + cues.chooses + link.is_echoed + is_short - cues.asks
    return 3 * strong + 2 * novelty + weak + 1 / (1 + link.distance)


def _decides(cues: Cues) -> bool:
    return cues.chooses or cues.retracts


def _is_likely(said: Cues, prompt: _Prompt, link: _Relation) -> bool:
    cues = prompt.cues
    if cues.retracts:
        is_implied = not link.distance or (_decides(said) and link.stands_out)
        return link.is_linked or link.is_echoed or (is_implied and not cues.replaces)
    is_confirmed = link.is_echoed and prompt.reply is not None and prompt.reply.retracts
    is_disputed = cues.objects and not link.distance and prompt.chars <= _CURT_CHARS
    is_revisited = link.is_linked and (cues.objects or cues.chooses) and not cues.asks
    return _decides(said) and (
        is_confirmed or is_revisited or (is_disputed and not link.is_routine)
    )


def _is_likely_in_chat(prompt: _Prompt, link: _Relation) -> bool:
    """The stricter test for a chat, where most cue words take nothing back."""
    cues, is_curt = prompt.cues, prompt.chars <= _CURT_CHARS
    is_near_and_linked = link.is_linked and link.distance < _NEAR_PROMPTS
    if cues.retracts:
        return is_near_and_linked or (is_curt and (link.stands_out or link.is_linked))
    is_retort = not link.distance and prompt.chars <= _ANSWER_CHARS
    return not cues.asks and (is_retort or (is_curt and cues.chooses and is_near_and_linked))


def _ends(text: str) -> str:
    return text if len(text) <= _TYPED_CHARS else f"{text[:SHORT_CHARS]}\n{text[-SHORT_CHARS:]}"
