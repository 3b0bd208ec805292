"""Compares two runs, or two sets of runs. Every change is B minus A."""

from collections import Counter
from collections.abc import Sequence
from math import comb
from statistics import median
from typing import NamedTuple

from ctxwatch.analysis.calls import ToolCall
from ctxwatch.core.events import Json

_MOST_CHANCE = 0.05


class Side(NamedTuple):
    tokens: int
    calls: Sequence[ToolCall]
    looping_tools: Sequence[str]


def compare(a: Side, b: Side, cheaper: str | None = None) -> Json:
    """`cheaper` is the side that cost less, where that is known."""
    new = sorted(set(b.looping_tools) - set(a.looping_tools))
    resolved = sorted(set(a.looping_tools) - set(b.looping_tools))
    return {
        "tools": _tools(a.calls, b.calls),
        "new_loops": new,
        "resolved_loops": resolved,
        **_change(a.tokens, b.tokens),
        "summary": _summary(a.tokens, b.tokens, new, resolved, cheaper),
    }


def compare_medians(a: float, b: float) -> Json:
    """The verdict on two sets of runs."""
    a, b = round(a), round(b)
    summary = f"The median run used {a:,} tokens on side A, and {b:,} on side B."
    return {**_change(a, b), "summary": summary}


def _change(a: int, b: int) -> Json:
    return {
        "token_change": b - a,
        "token_change_percent": round(100 * (b - a) / a, 2) if a else None,
        "winner": "tie" if a == b else "b" if b < a else "a",
    }


def is_worse_by_more_than(percent: float, tokens_a: int, tokens_b: int) -> bool:
    return 100 * (tokens_b - tokens_a) > percent * tokens_a


def _tools(a: Sequence[ToolCall], b: Sequence[ToolCall]) -> list[Json]:
    calls_a, calls_b = (Counter(call.name for call in side) for side in (a, b))
    tokens_a, tokens_b = Counter[str](), Counter[str]()
    for tokens, side in ((tokens_a, a), (tokens_b, b)):
        for call in side:
            tokens[call.name] += call.tokens
    return [
        {
            "name": name,
            "tokens_a": tokens_a[name],
            "tokens_b": tokens_b[name],
            "calls_a": calls_a[name],
            "calls_b": calls_b[name],
            "only_in": "a" if not calls_b[name] else "b" if not calls_a[name] else None,
        }
        for name in sorted(calls_a | calls_b, key=lambda n: (-abs(tokens_b[n] - tokens_a[n]), n))
    ]


def _summary(
    tokens_a: int, tokens_b: int, new: list[str], resolved: list[str], cheaper: str | None
) -> str:
    saving = abs(tokens_a - tokens_b)
    if saving:
        # The saving is a percentage of the larger run, so it never exceeds 100%.
        percent = 100 * saving / max(tokens_a, tokens_b)
        winner = "B" if tokens_b < tokens_a else "A"
        is_dearer = cheaper == ("a" if winner == "B" else "b")
        verdict = "), yet cost more" if is_dearer else " more efficient)"
        sentences = [f"Run {winner} used {saving:,} fewer tokens ({percent:.1f}%{verdict}."]
    else:
        sentences = ["Both runs used the same number of tokens."]
    if new:
        sentences.append(f"Run B introduced {len(new)} new loop(s): {', '.join(new)}.")
    if resolved:
        sentences.append(f"Run B resolved {len(resolved)} loop(s): {', '.join(resolved)}.")
    return " ".join(sentences)


def are_enough(count_a: int, count_b: int) -> bool:
    """Whether the sets are large enough that ranges which do not overlap are significant.

    If the runs are all alike, only two of the possible orderings separate the sets.
    """
    return 2 / comb(count_a + count_b, count_a) <= _MOST_CHANCE


def spread_of(a: Sequence[float], b: Sequence[float]) -> Json:
    is_apart = max(a) < min(b) or max(b) < min(a)
    return {"a": _range(a), "b": _range(b), "is_clear": is_apart and are_enough(len(a), len(b))}


def _range(values: Sequence[float]) -> Json:
    return {"low": min(values), "median": median(values), "high": max(values)}
