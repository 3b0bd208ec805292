"""Context Canary's MCP tools and WebSocket."""
