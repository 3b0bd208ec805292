"""What an agent asks for through MCP. Each request first imports the transcripts that it needs."""
