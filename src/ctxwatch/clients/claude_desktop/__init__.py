"""Claude Desktop. Its chats are seen only through `ctxwatch proxy`, and Cowork as Claude Code."""

import os
import sys

from ctxwatch.clients.base import Agent, McpIdentity, part
from ctxwatch.formats.config_files import home


class ClaudeDesktop(Agent):
    name = "claude-desktop"
    title = "Claude Desktop"
    has_runs = False
    logs_tool_results = False
    mcp = McpIdentity("claude-ai")
    host = part("install:ClaudeDesktopHost")

    def folders(self) -> list[str]:
        return [os.path.join(claude_desktop_folder(sys.platform), "local-agent-mode-sessions")]

    def is_transcript(self, path: str) -> bool:
        """Each Cowork session has a settings folder of Claude Code's, among other files."""
        is_in_projects = os.path.join(os.sep + ".claude", "projects", "") in path
        return is_in_projects and path.endswith(".jsonl") and "tool-results" not in path


def claude_desktop_folder(platform: str) -> str:
    if platform == "darwin":
        return home("Library", "Application Support", "Claude")
    if platform != "win32":
        return os.path.join(os.environ.get("XDG_CONFIG_HOME") or home(".config"), "Claude")
    import glob

    # The packaged app sees its own copy of the roaming folder.
    local = glob.escape(os.environ.get("LOCALAPPDATA") or home("AppData", "Local"))
    packaged = glob.glob(
        os.path.join(local, "Packages", "Claude_*", "LocalCache", "Roaming", "Claude")
    )
    roaming = os.environ.get("APPDATA") or home("AppData", "Roaming")
    return min(packaged, default=os.path.join(roaming, "Claude"))
