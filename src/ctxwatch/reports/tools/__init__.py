"""MCP servers and their tools, as transcripts and proxies show them."""
