"""Copilot CLI's commands and settings for spending less."""

import os
import shlex

from ctxwatch.clients.copilot.folders import homes
from ctxwatch.clients.remedies import Paste, Remedies, named_in
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import mapping


class CopilotRemedies(Remedies):
    compact, start_afresh = "run /compact", "run /new"
    project_rules, own_rules = "AGENTS.md", "~/.copilot/copilot-instructions.md"
    see_startup = "Run /context and /env to see what it loads."

    def switch_off_server(self, server: str) -> Paste:
        return Paste("into a terminal", f"copilot mcp disable {shlex.quote(server)}")

    def instruction_files(self, project: str) -> list[str]:
        own = os.path.join(homes()[0], "copilot-instructions.md")
        return [own, *named_in([project], "AGENTS.md", ".github/copilot-instructions.md")]

    def servers(self, project: str) -> list[str]:
        own = os.path.join(homes()[0], "mcp-config.json")
        files = [own, *named_in([project], ".mcp.json", ".github/mcp.json")]
        return sorted({n for file in files for n in mapping(load_json(file).get("mcpServers"))})
