"""Gemini CLI's commands and settings for spending less."""

import os
from collections.abc import Sequence

from ctxwatch.clients.gemini import homes
from ctxwatch.clients.remedies import Paste, Remedies, named_in
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import mapping

_SETTINGS = "~/.gemini/settings.json"


class GeminiRemedies(Remedies):
    compact, start_afresh = "run /compress", "run /clear"
    project_rules, own_rules = "GEMINI.md", "~/.gemini/GEMINI.md"
    see_startup = "Run /memory show and /tools to see all of it."

    def switch_off_server(self, server: str) -> Paste:
        # `gemini mcp disable` says that it cannot find the server (0.72.0).
        return Paste.setting(_SETTINGS, {"mcp": {"excluded": [server]}})

    def switch_off_tools(self, server: str | None, tools: Sequence[str]) -> Paste | None:
        settings = {"mcpServers": {server: {"excludeTools": tools}}}
        return Paste.setting(_SETTINGS, settings) if server else None

    def instruction_files(self, project: str) -> list[str]:
        return named_in([homes()[0], project], "GEMINI.md")

    def servers(self, project: str) -> list[str]:
        files = named_in([homes()[0], os.path.join(project, ".gemini")], "settings.json")
        return sorted({n for file in files for n in mapping(load_json(file).get("mcpServers"))})
