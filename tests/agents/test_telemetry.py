"""The real clients export to a real server, which is on another HOME and sees no transcript."""

import json

import pytest
import tomlkit

from tests.agents.clients import ClaudeCode, Codex
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply
from tests.agents.script import SUMMARY_TEXT
from tests.server.served import run_ctxwatch, serving
from tests.support.command import eventually


@pytest.fixture
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "serve") as started:
        yield started


def script(client_type, *sizes):
    calls = [Reply(tools=[client_type.shell(f"echo {n}")], context_tokens=n) for n in sizes[:-1]]
    return [*calls, Reply("Finished.", context_tokens=sizes[-1])]


def only_run(server, used):
    def finished():
        return [each for each in server.get("/api/v1/runs") if each["gauge"]["used"] == used]

    [entry] = eventually(finished)
    assert len(server.get("/api/v1/runs")) == 1
    return server.get(f"/api/v1/runs/{entry['run']['id']}")


def figures(shown):
    sizes = [request["context_tokens"] for request in shown["requests"]]
    return sizes, len(shown["tool_calls"]), len(shown["compactions"])


def check_counted_once(server, shown, sizes, **folder):
    """Once the same store has read the transcript too."""
    assert run_ctxwatch(server.home, "sync", **folder).returncode == 0
    again = only_run(server, sizes[-1])
    assert (again["run"]["id"], figures(again)[0]) == (shown["run"]["id"], sizes)
    assert again["run"]["project"]
    return json.loads(run_ctxwatch(server.home, "usage", "--json").stdout)["totals"]["requests"]


def test_claude_code(server, home, tmp_path):
    sizes = [20_000, 168_000, 24_000, 26_000]
    summary = Reply(f"<summary>{SUMMARY_TEXT}</summary>")
    with ScriptedModel(script(ClaudeCode, *sizes), summaries=[summary]) as model:
        claude = ClaudeCode(home, tmp_path / "shop", model.url)
        claude.env |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": server.origin,
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {server.token}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
            **dict.fromkeys(("OTEL_LOGS_EXPORTER", "OTEL_TRACES_EXPORTER"), "otlp"),
            **dict.fromkeys(("OTEL_LOG_USER_PROMPTS", "OTEL_LOG_TOOL_DETAILS"), "1"),
        }
        with claude.start("Work through the steps.", "--model", "claude-sonnet-4-6") as turn:
            assert turn.wait() == 0
    shown = only_run(server, 26_000)
    assert figures(shown) == (sizes, 3, 1)
    assert (shown["gauge"]["window"], shown["gauge"]["compacts_at"]) == (200_000, 167_000)
    assert shown["run"]["title"] == "Work through the steps."
    assert shown["tool_calls"][0]["label"] == "echo 20000"
    assert check_counted_once(server, shown, sizes, CLAUDE_CONFIG_DIR=str(home / ".claude")) == 4


def test_codex(server, home, tmp_path):
    sizes = [13_000, 246_000, 26_000, 31_000]
    summary = Reply(SUMMARY_TEXT, context_tokens=247_000)
    with ScriptedModel(script(Codex, *sizes), summaries=[summary]) as model:
        codex = Codex(home, tmp_path / "shop", model.url)
        exporter = {"endpoint": f"{server.origin}/v1/logs", "protocol": "binary"}
        otel = {"exporter": {"otlp-http": exporter | {"headers": server.bearer}}}
        with (home / ".codex/config.toml").open("a", encoding="utf-8") as settings:
            settings.write(tomlkit.dumps({"otel": otel | {"metrics_exporter": "none"}}))
        with codex.start("Work through the steps.") as turn:
            assert turn.wait() == 0
    shown = only_run(server, 31_000)
    assert figures(shown) == (sizes, 3, 1)
    assert check_counted_once(server, shown, sizes, CODEX_HOME=str(home / ".codex")) == 5
