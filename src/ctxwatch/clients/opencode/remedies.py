"""OpenCode's commands and settings for spending less."""

from collections.abc import Sequence

from ctxwatch.clients.opencode import settings
from ctxwatch.clients.opencode.folders import config_folder
from ctxwatch.clients.opencode.tools import sanitised
from ctxwatch.clients.remedies import Paste, Remedies, named_in
from ctxwatch.formats.values import mapping

_FILE = "~/.config/opencode/opencode.json"


class OpenCodeRemedies(Remedies):
    compact, start_afresh = "run /compact", "run /new"
    project_rules, own_rules = "AGENTS.md", "~/.config/opencode/AGENTS.md"
    see_startup = "Run `opencode mcp list` to see the servers whose tools it loads."

    def switch_off_server(self, server: str) -> Paste:
        return Paste.setting(_FILE, {"mcp": {server: {"enabled": False}}})

    def switch_off_tools(self, server: str | None, tools: Sequence[str]) -> Paste:
        prefix = f"{sanitised(server)}_" if server else ""
        return Paste.setting(_FILE, {"permission": {prefix + tool: "deny" for tool in tools}})

    def instruction_files(self, project: str) -> list[str]:
        return named_in([config_folder(), project], "AGENTS.md")

    def servers(self, project: str) -> list[str]:
        servers = settings.section(project, "mcp").items()
        return sorted(name for name, each in servers if mapping(each).get("enabled") is not False)
