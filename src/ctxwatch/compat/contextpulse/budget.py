"""ContextPulse's `Budget`, the same from its tools, its routes and its socket."""

from ctxwatch.core.events import Json


def budget_shape(used: int, limit: int) -> Json:
    return {"used": used, "limit": limit, "percentUsed": percent_used(used, limit)}


def percent_used(used: int, limit: int) -> float:
    """A whole one is written with no point, as JavaScript writes it."""
    percent = round(100 * used / limit, 2)
    return int(percent) if percent.is_integer() else percent
