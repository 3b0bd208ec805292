"""JSON-RPC messages between an MCP client and its servers."""
