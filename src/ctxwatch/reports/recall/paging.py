"""All the hits of a query, in one order whatever the page, and whether any is exact."""

from collections.abc import Collection, Sequence
from heapq import nlargest
from typing import NamedTuple

from ctxwatch.reports.recall.ranking import Hit, best_hits, postings_of
from ctxwatch.search.marks import exact_words
from ctxwatch.search.terms import forms_of, longest_phrase, plain, terms_of
from ctxwatch.store import texts
from ctxwatch.store.database import Database
from ctxwatch.store.index import Index, index_of

# So many are ranked by their full text. Fixed, or a hit could be on two pages or on none.
_RANKED = 50
_MOST_READ = 2_000  # in looking for the exact words
_READ_AT_ONCE = 100


class Page(NamedTuple):
    hits: list[Hit]
    total: int
    lacks_exact: bool  # it is certain that no item holds the query as it was typed


def page_of_hits(db: Database, query: str, runs: Collection[int], offset: int, limit: int) -> Page:
    """After the best come all other items with a word of the query: the more of it, the sooner."""
    best = best_hits(db, query, runs, _RANKED)
    if not best:
        return Page([], 0, True)
    index, terms = index_of(db), terms_of(query)
    forms = [form for term in terms for form in forms_of(term.words)]
    ranked_already = {hit.number for hit in best}
    total = len(best) + index.count_holders(forms, runs, ranked_already)
    hits = best[offset : offset + limit]
    if total > len(best) and (end := offset + limit - len(best)) > 0:
        rest = set(index.holders(forms, runs)) - ranked_already
        scores = dict.fromkeys(rest, 0.0)
        for posting in postings_of(index, terms, runs, index.count_items(runs)):
            for number in posting.items & rest:
                scores[number] += posting.weight
        ranked = nlargest(end, scores, key=lambda number: (scores[number], number))
        for number, text in _texts(db, index, ranked[max(0, offset - len(best)) :]).items():
            score = round(min(scores[number], best[-1].score), 4)
            hits.append(Hit(text, score, "matches", number))
    return Page(hits, total, _lacks_exact(db, index, query, runs, best))


def _lacks_exact(
    db: Database, index: Index, query: str, runs: Collection[int], best: list[Hit]
) -> bool:
    exact = exact_words(query)

    def is_exact(text: texts.Text) -> bool:
        return bool(exact and (exact.search(text.body) or exact.search(plain(text.body))))

    if any(is_exact(hit.text) for hit in best):
        return False
    numbers = index.holders([longest_phrase(query)], runs, _MOST_READ)
    batches = (numbers[at : at + _READ_AT_ONCE] for at in range(0, len(numbers), _READ_AT_ONCE))
    found = (text for batch in batches for text in _texts(db, index, batch).values())
    return not any(map(is_exact, found)) and len(numbers) < _MOST_READ


def _texts(db: Database, index: Index, numbers: Sequence[int]) -> dict[int, texts.Text]:
    """In the same order, without those that were deleted since they were indexed."""
    keys = {number: entry.text for number, entry in index.entries(numbers).items()}
    stored = texts.by_key(db, list(keys.values()))
    return {number: stored[keys[number]] for number in numbers if keys.get(number) in stored}
