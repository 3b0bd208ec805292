"""Launches the real pi, with the newer Node.js that lies beside it."""

import os

from tests.agents.clients import API_KEY, Client
from tests.agents.programs import PI_FOLDER
from tests.agents.replies import Json, ToolCall


class Pi(Client):
    program = "pi"
    transcript_pattern = ".pi/agent/sessions/*/*.jsonl"

    @staticmethod
    def shell(command: str) -> ToolCall:
        return ToolCall("bash", {"command": command})

    def set_compaction(self, **compaction: Json | int) -> None:
        settings = {
            "defaultProvider": "anthropic",
            "defaultModel": "claude-haiku-4-5",
            "enableInstallTelemetry": False,
            # By default it keeps 20,000 tokens, and so finds nothing to compact in a short script.
            "compaction": {"keepRecentTokens": 20, **compaction},
        }
        self._write(".pi/agent/settings.json", settings)

    def _configure(self, model_url: str) -> dict[str, str]:
        self.set_compaction()
        self._write(".pi/agent/models.json", {"providers": {"anthropic": {"baseUrl": model_url}}})
        return {
            "PATH": os.pathsep.join([str(PI_FOLDER), os.defpath]),
            "ANTHROPIC_API_KEY": API_KEY,
            "PI_OFFLINE": "1",
            "PI_SKIP_VERSION_CHECK": "1",
            "PI_TELEMETRY": "0",
        }

    def _turn_arguments(self, resume: bool) -> list[str]:
        return ["--print", "--continue"] if resume else ["--print"]
