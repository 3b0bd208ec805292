"""Excerpts and re-ranking from full text: where an item matches, and whether it is a repeat."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxwatch.search.terms import MAX_QUERY_CHARS, WORD, Term, plain

_VERBATIM_GAIN = 1.5
_COPY_LOSS = 0.5
_JUST_ABOVE = 1.01
_PASSAGE_CHARS = 240
_QUOTED_WORDS = 6
_PLACES_PER_TERM = 8
_CHECKED_FOR_ECHO = 3


class Match(NamedTuple):
    score: float
    at: int
    run: int
    text: str
    terms: frozenset[str]  # those of the query that it holds
    is_near: bool = False  # in meaning


def excerpt(text: str, query: str, terms: Sequence[Term], most_chars: int) -> str:
    """The stretch of a text with the most of the query in it."""
    text = plain(text)
    if len(text) <= most_chars:
        return text
    place = _best_place(_lower(text), _phrase(query), terms, most_chars * 2 // 3)
    start = max(0, min(place - most_chars // 4, len(text) - most_chars + 1))
    if start:  # at the start of a line, or else of a word
        breaks = (text.find(mark, start, place) for mark in "\n ")
        start = next((each + 1 for each in breaks if each >= 0), start)
    shown = ("…" if start else "") + text[start : start + most_chars + 1]
    return shown if len(shown) <= most_chars else shown[: most_chars - 1] + "…"


def rescore(
    found: Sequence[Match], query: str, terms: Sequence[Term], favoured: int | None
) -> list[float]:
    """Boost exact matches, demote duplicates, and rank an original above texts that quote it."""
    phrase = _phrase(query)
    texts = [_lower(plain(each.text)) for each in found]
    exact = [bool(each.terms) and phrase in text for each, text in zip(found, texts, strict=True)]
    scores = [each.score * (_VERBATIM_GAIN if exact[i] else 1) for i, each in enumerate(found)]
    in_order = sorted(range(len(found)), key=lambda i: (found[i].run != favoured, found[i].at, i))
    seen: set[str] = set()
    for index in in_order:
        scores[index] *= _COPY_LOSS if texts[index] in seen else 1
        seen.add(texts[index])
    best = sorted((i for i in in_order if found[i].terms), key=lambda i: -scores[i])
    for echo in reversed(best[:_CHECKED_FOR_ECHO]):
        earlier = [
            i for i in in_order[: in_order.index(echo)] if found[i].terms >= found[echo].terms
        ]
        quotes = _quotes(texts[echo], phrase, terms) if earlier else set()
        for index in earlier:
            if exact[echo]:
                is_original = exact[index]
            else:
                is_original = not quotes.isdisjoint(_quotes(texts[index], phrase, terms))
            if is_original:
                scores[index] = max(scores[index], scores[echo] * _JUST_ABOVE)
                break
    # A neighbour never comes before the best item that holds the words itself.
    ceiling = max((scores[i] for i in best), default=0) / _JUST_ABOVE
    return [
        s if found[i].terms or found[i].is_near or not best else min(s, ceiling)
        for i, s in enumerate(scores)
    ]


def _phrase(query: str) -> str:
    return _lower(plain(query[:MAX_QUERY_CHARS])).strip().strip("\"'`")


def _lower(text: str) -> str:
    """Lower-case the text without changing its length, so that offsets stay valid."""
    return text.replace("İ", "i").lower()


def _quotes(text: str, phrase: str, terms: Sequence[Term]) -> set[tuple[str, ...]]:
    """The word n-grams around a text's match. Two texts that share one count as a quotation."""
    place = _best_place(text, phrase, terms, _PASSAGE_CHARS)
    words = WORD.findall(text[max(0, place - _PASSAGE_CHARS) : place + _PASSAGE_CHARS])
    asked = {term.words for term in terms}
    runs = zip(*(words[start:] for start in range(_QUOTED_WORDS)), strict=False)
    return {run for run in runs if not asked.isdisjoint(run)}


def _best_place(text: str, phrase: str, terms: Sequence[Term], width: int) -> int:
    if phrase and (place := text.find(phrase)) >= 0:
        return place
    marks: list[tuple[int, str, float]] = []
    for term in terms:
        word = term.words if term.words.isascii() else term.words.replace(" ", "")
        # The index knows stems, so the text may hold another form of the word.
        needle = word if word in text or term.is_phrase else word[: max(4, len(word) - 3)]
        places: list[int] = []
        place = text.find(needle)
        while place >= 0 and len(places) < _PLACES_PER_TERM:
            places.append(place)
            place = text.find(needle, place + width // 2)
        marks += [(place, needle, len(needle) / len(places)) for place in places]

    def worth(start: int) -> float:
        return sum({n: w for place, n, w in marks if start <= place < start + width}.values())

    return max(sorted(place for place, _, _ in marks), key=worth, default=0)
