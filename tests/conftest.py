import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

AGENT_VARIABLES = (
    "ANTHROPIC",
    "CLAUDE",
    "CODEX",
    "CTXWATCH",
    "DISABLE_",
    "GEMINI",
    "GOOGLE_",
    "OPENAI",
    "XDG_",
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Give every test an empty HOME, so that none can reach a real agent's files or settings."""
    scratch = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(AGENT_VARIABLES):
            monkeypatch.delenv(name)
    for name, path in {
        "HOME": scratch,
        "USERPROFILE": scratch,
        "CLAUDE_CONFIG_DIR": scratch / ".claude",
        "CODEX_HOME": scratch / ".codex",
        "CTXWATCH_HOME": scratch / "ctxwatch",
    }.items():
        monkeypatch.setenv(name, str(path))
    monkeypatch.setenv("CTXWATCH_DESKTOP_NOTIFICATIONS", "false")
    monkeypatch.setenv("CTXWATCH_OPEN_BROWSER", "false")
    monkeypatch.setenv("CTXWATCH_PORT", "0")
    # No test may open a window or a browser on the desktop of whoever runs it.
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(scratch)
    return scratch
