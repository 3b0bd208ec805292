"""Launch the real agent clients against a scripted model, cut off from the user's own set-up."""

import json
import os
from abc import ABC, abstractmethod
from pathlib import Path

import tomlkit

from tests.agents.process import Process
from tests.agents.programs import require_program
from tests.agents.replies import Json, ToolCall

API_KEY = "made-up-key-for-the-scripted-model"
# Programs do not start on Windows without these.
WINDOWS_VARIABLES = ("COMSPEC", "PATHEXT", "SYSTEMROOT")


class Client(ABC):
    """Writes its settings under `home` when made; a test may then change them, or `env`."""

    program: str
    transcript_pattern: str

    def __init__(self, home: Path, project: Path, model_url: str) -> None:
        self.home = home
        self.project = project.resolve()
        self._executable = require_program(self.program)
        temporary = home / "tmp"
        for folder in (self.project, temporary):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            **{name: os.environ[name] for name in WINDOWS_VARIABLES if name in os.environ},
            "PATH": os.pathsep.join([str(require_program("node").parent), os.defpath]),
            "LANG": "C.UTF-8",
            "CTXWATCH_SYSTEM_ROOT": str(home / "system"),  # for the hooks that it runs
            **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
            # What a client would fetch from the internet goes to the model, which refuses it.
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), model_url),
            "NO_PROXY": "127.0.0.1,localhost",
            **self._configure(model_url),
        }

    def start(self, prompt: str, *options: str, resume: bool = False) -> Process:
        """Start one headless turn, in a new session or in the latest one."""
        return self.launch(*self._turn_arguments(resume), *options, prompt)

    def launch(self, *arguments: str) -> Process:
        return Process([self._executable, *arguments], self.project, self.env)

    def transcripts(self) -> list[Path]:
        return sorted(self.home.glob(self.transcript_pattern))

    @staticmethod
    @abstractmethod
    def shell(command: str) -> ToolCall:
        """The tool call with which this client's model runs a command."""

    @abstractmethod
    def _configure(self, model_url: str) -> dict[str, str]:
        """Write the settings files, and return the client's own variables."""

    @abstractmethod
    def _turn_arguments(self, resume: bool) -> list[str]: ...

    def _write(self, name: str, settings: Json) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        dumps = tomlkit.dumps if path.suffix == ".toml" else json.dumps
        path.write_text(dumps(settings), encoding="utf-8")


class ClaudeCode(Client):
    program = "claude"
    transcript_pattern = ".claude/projects/**/*.jsonl"

    @staticmethod
    def shell(command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command, "description": "Run a command"})

    def _configure(self, model_url: str) -> dict[str, str]:
        state = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        permissions = {
            "defaultMode": "default",
            "allow": ["Agent", "Bash", "Edit", "Read", "Write"],
        }
        self._write(".claude/.claude.json", state)
        self._write(".claude/settings.json", {"permissions": permissions})
        return {
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": model_url,
            "CLAUDE_CONFIG_DIR": str(self.home / ".claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def _turn_arguments(self, resume: bool) -> list[str]:
        return ["--print", "--continue"] if resume else ["--print"]


class Codex(Client):
    program = "codex"
    transcript_pattern = ".codex/sessions/**/*.jsonl"

    @staticmethod
    def shell(command: str) -> ToolCall:
        return ToolCall("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}));")

    def _configure(self, model_url: str) -> dict[str, str]:
        provider = {
            "name": "scripted",
            "base_url": f"{model_url}/v1",
            "env_key": "SCRIPTED_API_KEY",
            "wire_api": "responses",
        }
        settings = {
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "approval_policy": "never",
            # Its sandbox needs namespaces, and the only commands are those that a test scripts.
            "sandbox_mode": "danger-full-access",
            "model_providers": {"scripted": provider},
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": {"plugins": False},  # or it tries to fetch their catalogue
            "projects": {str(self.project): {"trust_level": "trusted"}},
        }
        self._write(".codex/config.toml", settings)
        return {"CODEX_HOME": str(self.home / ".codex"), "SCRIPTED_API_KEY": API_KEY}

    def _turn_arguments(self, resume: bool) -> list[str]:
        return ["exec", "--skip-git-repo-check", *(["resume", "--last"] if resume else [])]


class Gemini(Client):
    program = "gemini"
    transcript_pattern = ".gemini/tmp/*/chats/**/*.jsonl"

    @staticmethod
    def shell(command: str) -> ToolCall:
        return ToolCall("run_shell_command", {"command": command})

    def _configure(self, model_url: str) -> dict[str, str]:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "tools": {"allowed": ["run_shell_command"]},
        }
        self._write(".gemini/settings.json", settings)
        self._write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        return {"GEMINI_API_KEY": API_KEY, "GOOGLE_GEMINI_BASE_URL": model_url}

    def _turn_arguments(self, resume: bool) -> list[str]:
        return ["--resume", "latest"] if resume else []
