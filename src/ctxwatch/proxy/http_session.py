"""One client's session with a streamable HTTP server. Bodies are relayed unchanged."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import httpx2

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.formats.mcp.content import tools_in
from ctxwatch.formats.mcp.traffic import messages_in
from ctxwatch.formats.sse import EventStream
from ctxwatch.formats.values import compact_json, mapping, string
from ctxwatch.proxy import http_headers
from ctxwatch.proxy.http_headers import SESSION, VERSION
from ctxwatch.proxy.pipes import warn

Deliver = Callable[[bytes], Awaitable[None]]

_INTERNAL_ERROR = -32603
_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
_CONNECT_S = 30
_CLOSE_S = 2
# How long to wait for an answered stream to end, so that its connection can be reused.
_LINGER_S = 0.1
_MAX_REDIRECTS = 3
_MAX_FAILED_RESUMES = 3
_LONGEST_RETRY_S = 30


class _RefusedError(Exception):
    def __init__(self, reason: str, status: int = 0, error: Json | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.error = error or {"code": _INTERNAL_ERROR, "message": f"ctxwatch proxy: {reason}"}


class Exchange:
    """A line from the client, and the ids in it that await an answer."""

    def __init__(self, line: bytes) -> None:
        self.body = line.rstrip(b"\r\n")
        messages = messages_in(line).messages
        self.message = messages[0] if len(messages) == 1 else {}
        self.method = string(self.message.get("method"))
        self.awaited = [m["id"] for m in messages if "method" in m and "id" in m]


class HttpSession:
    def __init__(self, url: httpx2.URL, headers: dict[str, str], deliver: Deliver) -> None:
        self.is_stateless = False
        self._url, self._deliver = url, deliver
        try:
            self._http = httpx2.AsyncClient(
                headers={"accept": "application/json, text/event-stream", **headers},
                timeout=httpx2.Timeout(None, connect=_CONNECT_S),
                limits=httpx2.Limits(max_connections=None),
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            raise CtxwatchError(
                f"cannot use the proxy or certificate variables: {error}"
            ) from error
        self._session_headers: dict[str, str] = {}  # the session's id and revision, as headers
        self._tools: dict[str, Json] = {}
        self._initialize_body = b""
        self._renewing = asyncio.Lock()
        self._listener: asyncio.Task[None] | None = None

    async def send(self, exchange: Exchange) -> None:
        """Every request gets an answer: the server's, or an error that names the cause."""
        if exchange.method == "initialize":
            self._initialize_body, self._session_headers, self.is_stateless = (
                exchange.body,
                {},
                False,
            )
        async with self._renewing:  # wait for a renewal in progress
            session = self._session_headers.get(SESSION)
        try:
            try:
                await self._post(exchange, self._deliver)
            except _RefusedError as refusal:
                if refusal.status != 404 or not session:
                    raise
                await self._renew(session)
                await self._post(exchange, self._deliver)
        except _RefusedError as refusal:
            if exchange.method != "server/discover":  # older servers are expected to refuse it
                warn(str(refusal))
            for request_id in exchange.awaited:
                answer = {"jsonrpc": "2.0", "id": request_id, "error": refusal.error}
                await self._deliver(compact_json(answer).encode())

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()
        if SESSION in self._session_headers:
            with suppress(_RefusedError, TimeoutError):
                async with (
                    asyncio.timeout(_CLOSE_S),
                    self._request("DELETE", self._session_headers),
                ):
                    pass

    async def _renew(self, expired: str) -> None:
        """Repeat the handshake, since a client on stdio cannot be told of an expired session."""

        async def ignore(_: bytes) -> None:
            pass

        async with self._renewing:
            if self._session_headers.get(SESSION) == expired:
                for line in (self._initialize_body, _INITIALIZED):
                    await self._post(Exchange(line), ignore)

    async def _post(self, exchange: Exchange, deliver: Deliver) -> None:
        is_initialize = exchange.method == "initialize"
        headers = {
            "content-type": "application/json",
            **({} if is_initialize else self._session_headers),
        }
        if version := http_headers.stateless_version(exchange.message):
            self.is_stateless = True
            headers[VERSION] = http_headers.encoded(version)
            headers |= http_headers.routing_headers(exchange.message, self._tools)
        stream = EventStream()
        try:
            async with self._request("POST", headers, exchange.body) as response:
                if is_initialize and response.is_success and SESSION in response.headers:
                    self._session_headers[SESSION] = response.headers[SESSION]
                await self._read(response, stream, exchange, deliver)
        except _RefusedError as refusal:
            if refusal.status or not stream.last_id:
                raise
        await self._resume(stream, exchange, deliver)
        if exchange.method == "notifications/initialized":
            if self._listener:
                self._listener.cancel()
            self._listener = asyncio.create_task(self._listen())

    async def _resume(self, stream: EventStream, exchange: Exchange, deliver: Deliver) -> None:
        """Resume a stream that the server closed before its answer, from the last event id."""
        failures = 0
        while exchange.awaited and stream.last_id and failures < _MAX_FAILED_RESUMES:
            await asyncio.sleep(stream.retry_s)
            try:
                await self._get(stream, exchange, deliver)
            except _RefusedError:
                failures += 1
        if exchange.awaited:
            raise _RefusedError(f"{self._url.host} closed the connection without an answer")

    async def _listen(self) -> None:
        """Relay the GET stream of server-initiated messages. Not every server has one."""
        stream, wait_s = EventStream(), 0.0
        while True:
            try:
                await self._get(stream, None, self._deliver)
                wait_s = stream.retry_s
            except _RefusedError as refusal:
                if 0 < refusal.status < 500 and refusal.status not in (409, 429):
                    return
                wait_s = min(_LONGEST_RETRY_S, max(stream.retry_s, 2 * wait_s))
            await asyncio.sleep(max(0.1, wait_s))

    async def _get(self, stream: EventStream, exchange: Exchange | None, deliver: Deliver) -> None:
        headers = {"accept": "text/event-stream", **self._session_headers}
        if stream.last_id:
            headers["last-event-id"] = stream.last_id.decode("ascii", "ignore")
        stream.restart()
        async with self._request("GET", headers) as response:
            if not _is_stream(response):
                raise self._refusal(response)
            await self._read(response, stream, exchange, deliver)

    async def _read(
        self,
        response: httpx2.Response,
        stream: EventStream,
        exchange: Exchange | None,
        deliver: Deliver,
    ) -> None:
        if _is_stream(response):
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as limit:
                    async for chunk in response.aiter_bytes():
                        for kind, data in stream.feed(chunk):
                            if kind != b"message":
                                continue
                            if exchange and exchange.awaited:
                                self._learn(exchange, messages_in(data).messages)
                            await deliver(data)
                        if exchange and not exchange.awaited and limit.when() is None:
                            limit.reschedule(asyncio.get_running_loop().time() + _LINGER_S)
            return
        assert exchange
        body = await response.aread()
        messages = [message for message in messages_in(body).messages if "jsonrpc" in message]
        is_expired = response.status_code == 404 and SESSION in response.request.headers
        if (
            not is_expired
            and (self._learn(exchange, messages) or not exchange.awaited)
            and messages
        ):
            await deliver(body)
        elif not response.is_success or exchange.awaited:
            raise self._refusal(response, mapping(messages[0].get("error")) if messages else None)

    def _learn(self, exchange: Exchange, messages: list[Json]) -> bool:
        """Returns whether any of them is an answer to the exchange."""
        answers = [m for m in messages if "method" not in m and m.get("id", []) in exchange.awaited]
        for answer in answers:
            exchange.awaited = [each for each in exchange.awaited if each != answer.get("id")]
            result = mapping(answer.get("result"))
            if exchange.method == "tools/list":
                self._tools |= tools_in(result)
            elif exchange.method == "initialize" and string(result.get("protocolVersion")):
                self._session_headers[VERSION] = http_headers.encoded(result["protocolVersion"])
        return bool(answers)

    def _refusal(self, response: httpx2.Response, error: Json | None = None) -> _RefusedError:
        status = response.status_code
        reason = f"{self._url.host} answered {status} {response.reason_phrase}".rstrip()
        if status in (401, 403):
            reason += ": give its credentials with --header"
        elif response.has_redirect_location:
            reason += (
                f": only {_MAX_REDIRECTS} redirects by 307 or 308 are followed, within its origin"
            )
        elif response.is_success:
            reason += ", but not in MCP"
        return _RefusedError(reason, status, error)

    @asynccontextmanager
    async def _request(
        self, method: str, headers: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """Follows a redirect within the origin only: the headers are secrets of this server."""
        url = self._url
        try:
            for left in reversed(range(_MAX_REDIRECTS + 1)):
                async with self._http.stream(
                    method, url, headers=headers, content=body
                ) as response:
                    moved = response.next_request
                    is_same = moved and response.status_code in (307, 308) and left
                    if not (moved and is_same and _origin(moved.url) == _origin(url)):
                        yield response
                        return
                    url = moved.url
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            cause = str(error) or type(error).__name__
            raise _RefusedError(f"the connection to {url.host} failed: {cause}") from error


def _is_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "")
    return response.is_success and kind.lower().startswith("text/event-stream")


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
