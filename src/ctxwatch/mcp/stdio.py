"""The MCP server as the child process of one client."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import closing
from typing import BinaryIO, cast

import anyio
from anyio.to_thread import run_sync
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from ctxwatch.core.settings import SettingsWatch
from ctxwatch.mcp.delivery import delivering_alerts
from ctxwatch.mcp.server import Service
from ctxwatch.mcp.stdio_input import next_line, take_stdin
from ctxwatch.mcp.tool import Tool

_LAST_CALLS_S = 10
_STEP_S = 0.02
_CLIENT_GONE = OSError if sys.platform == "win32" else ConnectionError  # Windows says EINVAL


def serve(tools: Iterable[Tool]) -> None:
    """Serves until stdin closes."""
    if sys.stdin is None or sys.stdout is None:
        return
    # Ctrl+C ends it on the spot, as SIGTERM does: an exception would wait for the thread that
    # reads. Each write is a transaction, and unsent alerts stay in the outbox.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings = SettingsWatch()
    service = Service(tools, settings, is_child=True)

    with delivering_alerts(settings, service.has_written), closing(service):
        try:
            asyncio.run(_run(service, take_stdin()))
        except* _CLIENT_GONE:
            pass


async def _run(service: Service, stdin: BinaryIO) -> None:
    async def lines() -> AsyncIterator[str]:
        while line := await run_sync(next_line, stdin):
            if isinstance(line, str):
                yield line
            else:
                await outgoing.send(SessionMessage(line))

    transport = stdio_server(cast("anyio.AsyncFile[str]", lines()))  # it only iterates
    sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception]()
    async with transport as (incoming, outgoing), anyio.create_task_group() as tasks:

        async def relay() -> None:
            """Delays the end of input until running calls finish, or the SDK would fail them."""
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
