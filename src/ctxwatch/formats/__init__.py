"""Codecs that know no agent: JSON Lines, server-sent events, MCP and the model APIs."""
