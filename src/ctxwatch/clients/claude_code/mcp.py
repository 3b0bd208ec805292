"""How an MCP server tells that Claude Code is calling, and from which session."""

import os
from contextlib import suppress

from ctxwatch.clients.base import McpIdentity
from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import name

_SESSION_VARIABLE = "CLAUDE_CODE_SESSION_ID"
_LAUNCHERS = 3  # processes that may lie between a client and its server, such as uvx and a shell


class ClaudeIdentity(McpIdentity):
    deferred_list, tool_loader = "deferred tools delta", "ToolSearch"

    def __init__(self) -> None:
        super().__init__("claude-code", call_key="claudecode/toolUseId", loads_on_demand=True)

    def has_started_this_process(self) -> bool:
        return _SESSION_VARIABLE in os.environ

    def project_folder(self) -> str | None:
        return os.environ.get("CLAUDE_PROJECT_DIR")

    def session_of(self, meta: Json, *, is_parent_process: bool) -> tuple[str, str | None]:
        if not is_parent_process:
            return "", None
        if session_id := _session_of_parent():
            return session_id, None
        doubt = "named when this server started; out of date after /clear or --continue"
        return os.environ.get(_SESSION_VARIABLE, ""), doubt


def _session_of_parent() -> str:
    """Claude Code keeps a file for each of its processes, and updates it on /clear."""
    import psutil

    with suppress(psutil.Error):
        for parent in psutil.Process().parents()[:_LAUNCHERS]:
            for folder in config_folders():
                session = load_json(os.path.join(folder, "sessions", f"{parent.pid}.json"))
                if session_id := name(session.get("sessionId")):
                    return session_id
    return ""
