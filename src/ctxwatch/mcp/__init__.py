"""The MCP server: thin tools over the reports, on stdio or over HTTP."""
