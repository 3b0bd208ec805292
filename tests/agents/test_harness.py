"""The real clients accept the scripted model, so a failure elsewhere is not the harness's."""

import json

import pytest

from tests.agents.clients import ClaudeCode, Codex, Gemini
from tests.agents.model import ScriptedModel
from tests.agents.programs import require_program
from tests.agents.replies import ApiError, Reply

each_client = pytest.mark.parametrize("client_type", [ClaudeCode, Codex, Gemini])


@each_client
def test_client_runs_a_scripted_tool_and_logs_the_scripted_usage(client_type, home, tmp_path):
    replies = [
        Reply(thinking="Add up.", tools=[client_type.shell("expr 4000 + 321")]),
        Reply("It is added up.", context_tokens=23_456, output_tokens=789),
    ]
    with ScriptedModel(replies) as model:
        client = client_type(home, tmp_path, model.url)
        with client.start("Add two numbers.") as turn:
            turn.expect("It is added up.")
            assert turn.wait() == 0

    [last] = [exchange for exchange in model.exchanges if exchange.reply is replies[-1]]
    assert "4321" in json.dumps(last.body)
    [transcript] = client.transcripts()
    log = transcript.read_text(encoding="utf-8")
    assert '"output_tokens":789' in log or '"output":789' in log


@each_client
def test_client_reports_a_scripted_error(client_type, home, tmp_path):
    # Claude Code tries again, in several other ways, after a refusal that it does not know.
    refusal = Reply(error=ApiError(400, "invalid_request_error", "Your credit balance is too low"))
    with (
        ScriptedModel([refusal]) as model,
        client_type(home, tmp_path, model.url).start("Hello.") as turn,
    ):
        turn.expect("balance is too low")
        assert turn.wait() != 0


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_missing_program_skips_for_users_and_fails_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        require_program("no-such-program")
    assert raised.type is outcome
    assert "no-such-program is not installed" in str(raised.value)
