"""The candidates for the note (its lines, in pieces), and the choice of those that fit."""

import heapq
import re
from collections.abc import Callable, Collection, Iterable
from enum import Enum, IntEnum, auto
from functools import cached_property

from ctxwatch.analysis.statements import terms

_LEAST_GAIN = 0.12  # below this a detail is left out, even where there is room
_NUMBERED_NOVELTY = 0.8
_LINE_CHARS = 28  # about what introduces a line and marks its cuts
_MOST_MISSES = 300  # candidates that did not fit, after which the note counts as full


class Section(Enum):
    """In the order of the note."""

    USER_PINS = auto()
    AGENT_PINS = auto()
    CONVERSATION = auto()
    STOP = auto()
    TODOS = auto()
    FAILURES = auto()
    COMMANDS = auto()
    FILES = auto()


class Tier(IntEnum):
    """Every candidate of a higher tier is tried before any of a lower one."""

    CONTEXT = 0  # taken only where another candidate needs it
    DETAIL = 1  # taken while it adds enough to what the reader has
    MORE_WORDS = 2  # the user's words beyond their share, where they may still apply
    STATE = 3
    WORDS = 4
    ESSENTIAL = 5


class Line:
    def __init__(
        self, section: Section, position: float, kind: str = "", handle: str = "", subject: str = ""
    ) -> None:
        """`kind` and `subject` choose the words that introduce it. `handle` finds what was cut."""
        self.section = section
        self.position = position
        self.kind = kind
        self.handle = handle
        self.subject = subject
        self.pieces: list[Candidate] = []
        self.is_prose = False  # the agent's words, which are left out if other text covers them

    def add(self, text: str, tier: Tier, score: float) -> "Candidate":
        self.pieces.append(Candidate(self, text, tier, score))
        return self.pieces[-1]


class Candidate:
    def __init__(self, line: Line, text: str, tier: Tier, score: float) -> None:
        self.line = line
        self.text = text
        self.tier = tier
        self.score = score  # within its tier
        self.needs: list[Candidate] = []  # it is shown with all of these, or not at all
        self.is_in_summary = False

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms(self.text)


def promote(candidates: Iterable[Candidate], tier: Tier, share_chars: float) -> None:
    """Raise candidates to a tier, in order, until they fill `share_chars`."""
    for candidate in candidates:
        if candidate.is_in_summary:
            continue
        share_chars -= len(candidate.text)
        if share_chars < 0:
            return
        candidate.tier = max(candidate.tier, tier)


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: -each.score)


def pack(
    lines: list[Line],
    known_terms: Collection[str],
    room: int,
    size_of: Callable[[str], float],
    render: Callable[[set[Candidate]], str],
) -> str:
    """Greedy, by tier and then by score. `known_terms` are those of the client's summary."""
    pieces = [each for line in lines for each in line.pieces]
    queue = [
        (-each.tier, -each.score, index)
        for index, each in enumerate(pieces)
        if each.tier > Tier.CONTEXT and not each.is_in_summary
    ]
    heapq.heapify(queue)
    # The latest position at which each term is shown. Only later text makes a piece redundant.
    told: dict[str, float] = dict.fromkeys(known_terms, float("inf"))
    groups: list[list[Candidate]] = []
    chosen: set[Candidate] = set()
    opened: set[Line] = set()
    used, misses, is_exact = size_of(render(chosen)), 0, True
    while queue and misses < _MOST_MISSES:
        tier, priority, index = heapq.heappop(queue)
        piece = pieces[index]
        if piece in chosen:
            continue
        if piece.tier == Tier.DETAIL and piece.line.is_prose:
            gain = piece.score * _novelty(piece, told)
            if gain < _LEAST_GAIN:
                continue
            if gain < -priority:
                heapq.heappush(queue, (tier, -gain, index))
                continue
        group = _with_needs(piece, chosen, room)
        new_lines = {each.line for each in group} - opened
        size = size_of("".join(each.text for each in group) + "".join(n.subject for n in new_lines))
        size += _LINE_CHARS * len(new_lines)
        if used + size > room and not is_exact and size < room / 10 and misses < 20:
            used, is_exact = size_of(render(chosen)), True
        if used + size > room:
            misses += 1
            continue
        used, is_exact = used + size, False
        groups.append(group)
        chosen.update(group)
        opened |= new_lines
        for each in group:
            for term in each.terms if each.line.is_prose else ():
                told[term] = max(told.get(term, 0), each.line.position)
    # The sizes above were estimates.
    while (excess := size_of(text := render(chosen)) - room) > 0 and groups:
        while excess > 0 and groups:
            excess -= sum(len(each.text) + _LINE_CHARS for each in groups[-1])
            chosen.difference_update(groups.pop())
    return text


def _novelty(piece: Candidate, told: dict[str, float]) -> float:
    """The share of its words that the reader does not have yet."""
    position = piece.line.position
    new = sum(told.get(term, -1) <= position for term in piece.terms) / max(1, len(piece.terms))
    # A numbered list with a gap misleads.
    return max(new, _NUMBERED_NOVELTY) if re.match(r"\d[.)] ", piece.text) else new


def _with_needs(piece: Candidate, chosen: set[Candidate], room: int) -> list[Candidate]:
    """The piece and its transitive dependencies. The search stops once they cannot fit."""
    group, seen, chars = [piece], {piece}, 0
    for each in group:
        chars += len(each.text)
        if chars > room:
            break
        for needed in each.needs:
            if needed not in seen and needed not in chosen:
                seen.add(needed)
                group.append(needed)
    return group
