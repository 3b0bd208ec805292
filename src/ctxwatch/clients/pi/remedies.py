"""pi's commands and settings for spending less."""

import os
from collections.abc import Sequence

from ctxwatch.clients.pi.settings import homes
from ctxwatch.clients.remedies import Paste, Remedies, named_in
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import mapping


class PiRemedies(Remedies):
    compact, start_afresh = "run /compact", "run /new"
    project_rules, own_rules = "AGENTS.md", "~/.pi/agent/AGENTS.md"
    see_startup = "Run `pi config` and /mcp to see the extensions, skills and tools that it loads."
    longer_cache = Paste("into your shell's profile", "export PI_CACHE_RETENTION=long")

    def switch_off_server(self, server: str) -> Paste:
        return Paste.setting("~/.pi/agent/mcp.json", {"mcpServers": {server: {"enabled": False}}})

    def switch_off_tools(self, server: str | None, tools: Sequence[str]) -> Paste | None:
        if server is None:
            without = {"defaultTools": [f"-{tool}" for tool in tools]}
            return Paste.setting("~/.pi/agent/settings.json", without)
        hidden = {server: {"toolExposure": dict.fromkeys(tools, "hidden")}}
        return Paste.setting("~/.pi/agent/mcp.json", {"mcpServers": hidden})

    def instruction_files(self, project: str) -> list[str]:
        return named_in([homes()[0], project], "AGENTS.override.md", "AGENTS.md", "CLAUDE.md")

    def servers(self, project: str) -> list[str]:
        servers: Json = {}
        for file in named_in([homes()[0], os.path.join(project, ".pi")], "mcp.json"):
            servers |= mapping(load_json(file).get("mcpServers"))
        return sorted(n for n, each in servers.items() if mapping(each).get("enabled") is not False)
