"""The tools behind the SDK's server, for either transport."""

import asyncio
import logging
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from ctxwatch.compat.canary import tools as canary_tools
from ctxwatch.compat.context_manager import tools as memory_tools
from ctxwatch.compat.contextpulse import tools as budget_tools
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.files import working_folder
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.mcp import core_tools
from ctxwatch.mcp.tool import Answer, Call, Tool
from ctxwatch.reports.agent.caller import Caller
from ctxwatch.store.database import RebuiltError

TOOL_SETS = {
    "core": core_tools.TOOLS,
    "memory": memory_tools.TOOLS,
    "budget": budget_tools.TOOLS,
    "canary": canary_tools.TOOLS,
}
_INSTRUCTIONS = "After a compaction, use `recall` for earlier output before running anything again."
_ERROR_CHARS = 600
_USER_HEADER = "x-ctxwatch-user"

Context = ServerRequestContext[Any, Any]


class Service:
    """Runs tools in threads, each with a workspace of its own. `server` is the SDK's."""

    def __init__(self, sets: Iterable[str], settings: SettingsWatch, *, is_child: bool) -> None:
        """A child was started by its client, so its folder and its parent tell who calls."""
        chosen = TOOL_SETS.keys() if "all" in sets else set(sets)
        self._tools = {t.name: t for name in TOOL_SETS if name in chosen for t in TOOL_SETS[name]}
        self._settings = settings
        self._cwd = working_folder() if is_child else None
        self._estimates: dict[str, str] = {}
        self._workspaces: dict[int, Workspace] = {}
        # One thread keeps a single client's messages in the order in which it sent them.
        self._threads = ThreadPoolExecutor(1 if is_child else 4)
        self.open_calls = 0
        self.has_written = threading.Event()
        self.server: Server[Any] = Server(
            "ctxwatch",
            version=version("ctxwatch"),
            instructions=_INSTRUCTIONS if "core" in chosen else None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=_no_resources,
            on_list_resource_templates=_no_templates,
            on_list_prompts=_no_prompts,
        )

    def close(self) -> None:
        self._threads.shutdown()
        for workspace in self._workspaces.values():
            workspace.close()

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_definition, self._tools.values())))

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        answer = Answer(f"Unknown tool: {params.name[:100]}", is_error=True)
        if tool := self._tools.get(params.name):
            work = self._threads.submit(
                self._run, tool, self._caller(context), params.arguments or {}
            )
            # What was asked for is done even if the client hangs up before its turn comes.
            self.open_calls += 1
            try:
                answer = await asyncio.shield(asyncio.wrap_future(work))
            finally:
                self.open_calls -= 1
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=answer.text)]
        data: Json = {"structured_content": answer.data} if answer.data else {}
        return types.CallToolResult(content=content, is_error=answer.is_error, **data)

    def _caller(self, context: Context) -> Caller:
        client = context.session.client_params
        name = client.client_info.name if client else ""
        headers = context.request.headers if context.request else {}
        session, user = headers.get("mcp-session-id"), headers.get(_USER_HEADER, "")[:100]
        return Caller(name, dict(context.meta or {}), self._cwd, session or name, user)

    def _run(self, tool: Tool, caller: Caller, arguments: Json) -> Answer:
        try:
            call = Call(self._workspace(caller), caller, self._estimates)
            try:
                return tool.run(call, arguments)
            except RebuiltError:
                if tool.writes:  # and may have done a part of its work
                    raise
                return tool.run(call, arguments)
        except CtxwatchError as error:
            return Answer(str(error)[:_ERROR_CHARS], is_error=True)
        except Exception as error:  # the agent's other tools must go on working
            logging.getLogger("ctxwatch").exception("%s failed", tool.name)
            return Answer(
                f"{tool.name} failed inside ctxwatch: {type(error).__name__}", is_error=True
            )
        finally:
            if tool.writes:
                self.has_written.set()

    def _workspace(self, caller: Caller) -> Workspace:
        settings, thread = self._settings.current(), threading.get_ident()
        if caller.user:
            settings = settings._replace(user_name=caller.user)
        if thread not in self._workspaces:
            self._workspaces[thread] = Workspace(settings)
        workspace = self._workspaces[thread]
        if workspace.settings != settings:
            workspace.use(settings)
        return workspace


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
