"""Scores items for a query, from which of them hold each term.

Items are numbered in the order of their run, so `n - 1` is the one before `n`. An answer often
lacks the words of its question, so each term's weight spreads to the neighbours of an item with it.
"""

from collections.abc import Mapping, Sequence
from heapq import nlargest, nsmallest
from math import log
from typing import NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.search.terms import Term

# The share of a term's weight that an item takes from the one at each distance.
_FROM_NEIGHBOUR = ((-2, 0.7), (1, 0.4), (-1, 0.35), (2, 0.3))
_FROM_QUESTION = 0.9
_NEARBY_SHARE = 0.2
_NEARBY = 8
# Among tool calls, the next item is about something else more often than in a conversation.
_TOOL_CONTEXT = 0.3
_COMMON_SHARE = 0.2  # a term in a larger share of the items does not spread to neighbours
_LENGTH_GAIN = 0.1
_LONG_CHARS = 200
_LENGTH_LOSS = 0.17
_COVERAGE_GAIN = 0.5
_KIND_WEIGHTS = {ev.INSTRUCTIONS: 0.6, ev.SUMMARY: 0.7, ev.THINKING: 0.8}
_TOOL_KINDS = (ev.TOOL_INPUTS, ev.TOOL_RESULTS)
_SEED_ITEMS = 2_000
_EARLIEST = 5


class Posting(NamedTuple):
    term: Term
    items: set[int]
    weight: float
    spreads: bool


class Shape(NamedTuple):
    """What scoring needs to know of an item besides its words."""

    kind: str
    chars: int
    asks: bool  # a question or a tool call: the next item answers it


def posting_of(term: Term, items: set[int], total: int) -> Posting:
    """Weight a term by its IDF among the items searched, so no other session changes a score."""
    rarity = log(1 + (max(total, len(items)) - len(items) + 0.5) / (len(items) + 0.5))
    spreads = len(items) <= max(3, _COMMON_SHARE * total)
    return Posting(term, items, term.weight * rarity, spreads)


def candidates(postings: Sequence[Posting], count: int) -> list[int]:
    """The items worth scoring in full. Only rare terms are walked through, to bound the work."""
    rough: dict[int, float] = {}
    by_rarity = sorted(postings, key=lambda posting: len(posting.items))
    room, fullest = _SEED_ITEMS, set[int]()
    for posting in by_rarity:
        items = posting.items
        fullest = fullest & items or fullest or items
        room -= len(items)
        if room >= 0 and posting.spreads:
            share = posting.weight * _FROM_NEIGHBOUR[0][1]
            for item in {n + step for n in items for step in (-2, -1, 0, 1, 2)}:
                rough[item] = rough.get(item, 0) + share
        elif len(rough) < 2 * count:
            rough.update((n, 0) for n in sorted(items)[-count:] if n not in rough)
    rough.update((n, 0) for n in sorted(fullest)[-count:] if n not in rough)
    for posting in postings:
        for item in posting.items.intersection(rough):
            rough[item] += posting.weight
    return nlargest(count, rough, key=lambda item: (rough[item], item))


def originals(postings: Sequence[Posting]) -> list[int]:
    """The earliest items with the most query terms, so that later repeats cannot displace them."""
    fullest: set[int] = set()
    for posting in sorted(postings, key=lambda posting: len(posting.items)):
        fullest = fullest & posting.items or fullest or posting.items
    return nsmallest(_EARLIEST, fullest)


def scores(
    postings: Sequence[Posting], items: Sequence[int], shapes: Mapping[int, Shape]
) -> dict[int, float]:
    """`shapes` also holds the item before each one."""
    scored, whole = {}, sum(posting.term.weight for posting in postings)
    for item in items:
        if (shape := shapes.get(item)) is None:
            continue
        before = shapes.get(item - 1)
        is_answer = before is not None and before.asks
        nearby = range(item - _NEARBY, item + _NEARBY + 1)
        own = answered = context = covered = 0.0
        for term, holders, weight, spreads in postings:
            if item in holders:
                own += weight * (1 + _NEARBY_SHARE)
                covered += term.weight
            elif not spreads or holders.isdisjoint(nearby):
                continue
            elif is_answer and item - 1 in holders:
                answered += weight * (_FROM_QUESTION + _NEARBY_SHARE)
            else:
                share = next((s for step, s in _FROM_NEIGHBOUR if item + step in holders), 0)
                context += weight * (share + _NEARBY_SHARE)
        if shape.kind in _TOOL_KINDS:
            context *= _TOOL_CONTEXT
            answered *= 2 * _TOOL_CONTEXT
        if total := own + answered + context:
            coverage = 1 + _COVERAGE_GAIN * covered / whole
            scored[item] = total * coverage * _prior(shape)
    return scored


def _prior(shape: Shape) -> float:
    """A longer message says more, but a very long one holds any word by chance."""
    chars = _LONG_CHARS if shape.kind in _TOOL_KINDS else min(shape.chars, _LONG_CHARS)
    gain: float = (chars / _LONG_CHARS) ** _LENGTH_GAIN
    loss: float = max(1, shape.chars / _LONG_CHARS) ** _LENGTH_LOSS
    return _KIND_WEIGHTS.get(shape.kind, 1) * gain / loss
