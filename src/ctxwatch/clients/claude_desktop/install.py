"""Where Claude Desktop keeps its settings."""

import os
import sys

from ctxwatch.clients.claude_desktop import claude_desktop_folder
from ctxwatch.clients.install import Host, Places


class ClaudeDesktopHost(Host):
    name, title = "claude-desktop", "Claude Desktop"
    tools = "all"
    to_do = "Quit it, from the menu bar or tray too, and start it again."
    has_projects = False

    def folder(self) -> str:
        return claude_desktop_folder(sys.platform)

    def places(self, project: str | None) -> Places:
        return Places(os.path.join(self.folder(), "claude_desktop_config.json"))
