"""The MCP server as the child process of one client."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO, cast

import anyio
from anyio.abc import ObjectSendStream
from anyio.to_thread import run_sync
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from ctxwatch.alerts.sender import AlertSender
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.formats.mcp.traffic import EDGE_BYTES, envelope_of
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values
from ctxwatch.mcp.server import Service
from ctxwatch.mcp.tool import MAX_REQUEST_BYTES, Tool
from ctxwatch.store.opening import place_of

_PROBE = "server/discover"
_LAST_CALLS_S = 10
_STEP_S = 0.02
_CLIENT_GONE = OSError if sys.platform == "win32" else ConnectionError  # Windows says EINVAL
_BLOCK_BYTES = 1 << 20
_LAST_TRY_S = 1.0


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

    with _delivering_alerts(settings, service.has_written), closing(service):
        try:
            asyncio.run(_run(service, _take_stdin()))
        except* _CLIENT_GONE:
            pass


async def _run(service: Service, stdin: BinaryIO) -> None:
    async def lines() -> AsyncIterator[str]:
        while line := await run_sync(_next_line, stdin):
            if isinstance(line, str):
                yield line
            else:
                await outgoing.send(SessionMessage(line))

    transport = stdio_server(cast("anyio.AsyncFile[str]", lines()))  # it only iterates
    async with transport as (incoming, outgoing), outgoing, anyio.create_task_group() as tasks:

        def connect() -> ObjectSendStream[SessionMessage | Exception]:
            sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception]()
            options = service.server.create_initialization_options()
            tasks.start_soon(service.server.run, receiver, outgoing.clone(), options)
            return sender

        sender, has_only_probed = connect(), None
        async with incoming:
            async for message in incoming:
                request = message.message if isinstance(message, SessionMessage) else None
                if isinstance(request, types.JSONRPCRequest):
                    # When we start slowly, a client gives up on its probe for the newer protocol,
                    # and greets in the older one. The SDK would hold it to the newer.
                    if request.method == "initialize" and has_only_probed:
                        await sender.aclose()
                        sender = connect()
                    has_only_probed = request.method == _PROBE and has_only_probed is not False
                await sender.send(message)
        async with sender:
            await _last_calls(service)


async def _last_calls(service: Service) -> None:
    """Delays the end of input until running calls finish, or the SDK would fail them."""
    with anyio.move_on_after(_LAST_CALLS_S):
        await anyio.sleep(_STEP_S)  # for the last call to begin
        while service.open_calls:
            await anyio.sleep(_STEP_S)
        await anyio.sleep(_STEP_S)  # and for its answer to be sent


def _take_stdin() -> BinaryIO:
    """For this reader alone: a child process would otherwise inherit the client's messages."""
    stream = open(os.dup(0), "rb")  # noqa: SIM115 (read until the process ends)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return stream


def _next_line(stream: BinaryIO) -> str | types.JSONRPCError:
    """A line, or the answer that refuses it. Empty once the input has closed.

    The SDK's own reader has no limits.
    """
    line = bytearray()
    while len(line) <= MAX_REQUEST_BYTES and not line.endswith(b"\n"):
        if not (block := stream.readline(_BLOCK_BYTES)):
            break
        line += block
    if len(line) - line.endswith(b"\n") > MAX_REQUEST_BYTES:
        start, end = bytes(line[:EDGE_BYTES]), bytes(line[-EDGE_BYTES:])
        del line
        while not end.endswith(b"\n") and (block := stream.readline(_BLOCK_BYTES)):
            end = end[-EDGE_BYTES:] + block
        return _refusal(start, end, f"longer than the limit of {MAX_REQUEST_BYTES:,} bytes")
    if has_too_many_values(line):
        return _refusal(bytes(line[:EDGE_BYTES]), bytes(line[-EDGE_BYTES:]), TOO_MANY_VALUES)
    return line.decode(errors="replace")


def _refusal(start: bytes, end: bytes, cause: str) -> types.JSONRPCError:
    """With the request's id if that can be told, or its client would wait for ever."""
    envelope = envelope_of(start, end)
    has_id = "method" in envelope and type(envelope.get("id")) in (int, str)
    error = types.ErrorData(code=types.INVALID_REQUEST, message=f"the message is {cause}")
    return types.JSONRPCError(jsonrpc="2.0", id=envelope["id"] if has_id else None, error=error)


@contextmanager
def _delivering_alerts(settings: SettingsWatch, has_written: threading.Event) -> Iterator[None]:
    """Sends the alerts of runs that an agent reports, also when no watcher is running.

    From the first write on, so that a server that is never used never opens the store.
    """
    sender = AlertSender(place_of(settings.current()), settings.current)
    sender.stand_by()

    def wake_after_first_write() -> None:
        has_written.wait()
        sender.wake()  # an earlier process may have left alerts in the outbox

    threading.Thread(target=wake_after_first_write, daemon=True).start()
    try:
        yield
    finally:
        sender.stop()
        if has_written.is_set() or sender.has_woken:
            last = threading.Thread(target=sender.send_rest, daemon=True)
            last.start()
            last.join(_LAST_TRY_S)
