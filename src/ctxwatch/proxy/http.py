"""The relay for a streamable HTTP server: to its client, it is a server on stdio."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.formats.values import mapping
from ctxwatch.proxy import frames, pipes, processes
from ctxwatch.proxy.http_headers import users_headers
from ctxwatch.proxy.http_session import Exchange, HttpSession
from ctxwatch.proxy.tap import Tap

_HANDSHAKE = ("initialize", "notifications/initialized")
_POLL_S = 0.25


def relay(address: str, headers: Sequence[str], name: str, max_result_tokens: int) -> int:
    """Returns 0, or the signal that ended it as a negative number."""
    url, given = _parse_url(address), users_headers(headers)
    pipes.use_binary_streams()
    tap = Tap(name, url.host, max_result_tokens)
    try:
        # Not asyncio.run, which would wait for the threads of a client that no longer reads.
        return asyncio.new_event_loop().run_until_complete(_Relay(url, given, tap).run())
    finally:
        tap.close()


def _parse_url(address: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(address)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65_536:
            return url
    raise CtxwatchError("--url must be an http:// or https:// address")


class _Relay:
    def __init__(self, url: httpx2.URL, headers: dict[str, str], tap: Tap) -> None:
        self._tap = tap
        self._session = HttpSession(url, headers, self._deliver)
        self._writer = ThreadPoolExecutor(1)
        self._sending: dict[asyncio.Task[None], Exchange] = {}
        self._handshake: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._is_input_closed = False
        self._code: int | None = None

    async def run(self) -> int:
        loop, has_client = asyncio.get_running_loop(), processes.watch_client()
        processes.on_signals(lambda number: loop.call_soon_threadsafe(self._stop, -number))
        threading.Thread(target=self._read_input, args=[loop], daemon=True).start()
        while self._code is None and has_client() and pipes.has_reader(pipes.STDOUT):
            methods = {exchange.method for exchange in self._sending.values()}
            if self._is_input_closed and methods <= {"subscriptions/listen"}:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _POLL_S)
            self._wake.clear()
        for task in self._sending:
            task.cancel()
        await self._session.close()
        return self._code or 0

    def _read_input(self, loop: asyncio.AbstractEventLoop) -> None:
        for line in pipes.lines_of(pipes.STDIN):
            if line.strip():
                self._tap.note(frames.FROM_CLIENT, [line])
                loop.call_soon_threadsafe(self._begin, Exchange(line))
        loop.call_soon_threadsafe(self._close_input)

    def _close_input(self) -> None:
        self._is_input_closed = True
        self._wake.set()

    def _stop(self, code: int) -> None:
        self._code = code
        self._wake.set()

    def _begin(self, exchange: Exchange) -> None:
        if exchange.method == "notifications/cancelled":
            cancelled = mapping(exchange.message.get("params")).get("requestId")
            for task, earlier in self._sending.items():
                if earlier.awaited == [cancelled]:
                    task.cancel()
            if self._session.is_stateless:  # there, closing the stream cancels the request
                return
        # Responses skip the wait, since the handshake itself may be waiting for one.
        after = self._handshake if exchange.method else None
        task = asyncio.create_task(self._send(exchange, after))
        self._sending[task] = exchange
        task.add_done_callback(self._end)
        if exchange.method in _HANDSHAKE:
            self._handshake = task

    async def _send(self, exchange: Exchange, after: asyncio.Task[None] | None) -> None:
        if after and not after.done():
            await asyncio.wait([after])
        await self._session.send(exchange)

    def _end(self, task: asyncio.Task[None]) -> None:
        del self._sending[task]
        if self._is_input_closed:
            self._wake.set()

    async def _deliver(self, message: bytes) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._writer, self._write, message)
        except OSError:
            self._stop(0)

    def _write(self, message: bytes) -> None:
        # In JSON a line break can only be white space, and on stdio it would end the message.
        line = message.strip().replace(b"\r", b" ").replace(b"\n", b" ") + b"\n"
        for piece in self._tap.for_client([line]):
            pipes.write_all(pipes.STDOUT, piece)
