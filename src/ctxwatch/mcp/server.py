"""The tools behind the SDK's server, for either transport."""

import asyncio
import logging
import threading
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from ctxwatch.actions.agent.caller import Caller
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.files import working_folder
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.core.viewer import UNRESTRICTED, Viewer
from ctxwatch.ingest.pool import WorkspacePool
from ctxwatch.mcp import core_tools
from ctxwatch.mcp.tool import Invocation, Tool, ToolResult

_INSTRUCTIONS = "After a compaction, use `recall` for earlier output before running anything again."
_ERROR_CHARS = 600
_USER_HEADER = "x-ctxwatch-user"

Context = ServerRequestContext[Any, Any]


class Service:
    """Runs the tools in a thread pool. `server` is the MCP SDK's."""

    def __init__(self, tools: Iterable[Tool], settings: SettingsWatch, *, is_child: bool) -> None:
        """`is_child`: the client started this process, whose folder and parent identify it."""
        self._tools = {tool.name: tool for tool in tools}
        self._cwd = working_folder() if is_child else None
        # One thread keeps a single client's messages in the order in which it sent them.
        self._pool = WorkspacePool(settings, 1 if is_child else 4)
        self.open_calls = 0
        self.has_written = threading.Event()
        self.server: Server[Any] = Server(
            "ctxwatch",
            version=version("ctxwatch"),
            instructions=_INSTRUCTIONS if "recall" in self._tools else None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=_no_resources,
            on_list_resource_templates=_no_templates,
            on_list_prompts=_no_prompts,
        )

    def close(self) -> None:
        self._pool.close()

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_definition, self._tools.values())))

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        viewer = context.request.state.viewer if context.request else UNRESTRICTED  # the guard's
        answer = ToolResult(f"Unknown tool: {params.name[:100]}", is_error=True)
        if tool := self._tools.get(params.name):
            answer = await self._run(
                tool, self._caller(context, viewer), viewer, params.arguments or {}
            )
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=answer.text)]
        data: Json = {"structured_content": answer.data} if answer.data else {}
        return types.CallToolResult(content=content, is_error=answer.is_error, **data)

    def _caller(self, context: Context, viewer: Viewer) -> Caller:
        client = context.session.client_params
        name = client.client_info.name if client else ""
        headers = context.request.headers if context.request else {}
        session, user = headers.get("mcp-session-id"), headers.get(_USER_HEADER, "")[:100]
        connection = f"{viewer.user or ''} {session or name}"
        return Caller(name, dict(context.meta or {}), self._cwd, connection, user)

    async def _run(self, tool: Tool, caller: Caller, viewer: Viewer, arguments: Json) -> ToolResult:
        work = self._pool.submit(
            lambda workspace: tool.run(Invocation(workspace, caller), arguments),
            user=caller.user,
            viewer=viewer,
            is_idempotent=not tool.writes,
        )
        if tool.writes:
            work.add_done_callback(lambda _: self.has_written.set())
        self.open_calls += 1
        try:
            # Shielded, so that a queued call still runs if its client disconnects.
            return await asyncio.shield(asyncio.wrap_future(work))
        except CtxwatchError as error:
            return ToolResult(str(error)[:_ERROR_CHARS], is_error=True)
        except Exception as error:  # the agent's other tools must go on working
            logging.getLogger("ctxwatch").exception("%s failed", tool.name)
            return ToolResult(
                f"{tool.name} failed inside ctxwatch: {type(error).__name__}", is_error=True
            )
        finally:
            self.open_calls -= 1


def _definition(tool: Tool) -> types.Tool:
    more: Json = {} if tool.writes else {"annotations": types.ToolAnnotations(read_only_hint=True)}
    if tool in core_tools.TOOLS:  # or Claude Code hides them until the model searches for them
        more["_meta"] = {"anthropic/alwaysLoad": True}
    schema = tool.input_schema()
    return types.Tool(name=tool.name, description=tool.description, input_schema=schema, **more)


async def _no_resources(*_: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=[])


async def _no_templates(*_: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _no_prompts(*_: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[])
