"""The gauge: how full a run is now, and how long it has left."""

from bisect import bisect_right

from ctxwatch.analysis.forecast import requests_left
from ctxwatch.analysis.limits import Limits
from ctxwatch.analysis.tracker import Tracker
from ctxwatch.core.events import Json
from ctxwatch.core.settings import Settings

STATUSES = ("ok", "warning", "critical", "overflow")


def thresholds_of(limits: Limits, settings: Settings) -> tuple[float, float, float]:
    """The tokens from which a run is `warning`, `critical` and `overflow`."""
    warning, critical = settings.warning_percent, settings.critical_percent
    return limits.limit * warning / 100, limits.limit * critical / 100, limits.window.model_tokens


def gauge_of(tracker: Tracker, limits: Limits, settings: Settings) -> Json:
    used, pending = tracker.used, tracker.pending
    window, trigger = limits
    tokens_left = limits.limit - used - pending
    countdown = requests_left(tokens_left, tracker.growth)
    note = None
    if trigger.tokens and used < trigger.tokens <= tracker.billed:
        note = (
            f"The latest request ran several rounds that add up to {tracker.billed:,} tokens."
            " That is past the compaction point, so the client may compact early."
        )
    return {
        "used": used,
        "measured": tracker.measured,
        "pending": pending,
        "model_window": window.model_tokens,
        "window": window.tokens,
        "window_source": window.source,
        "percent": round(100 * used / window.tokens, 2),
        "compacts_at": trigger.tokens,
        "compacts_at_source": trigger.source,
        "limit_is_guess": limits.is_guess,
        "tokens_left": tokens_left,
        "requests_left": list(countdown) if countdown else None,
        "status": STATUSES[bisect_right(thresholds_of(limits, settings), used + pending)],
        "note": note,
    }
