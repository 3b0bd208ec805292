"""The gauge: how full a run is now, and how long it has left."""

import math
from bisect import bisect_right
from collections.abc import Callable

from ctxwatch.analysis.forecast import requests_left
from ctxwatch.analysis.limits import Limits
from ctxwatch.analysis.tracker import Tracker
from ctxwatch.core.events import LONG_LIFETIME_MS, Json
from ctxwatch.core.gauge import CacheClock, Gauge, Loop, Status
from ctxwatch.core.loop_words import loop_summary
from ctxwatch.core.settings import Settings
from ctxwatch.core.wording import iso_time

STATUSES: tuple[Status, ...] = ("ok", "warning", "critical", "overflow")


def thresholds_of(limits: Limits, settings: Settings) -> tuple[float, float, float]:
    """The tokens from which a run is `warning`, `critical` and `overflow`."""
    warning, critical = settings.warning_percent, settings.critical_percent
    # A guessed window may be too small, so passing it proves nothing.
    overflow = math.inf if limits.is_window_guess else limits.window.model_tokens
    return limits.limit * warning / 100, limits.limit * critical / 100, overflow


def gauge_of(tracker: Tracker, limits: Limits, settings: Settings, loop: Loop | None) -> Gauge:
    is_stalled = tracker.is_stalled
    used, pending = (tracker.expected, 0) if is_stalled else (tracker.used, tracker.pending)
    window, trigger = limits
    tokens_left = limits.limit - used - pending
    countdown = requests_left(tokens_left, tracker.growth)
    notes = [trigger.doubt] if trigger.doubt else []
    if is_stalled:
        logged = tracker.base if tracker.measured else 0
        notes.append(
            f"The conversation grows while its logged usage stays at {logged:,} tokens,"
            " so the size is an estimate. A gateway may be dropping or repeating the counts."
        )
    if trigger.tokens and used < trigger.tokens <= tracker.billed:
        notes.append(
            f"The latest request ran several rounds that add up to {tracker.billed:,} tokens."
            " That is past the compaction point, so the client may compact early."
        )
    percent = 100 * used / window.tokens
    return {
        "used": used,
        "measured": tracker.measured and not is_stalled,
        "pending": pending,
        "model_window": window.model_tokens,
        "window": window.tokens,
        "window_source": window.source,
        "window_is_guess": limits.is_window_guess,
        "percent": round(min(percent, 100.0) if limits.is_window_guess else percent, 2),
        "compacts_at": trigger.tokens,
        "compacts_at_source": trigger.source,
        "limit_is_guess": limits.is_guess,
        "tokens_left": tokens_left,
        "requests_left": list(countdown) if countdown else None,
        "next_turn_fits": None,
        "status": STATUSES[bisect_right(thresholds_of(limits, settings), used + pending)],
        "note": " ".join(notes) or None,
        "loop": loop,
    }


def clock_of(
    tokens: int, expires_at: int, lifetime_ms: int, steps: list[list[float]]
) -> CacheClock:
    """`steps` are from `State.prompt_prices`."""
    step = next((step for step in reversed(steps) if step[0] < tokens), None)
    return {
        "expires_at": iso_time(expires_at),
        "lifetime_s": lifetime_ms // 1000,
        "tokens": tokens,
        "warm_cost_usd": round(tokens * step[1], 6) if step else None,
        "cold_cost_usd": round(tokens * step[3 if lifetime_ms >= LONG_LIFETIME_MS else 2], 6)
        if step
        else None,
    }


def describe_loop(episode: Json, show: Callable[[str], str]) -> Loop:
    """`show` redacts and shortens the names and labels, which are text from a transcript."""
    return {
        "id": episode["id"],
        "rule": episode["rule"],
        "summary": loop_summary(episode["rule"], episode["count"]),
        "tool": show(episode["tool"]),
        "label": show(episode["label"]),
        "failed": episode["failed"],
        "count": episode["count"],
        "tokens": episode["tokens"],
        "started_at": iso_time(episode["started_at"]),
        "ended_at": iso_time(episode["ended_at"]),
        "calls": [
            {
                "id": call["id"],
                "handle": call["handle"],
                "name": show(call["name"]),
                "label": show(call["label"]),
                "at": iso_time(call["at"]),
            }
            for call in episode["calls"]
        ],
    }
