"""A plan to shrink a session: mask old tool output, then drop what matters least."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxwatch.compat.context_manager.importance import Rule, importance_of, is_instruction
from ctxwatch.core import events as ev
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.core.wording import Redact, snippet
from ctxwatch.search.messages import ChatMessage, calls_of_results
from ctxwatch.search.reversals import SHORT_CHARS, STATEMENTS, Reversals

HEADING = "Compressed history highlights:"
LATEST_MESSAGES = 4
_FEW_PROMPTS = 5
_SUMMARY_SHARE = 0.15
_MOST_SUMMARY_TOKENS = 600
_HIGHLIGHT_CHARS = 140


class Compression(NamedTuple):
    original_tokens: int
    compressed_tokens: int
    kept: list[ChatMessage]  # masked ones among them, as the notes that stand in for them
    masked: list[ChatMessage]  # those notes
    dropped: list[ChatMessage]
    summary: str
    summary_tokens: int  # 0 where the summary would cost more than it is worth, and is left out


def masked(message: ChatMessage) -> ChatMessage:
    note = f"[Output hidden; expand {message.id}]"
    return message._replace(text=note, tokens=count_tokens(note), masked=True)


def plan(
    messages: Sequence[ChatMessage], ratio: float, rules: Sequence[Rule] = (), redact: Redact = str
) -> Compression:
    """`ratio` is the share of tokens to keep. What is protected stays even if it is more."""
    original = sum(message.tokens for message in messages)
    target, size = int(original * ratio), original
    reversals = Reversals(messages)
    protected = _protected(messages)
    window = dict(enumerate(messages))
    for place, message in enumerate(messages):
        if size > target and message.kind == ev.TOOL_RESULTS and place not in protected:
            note = masked(message)
            if note.tokens < message.tokens and not message.masked:
                window[place] = note
                size -= message.tokens - note.tokens
    dropped: dict[int, float] = {}
    if size > target:
        room = min(_MOST_SUMMARY_TOKENS, int(target * _SUMMARY_SHARE))
        worth = [importance_of(message, rules).score for message in messages]
        for unit in _dropping_order(window, protected, worth, reversals, target):
            if size <= target - room:
                break
            size -= sum(window.pop(place).tokens for place in unit)
            dropped.update((place, worth[place]) for place in unit)
        room = min(max(room, target - size), _MOST_SUMMARY_TOKENS, (original - size) // 2)
    notes = [message for place, message in window.items() if message is not messages[place]]
    summary, summary_tokens = HEADING, 0
    if dropped:
        summary = _summary(messages, _quotable(messages, dropped, reversals), room, redact)
        summary_tokens = 0 if summary == HEADING else count_tokens(summary)
    gone = [messages[place] for place in sorted(dropped)]
    kept = list(window.values())
    return Compression(original, size + summary_tokens, kept, notes, gone, summary, summary_tokens)


def _protected(messages: Sequence[ChatMessage]) -> set[int]:
    """Pins, instructions, the first prompt (the task), the last one, and the latest turns."""
    prompts = [place for place, message in enumerate(messages) if message.kind == ev.USER]
    return {
        *(p for p, m in enumerate(messages) if m.pinned or is_instruction(m)),
        *prompts[:1],
        *prompts[-1:],
        *range(len(messages))[-LATEST_MESSAGES:],
    }


def _dropping_order(
    window: dict[int, ChatMessage],
    protected: set[int],
    worth: Sequence[float],
    reversals: Reversals,
    target: int,
) -> list[list[int]]:
    """The units that may be dropped, in order: the least important first, possible reversals last.

    Those go oldest first, so that no statement is kept without the prompt that reverses it. A
    protected message is always kept, and so are its later prompts if they are likely reversals,
    or few, or if the user only steers and dropping them would not reach the target anyway.
    """
    by_id = {message.id: message for message in window.values()}
    units = _units(list(window.values()))
    staying = [window[place] for unit in units if not protected.isdisjoint(unit) for place in unit]
    for message in list(staying):
        later = [prompt for prompt in reversals.after(message) if not prompt.is_routine]
        if len(later) <= _FEW_PROMPTS:
            staying += (by_id[prompt.id] for prompt in later if prompt.chars <= SHORT_CHARS)
    staying = reversals.with_likely(staying, by_id.get)
    kept, prompts = {message.id for message in staying}, reversals.candidate_ids()
    free = [unit for unit in units if all(window[place].id not in kept for place in unit)]
    last = [unit for unit in free if window[unit[0]].id in prompts]
    first = [unit for unit in free if window[unit[0]].id not in prompts]
    first.sort(key=lambda unit: max(worth[place] for place in unit))
    is_within_reach = sum(message.tokens for message in staying) <= target
    return first if reversals.is_steered and not is_within_reach else first + last


def _quotable(
    messages: Sequence[ChatMessage], dropped: dict[int, float], reversals: Reversals
) -> dict[int, float]:
    """The summary does not quote a statement from before a dropped prompt that may take it back."""
    prompts = reversals.candidate_ids()
    last = max((place for place in dropped if messages[place].id in prompts), default=0)
    return {
        place: worth
        for place, worth in dropped.items()
        if place >= last or messages[place].kind not in STATEMENTS
    }


def _units(messages: Sequence[ChatMessage]) -> list[list[int]]:
    """A call and its results stay or go together."""
    calls = calls_of_results(messages)
    units: dict[int, list[int]] = {}
    for place in range(len(messages)):
        units.setdefault(calls.get(place, place), []).append(place)
    return list(units.values())


def _summary(
    messages: Sequence[ChatMessage], dropped: dict[int, float], room: int, redact: Redact
) -> str:
    """The openings of the dropped messages that matter most, each with its id."""
    lines: dict[int, str] = {}
    spent, seen = count_tokens(HEADING), set()
    for place in sorted(dropped, key=lambda place: (-dropped[place], -place)):
        message = messages[place]
        text = message.text.removeprefix(HEADING)
        if message.masked or (opening := snippet(text, redact, _HIGHLIGHT_CHARS)) in seen:
            continue
        seen.add(opening)
        line = f"\n- {message.id} [{message.role.upper()}] {opening}"
        spent += count_tokens(line)
        if spent > room:
            break
        lines[place] = line
    return HEADING + "".join(lines[place] for place in sorted(lines))
