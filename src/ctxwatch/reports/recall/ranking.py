"""The best items for a query, among some runs."""

from collections.abc import Collection
from heapq import nlargest
from typing import TYPE_CHECKING, NamedTuple

from ctxwatch.ingest.index.embeddings import installed_model
from ctxwatch.search import passages, rank
from ctxwatch.search.rank import Posting, Shape
from ctxwatch.search.terms import Term, forms_of, terms_of
from ctxwatch.store import texts
from ctxwatch.store.database import Database
from ctxwatch.store.index import Index, index_of, run_of
from ctxwatch.store.texts import Text

if TYPE_CHECKING:
    from ctxwatch.search.meaning import Closeness

_CANDIDATES = 150
_SPARE_TEXTS = 10
_FAVOUR = 1.5
_RARE = 1_500
_LATEST_RUNS = 10
_MOST_LISTED = 35_000  # after so many items, the terms that are left are too common to matter


class Hit(NamedTuple):
    text: Text
    score: float
    reason: str
    number: int  # in the index


def best_hits(
    db: Database,
    query: str,
    runs: Collection[int],
    limit: int,
    *,
    favoured: int | None = None,
    with_neighbours: bool = False,
) -> list[Hit]:
    """Without `with_neighbours`, a hit holds a word of the query or answers an item that does."""
    terms = terms_of(query)
    if not terms or not runs or limit < 1:
        return []
    index = index_of(db)
    closeness = _closeness(db, query, runs)
    with index.reading():
        total = index.count_items(runs)
        postings = postings_of(index, terms, runs, total)
        count = _CANDIDATES + 2 * limit
        numbers = rank.candidates(postings, count)
        originals = rank.originals(postings)
        if favoured is not None and len(runs) > 1:
            own = [
                p._replace(items={n for n in p.items if run_of(n) == favoured}) for p in postings
            ]
            numbers += rank.candidates(own, count)
            originals += rank.originals(own)
        numbers += originals
        if closeness:
            numbers += closeness.nearest(count // 2)
        entries = index.entries({*numbers, *(number - 1 for number in numbers)})
    shapes = {number: Shape(*entry[2:]) for number, entry in entries.items()}
    scores = rank.scores(postings, numbers, shapes)
    if closeness:
        scores = closeness.fuse(scores, shapes, total)

    def held(number: int) -> frozenset[str]:
        return frozenset(p.term.words for p in postings if number in p.items)

    def answers(number: int) -> bool:
        return number - 1 in shapes and shapes[number - 1].asks and bool(held(number - 1))

    def is_near(number: int) -> bool:
        return closeness is not None and closeness.is_near(number)

    scores = {
        number: score * (_FAVOUR if run_of(number) == favoured else 1)
        for number, score in scores.items()
        if with_neighbours or held(number) or answers(number) or is_near(number)
    }
    best = nlargest(limit + _SPARE_TEXTS, scores, key=lambda number: (scores[number], number))
    best = sorted({*best, *scores.keys() & originals})
    stored = texts.by_key(db, [entries[number].text for number in best])
    # Text that was replaced or deleted since it was indexed is no longer there.
    read = {n: stored[entries[n].text] for n in best if entries[n].text in stored}
    found = [
        passages.Match(scores[n], t.at, t.run, t.body, held(n), is_near(n)) for n, t in read.items()
    ]
    final = dict(zip(read, passages.rescore(found, query, terms, favoured), strict=True))
    hits: dict[str, Hit] = {}
    for number in sorted(final, key=lambda number: (-final[number], -number)):
        words = [term.words for term in terms if term.words in held(number)]
        reason = _reason(words, answers(number), is_near(number))
        hit = Hit(read[number], round(final[number], 4), reason, number)
        hits.setdefault(hit.text.handle, hit)
    return list(hits.values())[:limit]


def _closeness(db: Database, query: str, runs: Collection[int]) -> "Closeness | None":
    """None unless the user has installed the model. What lacks a vector is found by its words."""
    if (model := installed_model()) is None:
        return None
    from ctxwatch.search.meaning import Closeness

    vectors = index_of(db).vectors(runs)
    return Closeness(model.vector(query), vectors) if vectors else None


def postings_of(
    index: Index, terms: list[Term], runs: Collection[int], total: int
) -> list[Posting]:
    """Every rare term, and as many of the common ones as there is time for, the rarest first."""
    found: dict[Term, list[int]] = {}
    for term in terms:
        is_absent = any(not found.get(Term(word), True) for word in term.words.split())
        if not is_absent and (total < _MOST_LISTED or not term.is_phrase or term.weight == 1):
            found[term] = index.holders(forms_of(term.words), runs, _RARE)
    # The later a term's first items end, the rarer it is.
    common = sorted((t for t in found if len(found[t]) == _RARE), key=lambda t: -found[t][-1])
    room = _MOST_LISTED
    for term in common:
        items = index.holders(forms_of(term.words), runs, room) if room else []
        room -= len(items)
        found[term] = items if room else []
    if common and not any(found.values()):  # then any run will do, and the latest active is best
        forms, latest = forms_of(common[0].words), list(runs)[:_LATEST_RUNS]
        found[common[0]] = index.holders(forms, latest) or index.holders(forms, runs, _RARE)
    return [rank.posting_of(term, set(items), total) for term, items in found.items() if items]


def _reason(words: list[str], is_answer: bool, is_near: bool) -> str:
    if words:
        return "matches " + ", ".join([each for each in words if " " not in each] or words)
    if is_near:
        return "close in meaning"
    return "answers a match" if is_answer else "near a match"
