"""One conversation of a program: turns each request into the events of what has changed."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Raw

from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, Facts, Item, Removal, Request, Run, handle_of
from ctxwatch.core.tokens import measure
from ctxwatch.formats.model_api.answers import Answer
from ctxwatch.formats.model_api.parts import Part, decoded_arguments, parts_of
from ctxwatch.formats.model_api.requests import Prompt, encode
from ctxwatch.formats.reader import label_of, result_digest

# A sum of rounds is at least twice the first. Less is asked for, as the first is only estimated.
_LEAST_SUM = 1.5


class Held(NamedTuple):
    """A part in the window."""

    part: Part
    record: str
    kind: str  # the part's, unless it turned out to be a summary
    size: int
    # The provider has summarised it. A caller may go on sending it, but it is out of the window.
    is_compacted: bool = False


class Changes(NamedTuple):
    events: list[Event]
    lost_turns: bool  # the caller dropped or summarised some of what was said


class Conversation:
    def __init__(self, run: Run, window: int | None, bytes_per_token: float) -> None:
        self.run = run
        self.prompt: Prompt | None = None  # the latest, with any history that the provider keeps
        self.earlier_preamble: list[Part] | None = None  # that of the request before it
        self.reply: list[Part] = []
        self.reply_messages: list[Raw] = []
        self.answer = Answer()
        self.steps = 0
        self.size = 0  # of the window, in bytes
        # By server-side history id: how many messages and parts the history had under that id.
        self.kept_under: dict[str, tuple[int, int]] = {}
        self._facts = Facts(window=window)
        self._bytes_per_token = bytes_per_token
        self._preamble: list[Held] = []
        self._history: list[Held] = []  # with the latest reply
        self._records = 0
        self._unseen_tokens = 0.0  # what the latest measured context had beyond its parts' estimate

    def advance(self, prompt: Prompt, answer: Answer, sent_at: int, answered_at: int) -> Changes:
        events: list[Event] = [] if self.steps else [self.run]
        self._change_facts(prompt, answer, events)
        lost_turns = self._change_history(prompt.history, sent_at, events)
        self._change_preamble(prompt.preamble, sent_at, events)
        # The first request's items are all new, and the preamble belongs before them.
        if not self.steps:
            events.sort(key=lambda event: type(event) is Item and event.kind not in ev.PREAMBLE)
        self.steps += 1
        self.earlier_preamble = self.prompt.preamble if self.prompt else None
        self.prompt, self.answer = prompt, answer
        self.reply = [part for message in answer.messages for part in parts_of(message)]
        self.reply_messages = list(map(encode, answer.messages))
        lost_turns |= self._add_reply(prompt, answer, answered_at, events)
        if not answer.failed:
            extent = (len(prompt.messages) + len(answer.messages), len(self._history))
            self.kept_under[answer.id] = extent
            if prompt.kept_as == "conversation":
                self.kept_under[prompt.continues] = extent
        return Changes(events, lost_turns)

    def _change_facts(self, prompt: Prompt, answer: Answer, events: list[Event]) -> None:
        facts = self._facts
        # An error names no model, and what was asked for may be a deployment or an alias.
        earlier = facts.model if prompt.model == (facts.requested_model or "") else None
        no_threshold = None if facts.compacts_at is None else 0  # only 0 lifts an earlier one
        self._facts = facts._replace(
            model=answer.model or earlier or prompt.model or None,
            requested_model=prompt.model or None,
            compacts_at=prompt.compacts_at or no_threshold,
        )
        if self.steps == 0 or self._facts != facts:
            events.append(self._facts)

    def _add_reply(self, prompt: Prompt, answer: Answer, at: int, events: list[Event]) -> bool:
        """The reply's parts, and its request after those that it counts. True if it compacted."""
        request, parts = self._request_of(answer, at), self.reply
        # The provider's own tools and its compaction come before the round that is measured.
        ends = (i + 1 for i, p in enumerate(parts) if p.is_summary or p.kind == ev.TOOL_RESULTS)
        counted = max(ends, default=0)
        has_summary = any(part.is_summary for part in parts)
        if request and has_summary and 0 < prompt.compacts_at <= request.context_tokens:
            counted = 0  # it measured the context that was then compacted
        for part in parts[:counted]:
            self._add_output(part, at, events)
        if request:
            events.append(request)
            if not request.estimated:
                self._unseen_tokens = request.context_tokens - self.size / self._bytes_per_token
        for part in parts[counted:]:
            self._add_output(part, at, events)
        return has_summary

    def _add_output(self, part: Part, at: int, events: list[Event]) -> None:
        if part.is_summary:
            self._remove([held for held in self._history if not held.is_compacted])
            self._history = [held._replace(is_compacted=True) for held in self._history]
            self._unseen_tokens = 0
            events.append(Compaction(f"{self.run.id}:summary {self._records}", at, trigger="auto"))
        self._history.append(self._add(part, at, events, ev.SUMMARY if part.is_summary else None))

    def _request_of(self, answer: Answer, at: int) -> Request | None:
        if (usage := answer.usage) is None:
            return None
        model, total = self._facts.model, usage.context_tokens
        # A round that names no model of its own is the request's, by whatever name that goes.
        extra = tuple(
            each._replace(model=model) if each.model == usage.model else each
            for each in usage.extra_rounds
        )
        usage = usage._replace(id=f"{self.run.id}:{self.steps}", at=at, model=model)
        first = max(1, self.size / self._bytes_per_token + self._unseen_tokens)
        if answer.summed_calls and total >= _LEAST_SUM * first:
            # Suppose a round after each call, and even growth from the first round to the last.
            mean = total / (answer.summed_calls + 1)
            last = round(max(first, mean, 2 * mean - first))
            usage = usage._replace(context_tokens=last, estimated=True)
        return usage._replace(extra_rounds=extra)

    def _change_preamble(self, parts: list[Part], at: int, events: list[Event]) -> None:
        placed, gone = _align(self._preamble, parts)
        if gone:
            events.append(Removal(at, self._remove(gone)))
        pairs = zip(placed, parts, strict=True)
        self._preamble = [held or self._add(part, at, events) for held, part in pairs]

    def _change_history(self, parts: list[Part], at: int, events: list[Event]) -> bool:
        known = len(self._history)
        if self.prompt and parts[:known] == self.prompt.history + self.reply:  # nearly always
            self._history += [self._add(part, at, events) for part in parts[known:]]
            return False
        placed, gone = _align(self._history, parts)
        gone = [held for held in gone if not held.is_compacted]
        unsent = {held.record for held in self._history[len(self._history) - len(self.reply) :]}
        dropped = [held for held in gone if held.record not in unsent]
        lost_turns = any(held.kind in (ev.USER, ev.SUMMARY) for held in dropped) and any(
            held.kind in (ev.ASSISTANT, ev.TOOL_INPUTS) for held in gone
        )
        summary = _summary_in(parts, placed, dropped) if lost_turns else None
        if dropped and (told := _providers_summary(parts, placed)) is not None:
            gone += filter(None, [placed[told]])
            summary, lost_turns, placed[told] = told, True, None
        records = self._remove(gone)
        if summary is not None:
            kept = tuple(held.record for held in placed if held and not held.is_compacted)
            events.append(Compaction(f"{self.run.id}:{self.steps}", at, kept_records=kept))
        elif gone:
            saving = sum(h.size / self._bytes_per_token + h.part.media_tokens for h in dropped)
            events.append(Removal(at, records, tokens=round(saving)))
        if dropped:
            self.kept_under = {}
        # What the model said before the first request was not said in this run.
        inherited = 0 if self.steps else _end_of_last_output(parts)
        for index in [index for index, held in enumerate(placed) if held is None]:
            kind = ev.SUMMARY if index == summary else None
            placed[index] = self._add(parts[index], at, events, kind, index < inherited)
        self._history = list(filter(None, placed))
        return lost_turns

    def _remove(self, gone: list[Held]) -> tuple[str, ...]:
        self.size -= sum(held.size for held in gone)
        return tuple(held.record for held in gone)

    def _add(
        self,
        part: Part,
        at: int,
        events: list[Event],
        kind: str | None = None,
        inherited: bool = False,
    ) -> Held:
        self._records += 1
        record, text = str(self._records), part.text
        if not text.isascii():  # arguments decoded from a string may hold half a surrogate pair
            text = text.encode(errors="replace").decode()
        size, checksum = measure(text)
        is_call = part.kind == ev.TOOL_INPUTS
        label = label_of(decoded_arguments(text)) if is_call else part.tool
        item = Item(
            handle_of(self.run.id, record, 0),
            record,
            at,
            kind or part.kind,
            size,
            text,
            label.encode(errors="replace").decode(),
            part.media_tokens,
            part.tool,
            part.call_id,
            digest=result_digest(text, True) if part.failed else checksum,
            failed=part.failed,
            inherited=inherited,
        )
        events.append(item)
        self.size += size
        return Held(part, record, item.kind, size)


