"""Listens to a client of google-genai above its transport, which is httpx, aiohttp or requests."""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache, partial
from typing import Any

from ctxwatch.core.events import Json, now
from ctxwatch.formats.model_api import gemini
from ctxwatch.formats.model_api.answers import GEMINI
from ctxwatch.formats.model_api.requests import encode
from ctxwatch.sdk.background import harmless, reader
from ctxwatch.sdk.calls import (
    Call,
    failure,
    say_unrecorded,
    wait_for_reader,
    watcher_for_call,
    watcher_of,
    wrap_method,
)
from ctxwatch.sdk.watcher import Exchange, Watcher

_Method = Callable[..., Any]


def tap(client: Any) -> None:
    """The watcher is on `client._api_client`, which `client.aio` shares."""
    wrappers: dict[str, _Method] = {
        "request": _request,
        "request_streamed": _request_streamed,
        "async_request": _async_request,
        "async_request_streamed": _async_request_streamed,
    }
    for name, wrapper in wrappers.items():
        wrap_method(type(client._api_client), name, wrapper)
    for each in (client, getattr(client, "aio", client)):
        client_type: type = type(each)
        _warn_on_use(client_type, "interactions")
        _warn_on_use(client_type, "live")


@cache
def _warn_on_use(client_type: type, name: str) -> None:
    original = getattr(client_type, name, None)
    if not isinstance(original, property):
        return

    def get(client: Any) -> Any:
        if watcher_of(client._api_client):
            say_unrecorded(f"calls through google-genai's `{name}`")
        return original.__get__(client)

    setattr(client_type, name, property(get, doc=original.__doc__))


class _Request:
    def __init__(self, watcher: Watcher, model: str, body: Json) -> None:
        self._watcher = watcher
        self._bodies: list[str] = []
        read = partial(_as_events, self._bodies)
        self._exchange = Exchange(GEMINI, bytes(encode(body)), now(), 200, read, model)
        self._call: Call | None = None
        self.must_wait = watcher._sending(self._exchange.request, model, GEMINI)

    def add(self, response: Any) -> None:
        with harmless():
            self._call = self._call or Call(self._watcher, self._exchange)
            self._bodies.append(response.body)

    def outcome(self, error: Exception | None = None) -> Call | None:
        """None if it never got an answer, and so is not recorded."""
        if not self._call and error and isinstance(getattr(error, "code", None), int):
            self._call = Call(self._watcher, failure(self._exchange, error))
        return self._call

    def end(self, error: Exception | None = None) -> None:
        if call := self.outcome(error):
            call.end()

    async def end_async(self, error: Exception | None = None) -> None:
        if call := self.outcome(error):
            await call.end_async()


def _as_events(bodies: list[str]) -> bytes:
    lines = ("".join(body.split("\n")).replace("\r", "") for body in bodies)
    return "".join(f"data: {line}\n\n" for line in lines).encode(errors="replace")


def _begin(api: object, args: tuple[Any, ...], kwargs: Json) -> _Request | None:
    with harmless():
        given = dict(zip(("http_method", "path", "request_dict"), args, strict=False), **kwargs)
        if watcher := watcher_for_call(api):
            if model := gemini.model_in(given["path"]):
                return _Request(watcher, model, given["request_dict"])
            if given["path"].endswith((":batchGenerateContent", "batchPredictionJobs")):
                say_unrecorded("batches")
    return None


def _request(send: _Method, api: object, /, *args: Any, **kwargs: Any) -> Any:
    if not (request := _begin(api, args, kwargs)):
        return send(api, *args, **kwargs)
    if request.must_wait:
        reader.wait()
    try:
        response = send(api, *args, **kwargs)
    except Exception as error:
        request.end(error)
        raise
    request.add(response)
    request.end()
    return response


def _request_streamed(send: _Method, api: object, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
    if not (request := _begin(api, args, kwargs)):
        yield from send(api, *args, **kwargs)
        return
    if request.must_wait:
        reader.wait()
    try:
        for response in send(api, *args, **kwargs):
            request.add(response)
            yield response
    except Exception as error:
        request.end(error)
        raise
    request.end()


async def _async_request(send: _Method, api: object, /, *args: Any, **kwargs: Any) -> Any:
    if not (request := _begin(api, args, kwargs)):
        return await send(api, *args, **kwargs)
    response = await _sent(request, partial(send, api, *args, **kwargs))
    request.add(response)
    await request.end_async()
    return response


async def _async_request_streamed(send: _Method, api: object, /, *args: Any, **kwargs: Any) -> Any:
    if not (request := _begin(api, args, kwargs)):
        return await send(api, *args, **kwargs)
    return _relayed(request, await _sent(request, partial(send, api, *args, **kwargs)))


async def _sent(request: _Request, send: _Method) -> Any:
    if request.must_wait:
        await wait_for_reader()
    try:
        return await send()
    except Exception as error:
        await request.end_async(error)
        raise


async def _relayed(request: _Request, stream: AsyncIterator[Any]) -> AsyncIterator[Any]:
    try:
        async for response in stream:
            request.add(response)
            yield response
    except Exception as error:
        await request.end_async(error)
        raise
    await request.end_async()
