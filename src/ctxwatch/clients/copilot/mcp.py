"""How an MCP server tells which of Copilot CLI's sessions is calling."""

import os

from ctxwatch.clients.base import McpIdentity
from ctxwatch.core.events import Json


class CopilotIdentity(McpIdentity):
    def __init__(self) -> None:
        super().__init__("copilot-cli")

    def session_of(self, meta: Json, *, is_parent_process: bool) -> tuple[str, str | None]:
        """It starts its servers anew for each session. A subagent shares its parent's."""
        return os.environ.get("COPILOT_AGENT_SESSION_ID", "") if is_parent_process else "", None
