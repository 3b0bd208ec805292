"""The MCP server as the child process of one client."""

import asyncio
from collections.abc import Iterable
from contextlib import closing

from mcp.server.stdio import stdio_server

from ctxwatch.mcp.server import Service
from ctxwatch.reports.delivery import delivering_alerts
from ctxwatch.settings import SettingsWatch


def serve(sets: Iterable[str]) -> None:
    """Until the input closes."""
    settings = SettingsWatch()
    service = Service(sets, settings, is_child=True)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            options = service.server.create_initialization_options()
            await service.server.run(incoming, outgoing, options)

    with delivering_alerts(settings, service.has_written), closing(service):
        asyncio.run(run())