def _align(window: list[Held], parts: list[Part]) -> tuple[list[Held | None], list[Held]]:
    """For each part, what it was in the window, if anything; and what has left the window."""
    before = [held.part for held in window]
    if parts[: len(before)] == before:
        return [*window, *[None] * (len(parts) - len(before))], []
    # Match from the end, since trimming keeps the latest of equal parts, such as several "ok"s.
    end = _end_of_known(before, parts)
    places: dict[Part, list[int]] = {}
    for index, part in enumerate(before):
        places.setdefault(part, []).append(index)
    placed: list[Held | None] = [None] * len(parts)
    for index in range(end - 1, -1, -1):
        if left := places.get(parts[index]):
            placed[index] = window[left.pop()]
    gone = sorted(index for left in places.values() for index in left)
    return placed, [window[index] for index in gone]


def _end_of_known(before: list[Part], parts: list[Part]) -> int:
    """The index after the window's last part. All from there is new, even if it is a repeat."""
    last = before[-1]
    return next((i + 1 for i in range(len(parts) - 1, -1, -1) if parts[i] == last), len(parts))


def _summary_in(
    parts: list[Part], placed: Sequence[Held | None], dropped: list[Held]
) -> int | None:
    """The index of the new part that summarises the dropped turns, if there is one."""
    last_kept = max((index for index, held in enumerate(placed) if held), default=len(parts))
    # Instructions that change with each request, such as the time, are no summary.
    changes_anyway = any(held.kind == ev.INSTRUCTIONS for held in dropped)
    new = [
        index
        for index, part in enumerate(parts[:last_kept])
        if not placed[index]
        and not part.call_id
        and not (changes_anyway and part.kind == ev.INSTRUCTIONS)
    ]
    return new[0] if new and len(new) <= len(dropped) else None


def _providers_summary(parts: list[Part], placed: Sequence[Held | None]) -> int | None:
    """The index of the provider's latest summary that has no compaction recorded yet."""
    places = (
        index
        for index, (part, held) in enumerate(zip(parts, placed, strict=True))
        if part.is_summary and not (held and held.kind == ev.SUMMARY)
    )
    return max(places, default=None)


def _end_of_last_output(parts: list[Part]) -> int:
    ends = (index + 1 for index, part in enumerate(parts) if part.kind in ev.MODEL_OUTPUT)
    return max(ends, default=0)
