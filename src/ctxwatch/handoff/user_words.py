"""Ranks the user's sentences, for when they do not all fit, and ties each to what may change it.

The ranking rests on what happened: a request that the agent then worked on is finished, and a
sentence that comes again is a repeat. Cue words only adjust it, and never label anything.
"""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from ctxwatch.analysis.change_of_mind import RETRACTION, REVISION
from ctxwatch.analysis.statements import terms
from ctxwatch.core import events as ev
from ctxwatch.handoff.log import Message, ToolStep
from ctxwatch.handoff.pack import Candidate, Tier, best_first, promote

_WORDS_SHARE = 0.5  # of the note, ahead of the state of the work
_LATEST_SHARE = 0.25
_MAY_STILL_APPLY = 0.35  # the score from which a sentence outranks the agent's remarks
_STEM_CHARS = 4  # so that "push" matches "pushing"
_RARE = 4  # a word in no more sentences than this ties them together
_SHARED_WORDS = 2  # common words that it takes to link two sentences
_NEAREST = 20  # of the later sentences with a word, those that are compared
_TURN_CHARS = 2_000

# These three are for lower-case text, where they are several times as fast.
_STANDING = re.compile(
    r"\b(?:never|always|must|do not|don['’]?t|only|avoid|prefer|keep|every|each|before|without"
    r"|from (?:now|here) on|going forward|make sure|remember|important|forbidden|off.limits"
    r"|nie(?:mals)?|immer|nicht|keine?n?|jamais|toujours|nunca|siempre|sempre|никогда|всегда|не)\b"
    r"|不要|不能|不得|必须|禁止|务必|ないで|必ず|絶対|하지 마|반드시|절대"
)
_REVISION = re.compile(REVISION)
_REPLACES = re.compile(rf"\b(?:switch|swap|replace|change|move|migrate|revert|drop)|{RETRACTION}")
_QUALIFIER = re.compile(r"(?i)(?:but|except|unless|however|only|aber|außer|mais|pero)\b|ただし|但")
_PRONOUN = re.compile(r"(?i)\b(?:it|that|this|them|those|there)\b")


class Sentence(NamedTuple):
    piece: Candidate
    position: int  # of its message in the log
    is_typed: bool


def rank(sentences: list[Sentence], entries: list[Message | ToolStep], room: int) -> None:
    """`sentences` are in the order in which they were said."""
    if not sentences:
        return
    shapes = [re.sub(r"\d+", "0", each.piece.text.casefold()) for each in sentences]
    counts, last_of_shape = Counter(shapes), {shape: i for i, shape in enumerate(shapes)}
    last_of_text = {each.piece.text: i for i, each in enumerate(sentences)}
    # In how many different sentences each word stands. A rule's words are mostly its own.
    spread = Counter(term for i in last_of_shape.values() for term in sentences[i].piece.terms)
    distinct, turns = [], dict[int, frozenset[str]]()
    for index, (sentence, shape) in enumerate(zip(sentences, shapes, strict=True)):
        piece, position = sentence.piece, sentence.position
        is_like_a_later_one = counts[shape] > 2 and last_of_shape[shape] != index
        if last_of_text[piece.text] != index or (
            is_like_a_later_one and not _STANDING.search(shape)
        ):
            piece.score = 0.01 + 0.1 * index / len(sentences)
            continue
        if position not in turns:
            turns[position] = _worked_on(entries, position)
        is_task = position == sentences[0].position
        piece.score = _score(sentence, turns[position], spread)
        piece.score += 0.2 * is_task + 0.05 * index / len(shapes)
        distinct.append(piece)

    pieces = [each.piece for each in sentences]
    latest = [each.piece for each in sentences if each.position == sentences[-1].position]
    standing = [piece for piece in distinct if piece.score >= _MAY_STILL_APPLY]
    promote(latest, Tier.ESSENTIAL, room * _LATEST_SHARE)
    all_fit = sum(len(piece.text) for piece in pieces) <= room * _WORDS_SHARE
    promote(best_first(pieces if all_fit else standing), Tier.WORDS, room * _WORDS_SHARE)
    promote(standing, Tier.MORE_WORDS, float("inf"))
    _tie_to_neighbours(pieces)
    _tie_to_later_changes(distinct)


def _score(sentence: Sentence, worked_on: frozenset[str], spread: Counter[str]) -> float:
    """How likely the sentence is to still apply: 0.5 with no evidence either way."""
    piece, score = sentence.piece, 0.5
    if not sentence.is_typed:
        return 0.25
    own = sum(spread[term] <= _RARE for term in piece.terms) / len(piece.terms or ".")
    if _REVISION.search(lower := piece.text.lower()):
        score += 0.4
    if piece.line.kind in (ev.ANSWER, ev.REFUSAL):
        score += 0.2
    if _STANDING.search(lower):
        score += 0.25 * own
    if piece.text.rstrip().endswith(("?", "？")):
        score -= 0.25
    if piece is piece.line.pieces[0] and len(piece.line.pieces) > 1:
        score -= 0.05  # a prompt mostly opens with the request
    if not piece.terms:
        return score - 0.2
    return score - 0.3 * (1 - own) - 0.4 * len(piece.terms & worked_on) / len(piece.terms)


def _worked_on(entries: list[Message | ToolStep], position: int) -> frozenset[str]:
    """The words of the calls that followed a prompt, and of the reply that reported on them."""
    labels, reply = [], ""
    for index in range(position + 1, len(entries)):
        entry = entries[index]
        if isinstance(entry, ToolStep):
            labels.append(entry.call.label[:200])
        elif entry.speaker == ev.USER:
            break
        else:
            reply = entry.text
    # With no call, the reply may merely confirm a rule.
    text = f"{' '.join(labels)[:_TURN_CHARS]} {reply[:_TURN_CHARS]}" if labels else ""
    return terms(text.replace("_", " ") + " " + text if "_" in text else text)


def _tie_to_neighbours(pieces: list[Candidate]) -> None:
    for before, piece in pairwise(pieces):
        if before.line is piece.line:
            if _QUALIFIER.match(piece.text):
                before.needs.append(piece)
            if len(piece.text) < 60 and _PRONOUN.search(piece.text):
                piece.needs.append(before)


def _tie_to_later_changes(pieces: list[Candidate]) -> None:
    """A sentence needs the next revision, and the later sentences that are about the same thing."""
    stems = {piece: terms(piece.text, _STEM_CHARS) for piece in pieces}
    counts = Counter(stem for each in stems.values() for stem in each)
    later: dict[str, list[Candidate]] = {}  # by stem, the nearest last
    revision: Candidate | None = None
    for piece in reversed(pieces):
        own, may_apply = stems[piece], piece.score >= _MAY_STILL_APPLY
        if may_apply:
            sharing: list[Candidate] = []  # once for each word in common, and more for a rare one
            for stem in sorted(own & later.keys()):
                weight = _SHARED_WORDS if counts[stem] <= _RARE else 1
                sharing += later[stem][-_NEAREST:] * weight
            shared = Counter(sharing)
            piece.needs += [each for each, count in shared.items() if count >= _SHARED_WORDS]
        if revision:
            piece.needs.append(revision)
        # A change may be a request too, which the agent then worked on.
        lower = piece.text.lower()
        if may_apply or _STANDING.search(lower) or _REPLACES.search(lower):
            for stem in own:
                later.setdefault(stem, []).append(piece)
        if may_apply and _REVISION.search(lower):
            revision = piece
