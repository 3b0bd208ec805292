"""Where Claude Code keeps its settings."""

import os
import shutil
from typing import ClassVar

from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.clients.claude_code.settings import managed_files, own_files
from ctxwatch.clients.install import Host, Places
from ctxwatch.formats.config_files import folders_from, home, load_json
from ctxwatch.formats.values import mapping


class ClaudeCodeHost(Host):
    name, title, program = "claude-code", "Claude Code", "claude"
    tested_version = "2.1.358"
    server_fields: ClassVar = {"type": "stdio"}
    to_do = "Restart it to load the MCP tools. Hooks and the status line work at once."

    def folder(self) -> str:
        return config_folders()[0]

    def places(self, project: str | None) -> Places:
        folder = self.folder()
        state = os.path.join(
            folder if folders_from("CLAUDE_CONFIG_DIR") else home(), ".claude.json"
        )
        user = os.path.join(folder, "settings.json")
        if project is None:
            return Places(state, hooks=user, status_line=user)
        local = os.path.join(project, ".claude", "settings.local.json")
        shared = os.path.join(project, ".claude", "settings.json")
        servers_at = ("projects", project.replace(os.sep, "/"), "mcpServers")
        return Places(state, servers_at, local, local, (shared, user))

    def uses_powershell(self) -> bool:
        """On Windows it takes the Bash that comes with Git, if there is one."""
        if not super().uses_powershell() or os.environ.get("CLAUDE_CODE_GIT_BASH_PATH"):
            return False
        git = os.path.dirname(shutil.which("git") or "")
        near = (os.path.join(git, up, "bin", "bash.exe") for up in ("..", "../.."))
        return not (git and any(map(os.path.exists, near)))

    def hook_blockers(self, cwd: str) -> list[tuple[str, str]]:
        managed = managed_files()
        found = []
        for key, paths in (
            ("disableAllHooks", managed + own_files(cwd)),
            ("allowManagedHooksOnly", managed),
            ("strictPluginOnlyCustomization", [] if self.has_plugin() else managed),
        ):
            path = next((path for path in paths if key in load_json(path)), None)
            value = load_json(path)[key] if path else None
            if path and (value is True or (isinstance(value, list) and "hooks" in value)):
                found.append((key, path))
        return found

    def has_plugin(self) -> bool:
        settings = load_json(os.path.join(self.folder(), "settings.json"))
        plugins = mapping(settings.get("enabledPlugins"))
        return any(is_on and name.startswith("ctxwatch@") for name, is_on in plugins.items())
