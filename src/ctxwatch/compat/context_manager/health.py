"""A score from 100 down to 0, for how well a model can still work with a session."""

from typing import NamedTuple

from ctxwatch.core.settings import Settings

SOFT_LIMIT = 8_000  # for a session whose window nobody gave
_FULLNESS_POINTS = 75
_COUNT_POINTS = 25
_MANY_MESSAGES = 150


class Health(NamedTuple):
    score: float
    warnings: list[str]
    suggestions: list[str]


def health_of(
    tokens: int, messages: int, limit: int | None, settings: Settings, *, can_apply: bool = True
) -> Health:
    fullness = min(1, tokens / limit) if limit else tokens / (tokens + SOFT_LIMIT)
    crowding = messages / (messages + _MANY_MESSAGES)
    score = round(100 - _FULLNESS_POINTS * fullness - _COUNT_POINTS * crowding, 1)
    remedy = (
        "call compress_context with apply=true"
        if can_apply
        else "pin what must survive, then compact (compress_context shows what could go)"
    )
    warnings, suggestions = [], []
    if limit and 100 * tokens >= settings.warning_percent * limit:
        warnings.append(
            f"Context is at {tokens / limit:.0%} of its {limit:,}-token limit: {remedy}."
        )
    elif not limit and tokens > SOFT_LIMIT:
        warnings.append(f"Context is over 8k tokens ({tokens:,}): {remedy}.")
        suggestions.append("If the model takes more, give add_message its `window`.")
    if messages > _MANY_MESSAGES:
        warnings.append(f"{messages:,} messages make early ones easy to miss: {remedy}.")
    if warnings or fullness > 1 / 3:
        suggestions[:0] = [
            f"To make room, {remedy}.",
            "Use get_token_ready_context to send only what fits a budget.",
        ]
    return Health(score, warnings, suggestions)
