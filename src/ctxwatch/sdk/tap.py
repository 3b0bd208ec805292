"""Listens to an `openai` or `anthropic` client through the event hooks of its HTTP client.

Many clients may share one HTTP client, so each request carries the watcher of the client that made
it. The hooks only copy bytes. They are parsed on the reader's thread, so the caller is not delayed.
"""

import re
import sys
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cache, partial, wraps
from importlib import import_module
from inspect import iscoroutinefunction
from typing import Any

from ctxwatch.core.events import now
from ctxwatch.formats.model_api.answers import RESPONSES, endpoint_of, model_in, response_fetched_by
from ctxwatch.sdk.background import harmless, reader
from ctxwatch.sdk.calls import (
    IS_COPY,
    WATCHER,
    Call,
    say_unrecorded,
    wait_for_reader,
    watcher_for_call,
    watcher_of,
    wrap_method,
)
from ctxwatch.sdk.watcher import Exchange, Watcher

# Endpoints that make a model answer, in a form that is not read.
_UNREAD_PATH = re.compile(r"/(completions|complete|batches|responses/compact|threads/.*runs)$")
_WITH_WEBSOCKETS = {"responses": "Responses", "realtime": "Realtime"}

_sent_at: "weakref.WeakKeyDictionary[Any, int]" = weakref.WeakKeyDictionary()


def http_client_of(client: object) -> Any:
    """Neither SDK has a public way to it, though both take one as `http_client`."""
    http = getattr(client, "_client", None)
    return http if isinstance(getattr(http, "event_hooks", None), dict) else None


def tap(client: object) -> None:
    wrap_method(type(client), "_build_request", _build_request)
    for name in ("copy", "with_options"):
        wrap_method(type(client), name, _copy)
    if hasattr(client, "websocket_base_url"):
        _warn_on_websockets()


def _build_request(build: Callable[..., Any], client: Any, /, *args: Any, **kwargs: Any) -> Any:
    request = build(client, *args, **kwargs)
    with harmless():
        if watcher := watcher_for_call(client):
            _add_hooks(client._client)  # each time: a copy may have another, and hooks get replaced
            request.extensions[WATCHER] = watcher  # the transport ignores it
    return request


def _copy(make: Callable[..., Any], client: Any, /, *args: Any, **kwargs: Any) -> Any:
    copy = make(client, *args, **kwargs)
    with harmless():
        vars(copy).update({WATCHER: watcher_of(client), IS_COPY: True})
        tap(copy)
    return copy


@cache
def _warn_on_websockets() -> None:
    def warning(connect: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(connect)
        def warned(resource: Any, /, *args: Any, **kwargs: Any) -> Any:
            if watcher_for_call(resource._client):
                say_unrecorded("calls over a WebSocket")
            return connect(resource, *args, **kwargs)

        return warned

    for module, name in _WITH_WEBSOCKETS.items():
        with suppress(ImportError, AttributeError):  # an older version has no such calls
            resources = import_module(f"openai.resources.{module}")
            for each in (getattr(resources, name), getattr(resources, f"Async{name}")):
                each.connect = warning(each.connect)


def _add_hooks(http: Any) -> None:
    ours: dict[str, Callable[[Any], Any]] = {"request": _on_request, "response": _on_response}
    if iscoroutinefunction(http.send):
        ours = {"request": _on_request_async, "response": _on_response_async}
    hooks = http.event_hooks
    if any(hook not in hooks[event] for event, hook in ours.items()):
        # Copy the lists, which the caller may own. Ours go last, to see what the others changed.
        http.event_hooks = {
            event: [*(each for each in hooks[event] if each is not hook), hook]
            for event, hook in ours.items()
        }


def _on_request(request: Any) -> None:
    if _note_request(request):
        reader.wait()


async def _on_request_async(request: Any) -> None:
    if _note_request(request):
        await wait_for_reader()


def _on_response(response: Any) -> None:
    if call := _note_response(response):
        call.end()


async def _on_response_async(response: Any) -> None:
    if call := _note_response(response):
        await call.end_async()


def _note_request(request: Any) -> bool:
    """Returns whether the caller must wait for the reader."""
    with harmless():
        watcher: Watcher | None = request.extensions.get(WATCHER)
        if not watcher:
            return False
        path = request.url.path
        if response_fetched_by(request.method, path):
            _sent_at[request] = now()
        elif request.method == "POST" and endpoint_of(path):
            _sent_at[request] = now()
            is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
            return not is_retry and watcher._sending(request.content, model_in(path))
        elif request.method == "POST" and (unread := _UNREAD_PATH.search(path)):
            say_unrecorded(f"calls to /{re.sub('/.*runs', '', unread[1])}")
    return False


def _note_response(response: Any) -> Call | None:
    """Returns the call if its answer is whole already."""
    with harmless():
        request = response.request
        if not (sent_at := _sent_at.pop(request, None)) or response.is_redirect:
            return None
        watcher, path = request.extensions[WATCHER], request.url.path
        fetched = response_fetched_by(request.method, path)
        endpoint = endpoint_of(path) or RESPONSES
        sent = (endpoint, request.content, sent_at, response.status_code)
        exchange = partial(Exchange, *sent, model=model_in(path), fetched=fetched)
        if response.is_closed:  # an earlier hook has read it, or a mock transport made it
            return Call(watcher, exchange(partial(bytes, response.content)))
        chunks: list[bytes] = []
        library = _library_of(type(response))
        body = partial(_decoded, library, response.headers.get("content-encoding"), chunks)
        response.stream = _tee_type(library)(response.stream, chunks, Call(watcher, exchange(body)))
    return None


def _library_of(response_type: type) -> Any:
    """httpx2, or httpx in older versions of the SDKs."""
    return sys.modules[response_type.__mro__[-2].__module__.partition(".")[0]]


def _decoded(library: Any, encoding: str | None, chunks: list[bytes]) -> bytes:
    data = b"".join(chunks)
    if not encoding:
        return data
    try:
        return bytes(
            library.Response(200, headers={"content-encoding": encoding}, content=data).content
        )
    except library.DecodingError:  # cut short
        return b""


class _Tee:
    """A response's stream, which keeps a copy of what the caller reads."""

    def __init__(self, stream: Any, chunks: list[bytes], call: Call) -> None:
        vars(self).update(_stream=stream, _chunks=chunks, _call=call)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_stream"), name)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            self._chunks.append(chunk)
            yield chunk

    def __aiter__(self) -> AsyncIterator[bytes]:
        return _AsyncChunks(aiter(self._stream), self._chunks)

    def close(self) -> None:
        self._stream.close()
        self._call.end()

    async def aclose(self) -> None:
        await self._stream.aclose()
        await self._call.end_async()


class _AsyncChunks:
    """A class, because an async generator would be left unclosed if the stream is abandoned."""

    def __init__(self, source: AsyncIterator[bytes], chunks: list[bytes]) -> None:
        self._source, self._chunks = source, chunks

    def __aiter__(self) -> "_AsyncChunks":
        return self

    async def __anext__(self) -> bytes:
        chunk = await anext(self._source)
        self._chunks.append(chunk)
        return chunk

    async def aclose(self) -> None:
        if close := getattr(self._source, "aclose", None):
            await close()


@cache
def _tee_type(library: Any) -> type[_Tee]:
    return type("Tee", (_Tee, library.SyncByteStream, library.AsyncByteStream), {})
