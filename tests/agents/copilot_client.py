"""Launches the real Copilot CLI. With a provider of one's own, it needs no account."""

from tests.agents.clients import API_KEY, Client
from tests.agents.process import Process
from tests.agents.programs import CHECKOUT
from tests.agents.replies import ToolCall

# It unpacks 230 MB of itself at its first start, so all tests share that.
_UNPACKED = CHECKOUT / ".tools/node/copilot-cache"


class Copilot(Client):
    program = "copilot"
    transcript_pattern = ".copilot/session-state/*/events.jsonl"

    @staticmethod
    def shell(command: str) -> ToolCall:
        return ToolCall("bash", {"command": command, "description": "Run a command"})

    def start(self, prompt: str, *options: str, resume: bool = False) -> Process:
        return super().start(prompt, *options, "--prompt", resume=resume)

    def _configure(self, model_url: str) -> dict[str, str]:
        return {
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "claude-haiku-4.5",
            "COPILOT_OFFLINE": "true",  # which also switches its telemetry off
            "COPILOT_PKG_CACHE_HOME": str(_UNPACKED),
            "COPILOT_PROVIDER_API_KEY": API_KEY,
            "COPILOT_PROVIDER_BASE_URL": model_url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
        }

    def _turn_arguments(self, resume: bool) -> list[str]:
        return ["--allow-all-tools", "--continue"] if resume else ["--allow-all-tools"]
