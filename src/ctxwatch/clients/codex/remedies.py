"""Codex's commands and settings for spending less."""

import json
import os
from collections.abc import Sequence

from ctxwatch.clients.codex.folders import homes
from ctxwatch.clients.remedies import Paste, Remedies, named_in
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import load_toml
from ctxwatch.formats.values import mapping


class CodexRemedies(Remedies):
    compact, start_afresh = "run /compact", "run /new"
    project_rules, own_rules = "AGENTS.md", "~/.codex/AGENTS.md"
    trimmable = (
        ("AGENTS.md", "AGENTS.md", "Move what few tasks need into files that it only names."),
        ("skills instructions", "The list of skills", "Disable those you do not use, in /skills."),
    )
    see_startup = "Run /mcp and /skills to see the tools and skills that it loads."

    def switch_off_server(self, server: str) -> Paste:
        return Paste(_table_of(server), "enabled = false")

    def switch_off_tools(self, server: str | None, tools: Sequence[str]) -> Paste | None:
        return Paste(_table_of(server), f"disabled_tools = {json.dumps(tools)}") if server else None

    def instruction_files(self, project: str) -> list[str]:
        return named_in([homes()[0], project], "AGENTS.override.md", "AGENTS.md")

    def servers(self, project: str) -> list[str]:
        servers: Json = {}
        for folder in (homes()[0], os.path.join(project, ".codex")):
            servers |= mapping(load_toml(os.path.join(folder, "config.toml")).get("mcp_servers"))
        return sorted(n for n, each in servers.items() if mapping(each).get("enabled") is not False)


def _table_of(server: str) -> str:
    return f"into ~/.codex/config.toml, under [mcp_servers.{server}]"
