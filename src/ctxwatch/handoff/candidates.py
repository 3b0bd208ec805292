"""What extractors offer to the packer: lines of the note, in pieces that are taken one by one."""

from collections.abc import Iterable
from enum import Enum, IntEnum, auto

from ctxwatch.analysis.statements import terms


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
        self.is_prose = False  # the agent's own words, which other words can make needless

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
        self._terms: frozenset[str] | None = None

    @property
    def terms(self) -> frozenset[str]:
        if self._terms is None:
            self._terms = terms(self.text)
        return self._terms


def promote(candidates: Iterable[Candidate], tier: Tier, share_chars: float) -> None:
    """Lift the first ones to a tier, as far as a share of the note goes."""
    for candidate in candidates:
        if candidate.is_in_summary:
            continue
        share_chars -= len(candidate.text)
        if share_chars < 0:
            return
        candidate.tier = max(candidate.tier, tier)


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: -each.score)
