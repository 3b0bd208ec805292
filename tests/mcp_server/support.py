"""The official SDK's client, made synchronous, against the server in or out of this process."""

import json
import os
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from ctxwatch.cli.assembly import mcp_tools
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.mcp.server import Service
from tests.server import served

COMMAND = [sys.executable, "-m", "ctxwatch", "mcp"]


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def result(self, tool, /, meta=None, **arguments):
        return self._portal.call(lambda: self._client.call_tool(tool, arguments, meta=meta))

    def text(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content
        (block,) = result.content
        return block.text

    def json(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def error(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def add(self, content, role="user", session_id="s", **more):
        reply = self.text("add_message", session_id=session_id, role=role, content=content, **more)
        return reply.split()[2]


@contextmanager
def connect(server, name="test-client", **options):
    client = Client(server, client_info=Implementation(name=name, version="1"), **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


@contextmanager
def in_process(name="test-client", sets=("all",)):
    with (
        closing(Service(mcp_tools(sets), SettingsWatch(), is_child=True)) as service,
        connect(service.server, name) as agent,
    ):
        yield agent


def on_stdio(*arguments, name="test-client", **options):
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], *arguments], env=dict(os.environ), cwd=os.getcwd()
    )
    return connect(server, name, **options)


@contextmanager
def serving():
    """The real server, on the same store. Gives the address of its MCP endpoint."""
    with served.serving(Path.home(), "serve", "--no-auth") as server:
        yield f"{server.origin}/mcp"
