"""mcp-context-manager's memory tools."""
