"""ContextPulse's environment variables, read only under `--compat contextpulse`."""

import os
from io import StringIO
from typing import Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import read_text
from ctxwatch.core.settings import OPTIONS, variable_of

_SETTINGS = {
    "CONTEXT_LIMIT": "context_limit",
    "WARNING_THRESHOLD_PCT": "warning_percent",
    "CRITICAL_THRESHOLD_PCT": "critical_percent",
    "LOOP_DETECTION_THRESHOLD": "loop_count",
    "ALERT_WEBHOOK_URL": "webhook_url",
    "DATABASE_URL": "database_url",
    "REDIS_URL": "redis_url",
}


def adopt_environment() -> tuple[int, str]:
    """Turn its variables into ours, where ours are not set. Returns its port and its origin."""
    given = {**_dot_env(), **os.environ}
    for name, key in _SETTINGS.items():
        if value := given.get(name):
            _parsed(name, key, value)
            os.environ[variable_of(key)] = os.environ.get(variable_of(key)) or value
    origin = given.get("DASHBOARD_ORIGIN") or "http://localhost:3001"
    _parsed("DASHBOARD_ORIGIN", "webhook_url", origin)
    return _parsed("API_PORT", "port", given.get("API_PORT") or "3000"), origin.rstrip("/")


def _dot_env() -> dict[str, str | None]:
    """Its set-up has the user write this file. Nothing else in it reaches the environment."""
    from dotenv import dotenv_values

    try:
        return dotenv_values(stream=StringIO(read_text(".env"), newline=None))
    except (FileNotFoundError, IsADirectoryError):
        return {}
    except UnicodeError:
        raise CtxwatchError(".env is not UTF-8 text: save it as that") from None


def _parsed(name: str, key: str, value: str) -> Any:
    try:
        return OPTIONS[key].parse(value)
    except ValueError as expected:
        raise CtxwatchError(f"{name} must be {expected}") from None
