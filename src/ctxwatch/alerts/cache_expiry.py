"""The alert that an agent waits for the user while its large prompt cache runs out."""

from ctxwatch.alerts.causes import Cause
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core.state import State
from ctxwatch.core.wording import time_of

_LEAD_SHARE = 0.25  # of the cache's lifetime
_LONGEST_LEAD_MS = 300_000


def expiry_cause(monitor: Monitor, state: State, activity: str | None, at: int) -> Cause | None:
    """`activity` is what the client says that it is doing, where it does."""
    least = monitor.evidence.settings.cache_alert_tokens
    is_waiting = activity in ("idle", "waiting") if activity else monitor.turns.is_over
    if not least or not is_waiting or monitor.run.parent_id or monitor.tracker.ended_at:
        return None
    clock = monitor.cache_clock(state)
    if clock is None or clock["tokens"] < least:
        return None
    left_ms = time_of(clock["expires_at"]) - at
    if not 0 < left_ms <= min(_LONGEST_LEAD_MS, _LEAD_SHARE * 1000 * clock["lifetime_s"]):
        return None
    details = {"used": clock["tokens"], "limit": monitor.limits.limit, "clock": clock}
    return Cause("cache", str(monitor.tracker.request_id), at, details)
