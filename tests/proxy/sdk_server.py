"""A server on the Python SDK, which speaks the revision without a handshake too."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from pydantic import Field

server = MCPServer("sdk", log_level="ERROR")


@server.tool()
def repeat(
    text: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Text"})], times: int
) -> str:
    """Repeat a text."""
    return text * times


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print("port", listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
