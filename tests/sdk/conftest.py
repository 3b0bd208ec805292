import logging
import os
from contextlib import ExitStack

import pytest

from ctxwatch.sdk import background
from tests.agents.model import ScriptedModel

# Before praisonaiagents is imported, and for every process that a test starts.
os.environ.update(DO_NOT_TRACK="true", PRAISONAI_TELEMETRY_DISABLED="true")


@pytest.fixture(autouse=True)
def own_settings(home, monkeypatch):
    for name in list(os.environ):
        is_proxy = name.lower().endswith("_proxy")
        if is_proxy or (name.startswith("PRAISONAI_") and "TELEMETRY" not in name):
            monkeypatch.delenv(name)
    # So that not even a test without a scripted model can reach a provider.
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")


@pytest.fixture(autouse=True)
def complaints(home, monkeypatch):
    """What the SDK logged in place of raising. A test fails unless it takes each one away."""
    logged = []
    handler = logging.Handler()
    handler.emit = lambda record: logged.append(record.getMessage())
    monkeypatch.setattr(background, "_complaints", set())
    logging.getLogger("ctxwatch").addHandler(handler)
    yield logged
    background.reader.wait()
    logging.getLogger("ctxwatch").removeHandler(handler)
    assert logged == []


@pytest.fixture
def serve(monkeypatch):
    """Starts a scripted model, and points every client at it."""
    with ExitStack() as stack:

        def start(*replies):
            model = stack.enter_context(ScriptedModel(replies, side_calls=False))
            monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
            monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
            for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
                monkeypatch.setenv(name, "made-up")
            return model

        yield start
