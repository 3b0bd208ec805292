"""Claude Code's commands and settings for spending less."""

import os
from collections.abc import Sequence

from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.clients.claude_code.install import ClaudeCodeHost
from ctxwatch.clients.remedies import Paste, Remedies, named_in
from ctxwatch.formats.config_files import files_in, folders_above, load_json
from ctxwatch.formats.values import mapping

_LOCAL_SETTINGS = "the project's .claude/settings.local.json"


class ClaudeCodeRemedies(Remedies):
    compact, start_afresh = "run /compact", "run /clear"
    project_rules, own_rules = "CLAUDE.md", "~/.claude/CLAUDE.md"
    trimmable = (
        (
            "instructions",
            "CLAUDE.md and the memory files",
            "Open them with /memory, and move what few tasks need into files that they only name.",
        ),
        (
            "skill listing",
            "The list of skills",
            'Hide those that you do not use, in settings.json: "skillOverrides": {"NAME": "off"}.',
        ),
    )
    see_startup = "Run /context in a new session to see all of it."
    longer_cache = Paste.setting("~/.claude/settings.json", {"promptCacheTtl": "1h"})

    def switch_off_server(self, server: str) -> Paste:
        # A rule takes the name as tools spell it, where `claude mcp remove` needs the original.
        return _denial([f"mcp__{server}"])

    def switch_off_tools(self, server: str | None, tools: Sequence[str]) -> Paste:
        return _denial([f"mcp__{server}__{tool}" if server else tool for tool in tools])

    def instruction_files(self, project: str) -> list[str]:
        own, names = config_folders()[0], ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
        rules = (os.path.join(own, "rules"), os.path.join(project, ".claude", "rules"))
        return [
            *named_in([own], "CLAUDE.md"),
            *named_in(folders_above(project), *names),
            *(file for folder in rules for file in files_in(folder, ".md")),
        ]

    def servers(self, project: str) -> list[str]:
        state = load_json(ClaudeCodeHost().places(None).servers or "")
        local = mapping(mapping(state.get("projects")).get(project.replace(os.sep, "/")))
        scopes = (state, local, load_json(os.path.join(project, ".mcp.json")))
        names = {name for scope in scopes for name in mapping(scope.get("mcpServers"))}
        disabled = local.get("disabledMcpServers")
        return sorted(name for name in names if type(disabled) is not list or name not in disabled)


def _denial(rules: list[str]) -> Paste:
    """A tool that is denied by its bare name is not sent to the model."""
    return Paste.setting(_LOCAL_SETTINGS, {"permissions": {"deny": rules}})
