"""Runs an app under uvicorn, in a thread that is not the main one."""

import asyncio
import logging
import socket
import sys
import threading

import uvicorn
from starlette.types import ASGIApp

from ctxwatch.server.guard import MAX_REQUEST_BYTES

# A query releases the GIL for every row, and waits one switch interval to get it back while the
# follower imports history. At the default 5 ms, a page would take seconds.
_SWITCH_S = 0.0002
_TICK_S = 0.1  # uvicorn's own; run less often, as it would be a third of the idle CPU time
_TICKS_AS_ONE = 5


def run(
    app: ASGIApp, listeners: list[socket.socket], ready: threading.Event, stopping: threading.Event
) -> None:
    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            ready.set()
            if await super().on_tick(counter * _TICKS_AS_ONE):
                return True
            await asyncio.sleep(_TICK_S * (_TICKS_AS_ONE - 1))
            return stopping.is_set()

    sys.setswitchinterval(_SWITCH_S)
    # Requests are not logged: an address may hold the token. Nor are other programs' bad ones.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="on",
        ws="websockets-sansio",
        ws_max_size=MAX_REQUEST_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=1,
    )
    Server(config).run(listeners)
