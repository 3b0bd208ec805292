"""The MCP server as the child process of one client."""

import asyncio
from collections.abc import Iterable
from contextlib import closing

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from ctxwatch.mcp.server import Service
from ctxwatch.reports.agents.delivery import delivering_alerts
from ctxwatch.settings import SettingsWatch

_LAST_CALLS_S = 10
_STEP_S = 0.02


def serve(sets: Iterable[str]) -> None:
    """Until the input closes."""
    settings = SettingsWatch()
    service = Service(sets, settings, is_child=True)

    with delivering_alerts(settings, service.has_written), closing(service):
        asyncio.run(_run(service))


async def _run(service: Service) -> None:
    sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception]()
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:

        async def relay() -> None:
            """The SDK fails open calls when its input ends, though they may have written."""
            async with incoming, sender:
                async for message in incoming:
                    await sender.send(message)
                with anyio.move_on_after(_LAST_CALLS_S):
                    await anyio.sleep(_STEP_S)  # for the last call to begin
                    while service.open_calls:
                        await anyio.sleep(_STEP_S)
                    await anyio.sleep(_STEP_S)  # and for its answer to be sent

        tasks.start_soon(relay)
        await service.server.run(receiver, outgoing, service.server.create_initialization_options())
