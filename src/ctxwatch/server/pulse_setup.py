"""ContextPulse's environment variables, read only under `--compat contextpulse`."""

import os
from collections.abc import Callable

from ctxwatch.errors import CtxwatchError
from ctxwatch.settings import OPTIONS, variable_of

_SETTINGS = {
    "CONTEXT_LIMIT": "context_limit",
    "WARNING_THRESHOLD_PCT": "warning_percent",
    "CRITICAL_THRESHOLD_PCT": "critical_percent",
    "LOOP_DETECTION_THRESHOLD": "loop_count",
    "ALERT_WEBHOOK_URL": "webhook_url",
}
_UNNEEDED = ("DATABASE_URL", "REDIS_URL")


def adopt_environment(remark: Callable[[str], None]) -> tuple[int, str]:
    """Turn its variables into ours, where ours are not set. Returns its port and its origin."""
    for name, key in _SETTINGS.items():
        if value := os.environ.get(name):
            _parsed(name, key, value)
            os.environ.setdefault(variable_of(key), value)
    if unused := [name for name in _UNNEEDED if os.environ.get(name)]:
        remark(f"Not used: {' and '.join(unused)}. Runs and alerts are kept in ctxwatch's store.")
    origin = os.environ.get("DASHBOARD_ORIGIN") or "http://localhost:3001"
    _parsed("DASHBOARD_ORIGIN", "webhook_url", origin)
    return _parsed("API_PORT", "port", os.environ.get("API_PORT") or "3000"), origin.rstrip("/")


def _parsed(name: str, key: str, value: str) -> int:
    try:
        return OPTIONS[key].parse(value)  # type: ignore[no-any-return]
    except ValueError as expected:
        raise CtxwatchError(f"{name} must be {expected}") from None
