"""Where Copilot CLI keeps its settings."""

import os
import sys
from typing import ClassVar

from ctxwatch.clients.copilot.folders import homes
from ctxwatch.clients.install import HookCommand, Host, Places
from ctxwatch.core.events import Json
from ctxwatch.core.projects import checkout_of
from ctxwatch.formats.config_files import load_json


class CopilotHost(Host):
    name, title, program = "copilot", "Copilot CLI", "copilot"
    tested_version = "1.0.102"
    to_do = "Restart it. It runs a project's own hooks only in folders that you trust."
    server_fields: ClassVar = {"type": "local", "tools": ["*"]}
    has_hook_groups = False
    hook_file_fields: ClassVar = {"version": 1}

    def folder(self) -> str:
        return homes()[0]

    def is_found(self) -> bool:
        """By its folder alone: AWS has a program named `copilot` too."""
        return os.path.isdir(self.folder())

    def hook_entry(self, event: str, command: HookCommand) -> Json:
        shells = {"bash": command.posix, "powershell": command.powershell}
        return {"type": "command", **shells, "timeoutSec": command.timeout}

    def hook_blockers(self, cwd: str) -> list[tuple[str, str]]:
        of_project = os.path.join(checkout_of(cwd), ".github", "copilot")
        for path in (
            os.path.join(of_project, "settings.local.json"),
            os.path.join(of_project, "settings.json"),
            os.path.join(self.folder(), "settings.json"),
        ):
            if (is_off := load_json(path).get("disableAllHooks")) is not None:
                return [("disableAllHooks", path)] if is_off is True else []
        return []

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".github") if project else self.folder()
        hooks = os.path.join(folder, "hooks", "ctxwatch.json")
        if project:
            return Places(os.path.join(folder, "mcp.json"), hooks=hooks)
        # On Windows, cmd.exe runs the status line, and ctxwatch writes no commands for that shell.
        status_line = None if sys.platform == "win32" else os.path.join(folder, "settings.json")
        return Places(os.path.join(folder, "mcp-config.json"), hooks=hooks, status_line=status_line)
