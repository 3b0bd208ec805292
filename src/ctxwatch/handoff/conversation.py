"""Extracts the conversation: a line for each message, in pieces of a sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ctxwatch.analysis.statements import sentences, statements
from ctxwatch.core import events as ev
from ctxwatch.core.wording import Redact, one_line, snippet
from ctxwatch.handoff import pastes
from ctxwatch.handoff.log import SUBAGENT, Message, RunLog, ToolStep, clip
from ctxwatch.handoff.pack import Candidate, Line, Section, Tier, best_first, promote
from ctxwatch.handoff.user_words import Sentence, rank

# Of a long run, only so much of the latest text is read in full, which bounds the hook's time.
_READ_CHARS = 150_000
_OLD_PROMPT_END_CHARS = 1_000
_MOST_QUESTIONS = 100

_WHOLE_PROMPT_CHARS = 2_000
_PROMPT_ENDS = (700, 400)  # of a longer one, the characters at its start and end that come first
_PASTE_ENDS = (120, 80)
_PASTE_PIECE_CHARS = 60
_SHORT_ANSWER_CHARS = 100
_QUESTION_CHARS = 300
_CHOICE = re.compile(r"(?i)(?:which|what|how) .*\?")
_OPTION = re.compile(r"(?:- )?(?:Option \w|[1-9A-H][.)] )")
_POINTS_BACK = re.compile(r"(?i)\b(?:this|that|it|proceed|go ahead)\b")


class Worth(NamedTuple):
    start: float
    halving_age: int  # in entries of the log
    halving_depth: int  # in characters from the message's start: conclusions come first

    def at(self, age: int, depth: int) -> float:
        return self.start / (1 + age / self.halving_age) / (1 + depth / self.halving_depth)


_TURN_END, _REMARK = Worth(1.0, 150, 1_800), Worth(0.9, 50, 1_800)
_WORTH = {
    SUBAGENT: Worth(0.7, 50, 500),
    ev.SUMMARY: Worth(0.7, 300, 4_000),
    ev.PLAN: Worth(1.0, 400, 1_500),
    pastes.TYPED: Worth(1.5, 400, 1_800),
    pastes.PASTED: Worth(1.0, 100, 900),
}
# The first statement at the end of a turn mostly says how the request turned out.
_OUTCOME_BONUS = 1.8
_ON_TOPIC_BONUS, _RARE_SHARE = 1.5, 0.1
# Shares of the note that are set aside.
_STOP_SHARE = 0.06  # the agent's latest message
_PASTE_SHARE = 0.12  # what was pasted with the user's latest
_PLAN_SHARE = 0.08
_FINDINGS_SHARE = 0.08  # the best of the agent's other statements


class ConversationExtractor:
    def __init__(self, log: RunLog, redact: Redact) -> None:
        self._entries = log.entries
        self._relative = log.relative
        self._redact = redact
        self._by_position: dict[int, Line] = {}  # the agent's messages
        self._sentences: list[Sentence] = []
        self._questions = 0
        self.lines: list[Line] = []
        self._read_messages()

    def rank(self, room: int) -> None:
        """Set the tiers, once it is known what the summary holds."""
        rank(self._sentences, self._entries, room)
        spoken = [self._by_position[position] for position in sorted(self._by_position)]
        plans = [line for line in spoken if line.kind == ev.PLAN]
        own = [line for line in spoken if line.kind == ev.ASSISTANT]
        for line in own[-1:]:
            pieces = (each for each in (line.pieces[-1], *line.pieces[:-1]) if each.score)
            promote(pieces, Tier.STATE, room * _STOP_SHARE)
        self._favour_the_open_request(spoken, room)
        for line in plans[-1:]:
            promote(line.pieces, Tier.STATE, room * _PLAN_SHARE)
        details = (each for line in own for each in line.pieces if each.tier == Tier.DETAIL)
        findings = [each for each in best_first(details) if len(each.terms) > 3]
        promote(findings, Tier.STATE, room * _FINDINGS_SHARE)

    def _favour_the_open_request(self, spoken: list[Line], room: int) -> None:
        """Rank up what was pasted into the latest prompt, and statements with its rare words."""
        if not self._sentences:
            return
        latest = self._sentences[-1].position
        for line in self.lines:
            if int(line.position) == latest and line.kind.startswith(pastes.PASTED):
                # A failure's point is as often at its end as at its start.
                inwards = chain.from_iterable(zip(line.pieces, reversed(line.pieces), strict=True))
                promote(dict.fromkeys(inwards), Tier.STATE, room * _PASTE_SHARE)
        asked = [each for each in self._sentences if each.position == latest and each.is_typed]
        words = {term for each in asked for term in each.piece.terms}
        statements = [each for line in spoken for each in line.pieces]
        counts = Counter(term for each in statements for term in each.terms & words)
        rare = {term for term, count in counts.items() if count <= _RARE_SHARE * len(statements)}
        for statement in statements:
            if any(rare & each.terms for each in (statement, *statement.needs)):
                statement.score *= _ON_TOPIC_BONUS

    def _read_messages(self) -> None:
        """Read the messages, newest first, so that the limit on text cuts the oldest."""
        users_chars = others_chars = 0
        has_plan = False
        for position in reversed(range(len(self._entries))):
            message = self._entries[position]
            if not isinstance(message, Message):
                continue
            if message.speaker == ev.USER and message.action != ev.PLAN:
                is_old = users_chars > _READ_CHARS
                text = clip(message.text, _OLD_PROMPT_END_CHARS) if is_old else message.text
                self._add_prompt(position, message, self._redact(text))
                users_chars += len(text)
            elif message.speaker == ev.USER:
                self._statements_at(position, is_replaced=has_plan)
                has_plan = True
            elif others_chars < _READ_CHARS:
                self._statements_at(position)
                others_chars += len(message.text)
        self._sentences.sort(key=lambda each: each.piece.line.position)

    def _statements_at(self, position: int, *, is_replaced: bool = False) -> list[Candidate]:
        """The sentences of a message that the user did not type."""
        message = self._entries[position]
        if position in self._by_position:
            return self._by_position[position].pieces
        if not isinstance(message, Message):
            return []
        found = statements(self._relative(self._redact(message.text)))
        if not found:
            return []
        kind = ev.PLAN if message.speaker == ev.USER else message.speaker
        goes_on = any(type(each) is ToolStep for each in self._entries[position + 1 : position + 2])
        worth = _WORTH.get(kind) or (_REMARK if goes_on else _TURN_END)
        line = self._by_position[position] = self._line(position, kind, message.handle)
        line.is_prose = True
        age, offset = len(self._entries) - position, 0
        outcome = next((each for each in found if each.weight >= 1), None)
        for statement in found:
            # The last sentence often asks something, or names the next step.
            score = statement.weight * worth.at(age, 0 if statement is found[-1] else offset)
            score *= _OUTCOME_BONUS if worth is _TURN_END and statement is outcome else 1
            score *= 0.3 if is_replaced else 1
            piece = line.add(
                one_line(statement.text), Tier.DETAIL if score else Tier.CONTEXT, score
            )
            if statement.context is not None:
                piece.needs.append(line.pieces[statement.context])
            offset += len(statement.text)
        if _CHOICE.match(line.pieces[-1].text):
            options = [each for each in line.pieces[-12:] if _OPTION.match(each.text)]
            line.pieces[-1].needs += options[-5:]
        return line.pieces

    def _add_prompt(self, position: int, message: Message, text: str) -> None:
        # Colour codes alone leave nothing to quote.
        parts = [(kind, part) for kind, part in pastes.segments(text) if one_line(part).strip()]
        question = [] if message.action else self._question_before(position, text)
        opening: list[Candidate] = []
        for index, (kind, part) in enumerate(parts):
            place = position + index / len(parts)
            if kind == pastes.TYPED:
                subject = snippet(self._relative(message.subject), self._redact, _QUESTION_CHARS)
                how = message.action if index == 0 else ""
                line = self._line(place, how or ev.USER, message.handle, subject if how else "")
                ends = self._add_typed(line, part, opening)
            else:
                line = self._line(place, kind, message.handle)
                ends = self._add_pasted(line, part)
                # What introduces a paste says what it is.
                ends[0].needs += opening
            ends[0].needs += question
            self._sentences += [Sentence(each, position, kind == pastes.TYPED) for each in ends]
            opening = opening or line.pieces[:1]

    def _add_typed(self, line: Line, text: str, opening: list[Candidate]) -> list[Candidate]:
        """Returns the pieces that count as the user's words: all, or a long text's two ends."""
        for index, paragraph in enumerate(re.split(r"\n\s*\n", text)):
            for sentence in _typed_sentences(paragraph):
                piece = line.add(sentence, Tier.DETAIL, 0)
                # A later paragraph may be a paste that only the opening words identify as one.
                piece.needs += opening or (line.pieces[:1] if index else [])
        if len(text) <= _WHOLE_PROMPT_CHARS:
            return line.pieces
        return self._two_ends(line, _PROMPT_ENDS, pastes.TYPED)

    def _add_pasted(self, line: Line, text: str) -> list[Candidate]:
        flat = one_line(" ".join(text.split())) + " "
        for chunk in re.findall(rf".{{1,{_PASTE_PIECE_CHARS}}} |.{{{_PASTE_PIECE_CHARS}}}", flat):
            line.add(chunk, Tier.DETAIL, 0)
        ends = self._two_ends(line, _PASTE_ENDS, pastes.PASTED)
        ends[0].needs += ends[1:]
        return ends[:1]

    def _two_ends(self, line: Line, chars: tuple[int, int], role: str) -> list[Candidate]:
        """Return the first and last pieces. Any other is shown only with its neighbour."""
        pieces = line.pieces
        head, tail = _count_within(pieces, chars[0]), _count_within(pieces[::-1], chars[1])
        worth, age, offset = _WORTH[role], len(self._entries) - int(line.position), 0
        for index in range(head, len(pieces) - tail):
            pieces[index].score = worth.at(age, offset)
            # The neighbour on the side of the nearer end; a paste grows from both.
            is_near_end = role == pastes.PASTED and index > len(pieces) / 2
            pieces[index].needs.append(pieces[index + 1 if is_near_end else index - 1])
            offset += len(pieces[index].text)
            if is_near_end or (role == pastes.PASTED and offset > worth.halving_depth):
                pieces[index].tier = Tier.CONTEXT
        return [*pieces[:head], *pieces[max(head, len(pieces) - tail) :]]

    def _question_before(self, position: int, answer: str) -> list[Candidate]:
        """What a short answer refers to: the agent's question, and the options that it names."""
        before = self._entries[position - 1] if position else None
        is_reply = isinstance(before, Message) and before.speaker == ev.ASSISTANT
        if not is_reply or len(answer) > _SHORT_ANSWER_CHARS or self._questions == _MOST_QUESTIONS:
            return []
        self._questions += 1
        pieces = self._statements_at(position - 1)
        asked = [each for each in pieces[-6:] if "?" in each.text or "？" in each.text][-2:]
        if not asked and len(answer.split()) > 3:
            return []
        named = []
        for label in set(re.findall(r"(?<![\w'’#])(?:[1-9]|[A-H]|^[a-h]$)(?![\w'’])", answer)):
            option = re.compile(rf"(?i)(?:- )?(?:option {label}\b|\(?{label}[.):] )")
            named += [each for each in pieces if option.match(each.text)][-1:]
        if asked and _POINTS_BACK.search(asked[0].text):
            named += pieces[: pieces.index(asked[0])][-1:]
        return [*named, *(asked or pieces[-1:])]

    def _line(self, position: float, kind: str, handle: str, subject: str = "") -> Line:
        self.lines.append(Line(Section.CONVERSATION, position, kind, handle, subject))
        return self.lines[-1]


def _typed_sentences(paragraph: str) -> Iterator[str]:
    # A line that goes on in lower case was only wrapped.
    for line in re.split(r"\n(?![ \t]*[a-z])", paragraph):
        if words := one_line(" ".join(line.split())):
            yield from sentences(words + " ")


def _count_within(pieces: list[Candidate], chars: int) -> int:
    """How many pieces it takes to reach a length."""
    for count, piece in enumerate(pieces, 1):
        chars -= len(piece.text)
        if chars <= 0:
            return count
    return len(pieces)
