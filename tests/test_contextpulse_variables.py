"""ContextPulse's variables, under `--compat contextpulse`."""

import os
from unittest import mock

import pytest

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import Settings, load_settings
from ctxwatch.core.settings.contextpulse import adopt_environment

MEANINGS = [
    ("CONTEXT_LIMIT", "500", "context_limit", 500),
    ("WARNING_THRESHOLD_PCT", "50.5", "warning_percent", 50.5),
    ("CRITICAL_THRESHOLD_PCT", "100", "critical_percent", 100),
    ("LOOP_DETECTION_THRESHOLD", "2", "loop_count", 2),
    ("ALERT_WEBHOOK_URL", "https://example.com/a", "webhook_url", "https://example.com/a"),
    ("DATABASE_URL", "postgresql://db/pulse", "database_url", "postgresql://db/pulse"),
    ("REDIS_URL", "redis://queue", "redis_url", "redis://queue"),
]


@pytest.fixture(autouse=True)
def own_environment(home):
    """Adopting writes to it."""
    with mock.patch.dict(os.environ):
        for name in ("API_PORT", "DASHBOARD_ORIGIN", *(meaning[0] for meaning in MEANINGS)):
            os.environ.pop(name, None)
        yield


def test_the_defaults_are_its_own():
    os.environ.update(ALERT_WEBHOOK_URL="", MODEL="unused")
    assert adopt_environment() == (3000, "http://localhost:3001")
    settings = load_settings()
    values = [getattr(settings, key) for _, _, key, _ in MEANINGS]
    assert values == [200_000, 70, 90, 3, None, None, None]


@pytest.mark.parametrize("is_in_file", [False, True])
@pytest.mark.parametrize(("name", "given", "key", "value"), MEANINGS)
def test_each_counts_only_when_asked(home, name, given, key, value, is_in_file):
    if is_in_file:
        (home / ".env").write_text(f"{name}={given}\n", encoding="utf-8")
    else:
        os.environ[name] = given
    assert getattr(load_settings(), key) == getattr(Settings(), key)
    adopt_environment()
    assert getattr(load_settings(), key) == value


def test_ours_win_and_its_port_and_origin_can_move():
    os.environ.update(CONTEXT_LIMIT="500", CTXWATCH_CONTEXT_LIMIT="9k")
    os.environ.update(API_PORT="4000", DASHBOARD_ORIGIN="https://pulse.example/")
    assert adopt_environment() == (4000, "https://pulse.example")
    assert load_settings().context_limit == 9_000


@pytest.mark.parametrize("name", ["CONTEXT_LIMIT", "CRITICAL_THRESHOLD_PCT", "API_PORT"])
def test_a_bad_one_is_named(name):
    os.environ[name] = "-1"
    with pytest.raises(CtxwatchError, match=f"^{name} must be"):
        adopt_environment()
