"""Where Claude Desktop keeps its settings."""

import glob
import os
import sys

from ctxwatch.clients.install import Host, Places
from ctxwatch.formats.config_files import home


class ClaudeDesktopHost(Host):
    name, title = "claude-desktop", "Claude Desktop"
    tools = "all"
    to_do = "Quit it, from the menu bar or tray too, and start it again."
    has_projects = False

    def folder(self) -> str:
        return claude_desktop_folder(sys.platform)

    def places(self, project: str | None) -> Places:
        return Places(os.path.join(self.folder(), "claude_desktop_config.json"))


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
