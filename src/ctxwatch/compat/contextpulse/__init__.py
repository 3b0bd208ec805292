"""ContextPulse's MCP tools, routes and database."""
