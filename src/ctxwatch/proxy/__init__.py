"""A pass-through for MCP servers: a relay that only copies, and a recorder in its own process."""
