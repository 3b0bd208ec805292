import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.services import Postgres, store_in
from tests.support.webhook import webhook as webhook

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl+C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

AGENT_VARIABLES = (
    "ANTHROPIC",
    "CLAUDE",
    "CODEX",
    "COPILOT",
    "CTXWATCH",
    "CURSOR",
    "DISABLE_",
    "GEMINI",
    "GOOGLE_",
    "OPENAI",
    "OPENCODE",
    "PG",
    "PI_",
    "XDG_",
)
# The suites of the store, the API and the MCP server.
ON_BOTH_DATABASES = ("alerts", "cli", "ingest", "mcp_server", "memory", "review", "server")


def pytest_generate_tests(metafunc):
    if metafunc.definition.path.parent.name in ON_BOTH_DATABASES:
        is_for_both = not metafunc.definition.get_closest_marker("sqlite_only")
        engines = ["sqlite", "postgres"] if is_for_both else ["sqlite"]
        metafunc.parametrize("engine", engines, indirect=True, scope="session")


@pytest.fixture(scope="session")
def engine(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(autouse=True)
def store(home, engine, request, monkeypatch):
    """In PostgreSQL, each test has a database of its own."""
    if engine == "sqlite":
        yield
        return
    server = request.getfixturevalue("postgres")
    url = server.new_database()
    for name, value in store_in(url, home).items():
        monkeypatch.setenv(name, value)
    yield
    server.drop(url)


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
        "CTXWATCH_SYSTEM_ROOT": scratch / "system",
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
