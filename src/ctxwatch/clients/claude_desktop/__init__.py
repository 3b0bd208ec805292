"""Claude Desktop. It keeps no transcripts, so it is seen only through `ctxwatch proxy`."""

from ctxwatch.clients.base import Client, McpIdentity, part


class ClaudeDesktop(Client):
    name = "claude-desktop"
    title = "Claude Desktop"
    has_runs = False
    mcp = McpIdentity("claude-ai")
    host = part("install:ClaudeDesktopHost")
