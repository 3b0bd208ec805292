"""The programs that ctxwatch can be installed into, and where each keeps its settings."""

import glob
import os
import shutil
import sys
from abc import ABC, abstractmethod
from typing import NamedTuple

from ctxwatch.clients import codex, gemini
from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.formats.config_files import folders_from, home, load_json
from ctxwatch.formats.values import mapping

Keys = tuple[str | int, ...]


class Places(NamedTuple):
    servers: str  # the file that lists MCP servers
    servers_at: Keys = ("mcpServers",)
    hooks: str | None = None
    status_line: str | None = None
    # The files whose status line this one's would hide, the strongest first.
    hidden_status_lines: tuple[str, ...] = ()


class Host(ABC):
    name: str
    title: str
    program: str | None = None
    tools = "core"  # unless the user chooses
    to_do: str  # what is left for the user after an install
    has_projects = True

    @abstractmethod
    def folder(self) -> str:
        """The folder of the user's own settings."""

    @abstractmethod
    def places(self, project: str | None) -> Places:
        """For one project, or with None for all."""

    def is_found(self) -> bool:
        return os.path.isdir(self.folder()) or bool(self.program and shutil.which(self.program))

    def uses_powershell(self) -> bool:
        """To run hooks; else it is a POSIX shell."""
        return sys.platform == "win32"

    def has_plugin(self) -> bool:
        """Whether ctxwatch's plugin is switched on, which brings an MCP server of its own."""
        return False


class ClaudeCode(Host):
    name, title, program = "claude-code", "Claude Code", "claude"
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

    def has_plugin(self) -> bool:
        settings = load_json(os.path.join(self.folder(), "settings.json"))
        plugins = mapping(settings.get("enabledPlugins"))
        return any(is_on and name.startswith("ctxwatch@") for name, is_on in plugins.items())


class Codex(Host):
    name, title, program = "codex", "Codex", "codex"
    to_do = (
        "Start `codex` and trust the hooks when it asks, or in /hooks. Until then it skips them."
    )

    def folder(self) -> str:
        return codex.homes()[0]

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".codex") if project else self.folder()
        config, hooks = (os.path.join(folder, file) for file in ("config.toml", "hooks.json"))
        return Places(config, ("mcp_servers",), hooks)


class Gemini(Host):
    name, title, program = "gemini", "Gemini CLI", "gemini"
    to_do = "Restart it. It starts MCP servers only in folders that you trust."

    def folder(self) -> str:
        return gemini.homes()[0]

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".gemini") if project else self.folder()
        settings = os.path.join(folder, "settings.json")
        return Places(settings, hooks=settings)


class ClaudeDesktop(Host):
    name, title = "claude-desktop", "Claude Desktop"
    tools = "all"
    to_do = "Quit it, from the menu bar or tray too, and start it again."
    has_projects = False

    def folder(self) -> str:
        return claude_desktop_folder(sys.platform)

    def places(self, project: str | None) -> Places:
        return Places(os.path.join(self.folder(), "claude_desktop_config.json"))


class Cursor(Host):
    name, title = "cursor", "Cursor"
    tools = "all"
    to_do = "Restart it, and check that ctxwatch is switched on in its MCP settings."

    def folder(self) -> str:
        return home(".cursor")

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".cursor") if project else self.folder()
        return Places(os.path.join(folder, "mcp.json"))


HOSTS: dict[str, Host] = {
    host.name: host for host in (ClaudeCode(), Codex(), Gemini(), ClaudeDesktop(), Cursor())
}


def claude_desktop_folder(platform: str) -> str:
    if platform == "darwin":
        return home("Library", "Application Support", "Claude")
    if platform != "win32":
        return os.path.join(os.environ.get("XDG_CONFIG_HOME") or home(".config"), "Claude")
    # The packaged app sees its own copy of the roaming folder.
    local = glob.escape(os.environ.get("LOCALAPPDATA") or home("AppData", "Local"))
    packaged = glob.glob(
        os.path.join(local, "Packages", "Claude_*", "LocalCache", "Roaming", "Claude")
    )
    roaming = os.environ.get("APPDATA") or home("AppData", "Roaming")
    return min(packaged, default=os.path.join(roaming, "Claude"))
