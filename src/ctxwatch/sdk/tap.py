"""Listens to an `openai` or `anthropic` client through the event hooks of its HTTP client.

The hooks only copy bytes. They are parsed on the reader's thread, so the caller is not delayed.
"""

import sys
import weakref
from collections.abc import AsyncIterator, Iterator
from functools import cache, partial
from inspect import iscoroutinefunction
from typing import Any

from ctxwatch.core.events import now
from ctxwatch.formats.model_api.answers import RESPONSES, endpoint_of, model_in, response_fetched_by
from ctxwatch.sdk.background import at_exit, harmless, reader
from ctxwatch.sdk.watcher import Exchange, Watcher

_unfinished: "weakref.WeakSet[_Tee]" = weakref.WeakSet()


def http_client_of(client: object) -> Any:
    """Neither SDK has a public way to it, though both take one as `http_client`."""
    http = getattr(client, "_client", None)
    return http if isinstance(getattr(http, "event_hooks", None), dict) else None


def watcher_on(http: Any) -> Watcher | None:
    owners = (getattr(hook, "__self__", None) for hook in http.event_hooks["response"])
    watchers = (owner.watcher for owner in owners if isinstance(owner, _Hooks))
    return next(watchers, None)


def tap(http: Any, watcher: Watcher) -> None:
    hooks = _Hooks(watcher)
    is_async = iscoroutinefunction(http.send)
    ours = {
        "request": hooks.on_request_async if is_async else hooks.on_request,
        "response": hooks.on_response_async if is_async else hooks.on_response,
    }
    # Copy the lists, which the caller may own. Our hooks go last, to see what the others changed.
    http.event_hooks = {
        event: [*filter(_is_callers, http.event_hooks[event]), hook] for event, hook in ours.items()
    }


def _is_callers(hook: object) -> bool:
    return not isinstance(getattr(hook, "__self__", None), _Hooks)


async def wait_for_reader() -> None:
    from anyio import to_thread

    with harmless():
        await to_thread.run_sync(reader.wait)


class _Hooks:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self._sent_at: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def on_request(self, request: Any) -> None:
        if self._note_request(request):
            reader.wait()

    async def on_request_async(self, request: Any) -> None:
        if self._note_request(request):
            await wait_for_reader()

    def on_response(self, response: Any) -> None:
        if self._note_response(response):
            reader.wait()

    async def on_response_async(self, response: Any) -> None:
        if self._note_response(response):
            await wait_for_reader()

    def _note_request(self, request: Any) -> bool:
        """Returns whether the caller must wait for the reader, as `_note_response` does."""
        with harmless():
            path = request.url.path
            if response_fetched_by(request.method, path):
                self._sent_at[request] = now()
            elif request.method == "POST" and endpoint_of(path):
                self._sent_at[request] = now()
                is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
                return not is_retry and self.watcher._sending(request.content, model_in(path))
        return False

    def _note_response(self, response: Any) -> bool:
        with harmless():
            request, watcher = response.request, self.watcher
            sent_at, path = self._sent_at.pop(request, None), request.url.path
            fetched = response_fetched_by(request.method, path)
            endpoint = RESPONSES if fetched else endpoint_of(path)
            if not sent_at or not endpoint or response.is_redirect or watcher._is_closed:
                return False
            sent = (endpoint, request.content, sent_at, response.status_code)
            call = partial(Exchange, *sent, model=model_in(path), fetched=fetched)
            if response.is_closed:  # an earlier hook has read it, or a mock transport made it
                return watcher._answered(call(partial(bytes, response.content)))
            chunks: list[bytes] = []
            library = _library_of(type(response))
            body = partial(_decoded, library, response.headers.get("content-encoding"), chunks)
            response.stream = _tee_type(library)(response.stream, chunks, watcher, call(body))
        return False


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

    def __init__(self, stream: Any, chunks: list[bytes], watcher: Watcher, call: Exchange) -> None:
        vars(self).update(_stream=stream, _chunks=chunks)
        # It runs once: at the end, or when the caller drops the stream without closing it.
        self._hand_over = weakref.finalize(self, watcher._answered, call)
        self._hand_over.atexit = False
        _unfinished.add(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_stream"), name)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            self._chunks.append(chunk)
            yield chunk

    def __aiter__(self) -> AsyncIterator[bytes]:
        return _AsyncChunks(aiter(self._stream), self._chunks)

    def close(self) -> None:
        waits = self._hand_over()
        self._stream.close()
        if waits:
            reader.wait()

    async def aclose(self) -> None:
        waits = self._hand_over()
        await self._stream.aclose()
        if waits:
            await wait_for_reader()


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


@at_exit
def _hand_over_unfinished() -> None:
    for tee in list(_unfinished):
        if found := tee._hand_over.detach():  # a finalizer no longer runs during the exit
            _, answered, arguments, _ = found
            answered(*arguments)
