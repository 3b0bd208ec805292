"""Puts the note together: extract, pack, render."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ctxwatch.analysis.statements import is_paraphrased, plain, terms
from ctxwatch.clients import client_named
from ctxwatch.core.projects import project_of
from ctxwatch.core.state import State
from ctxwatch.core.wording import Redact, one_line
from ctxwatch.handoff.conversation import ConversationExtractor
from ctxwatch.handoff.log import RunLog
from ctxwatch.handoff.pack import Candidate, Line, Section, Tier, pack, promote
from ctxwatch.handoff.render import render
from ctxwatch.handoff.work import BRANCH, WorkExtractor

ALONE_CHARS = 9_000
BESIDE_SUMMARY_CHARS = 6_000

_AGENT_PINS_SHARE = 0.3
_SHORTEST_QUOTE = 12  # a shorter text, such as "yes", matches a summary by chance


class Pins(NamedTuple):
    """Each oldest first."""

    users: Sequence[str] = ()
    agents: Sequence[str] = ()

    @classmethod
    def of(cls, log: RunLog, state: State) -> "Pins":
        run = log.run
        users = state.user_pins(run.id, project_of(log.cwd) if log.cwd else None)
        return cls([pin.text for pin in users], [pin.text for pin in state.pins(run.id)])


def compose(log: RunLog, pins: Pins, summary: str, redact: Redact) -> str:
    """With the client's summary, the note adds what that lacks. With "", it stands alone."""
    room = (BESIDE_SUMMARY_CHARS if summary else ALONE_CHARS) - 1  # for a line break
    summary = redact(summary)
    quoted, known_terms = plain(summary), terms(summary)

    conversation = ConversationExtractor(log, redact)
    lines = [*conversation.lines, *WorkExtractor(log, redact).lines()]
    for piece in (each for line in lines for each in line.pieces) if summary else ():
        piece.is_in_summary = _is_in_summary(piece, quoted, known_terms)
    conversation.rank(room)
    lines += _pin_lines(pins, redact, room)
    lines.sort(key=lambda line: (line.section.value, line.position))

    dialect = client_named(log.run.client).hooks
    size_of = partial(_size, room / dialect.most_bytes if dialect and dialect.most_bytes else 0)
    words = partial(
        render, lines, is_beside_summary=bool(summary), is_subagent=bool(log.run.parent_id)
    )
    return pack(lines, known_terms, room, size_of, words)


def _pin_lines(pins: Pins, redact: Redact, room: int) -> Iterator[Line]:
    for index, text in enumerate(pins.users):
        line = Line(Section.USER_PINS, index)
        line.add(one_line(redact(text)), Tier.ESSENTIAL, 10)
        yield line
    own = [Line(Section.AGENT_PINS, index) for index in range(len(pins.agents))]
    for line, text in zip(own, pins.agents, strict=True):
        line.add(one_line(redact(text)), Tier.DETAIL, 10 + line.position)
    promote((line.pieces[0] for line in reversed(own)), Tier.WORDS, room * _AGENT_PINS_SHARE)
    yield from own


def _is_in_summary(piece: Candidate, quoted: str, known_terms: frozenset[str]) -> bool:
    """Whether the summary has it: verbatim, or for the agent's prose and to-dos, paraphrased."""
    section, text = piece.line.section, piece.text
    if piece.line.is_prose or section == Section.TODOS:
        return is_paraphrased(piece.terms, known_terms)
    if section == Section.STOP:
        return piece.line.kind == BRANCH and plain(text) in quoted
    if section == Section.FILES:
        return plain(re.split(r"[/\\]", text.removesuffix("; "))[-1]) in quoted
    if section == Section.COMMANDS:
        return plain(text[: text.rindex("`")]) in quoted
    words = plain(text).rstrip(".")
    if len(words) < _SHORTEST_QUOTE:
        words = plain("".join(each.text for each in piece.line.pieces))
        if len(words) < _SHORTEST_QUOTE:
            return f'"{words}"' in quoted
    # It must be a whole sentence there: "push to main" also ends "never push to main".
    before, found, after = quoted.partition(words)
    is_closed = not words[-1].isalnum() or not after.lstrip()[:1].isalpha()
    return bool(found) and is_closed and not before.rstrip()[-1:].isalpha()


def _size(chars_per_byte: float, text: str) -> float:
    """The length in UTF-16 units, as clients count, or in scaled bytes for one that caps bytes."""
    if text.isascii():
        return len(text)
    units = len(text.encode("utf-16-le", "replace")) // 2
    return max(units, len(text.encode(errors="replace")) * chars_per_byte)
