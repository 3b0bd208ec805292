"""Runs an app under uvicorn, in a thread that is not the main one."""

import logging
import socket
import sys
import threading

import uvicorn
from starlette.types import ASGIApp

from ctxwatch.server.body_limit import MAX_REQUEST_BYTES

# A query gives up the interpreter's lock for every row. While the follower reads history, getting
# it back takes this long, and the usual 5 ms would make seconds of a page's rows.
_SWITCH_S = 0.0002


def run(
    app: ASGIApp, listeners: list[socket.socket], ready: threading.Event, stopping: threading.Event
) -> None:
    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            ready.set()
            return stopping.is_set() or await super().on_tick(counter)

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
