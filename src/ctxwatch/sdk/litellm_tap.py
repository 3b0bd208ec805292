"""Listens to LiteLLM, which has its own HTTP clients, and speaks OpenAI's dialects for all models.

Its callbacks would not do: they run later, on other threads, and not for an unfinished stream.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, reduce, wraps
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.formats.model_api.answers import CHAT, RESPONSES
from ctxwatch.formats.model_api.requests import encode
from ctxwatch.formats.plain import plain
from ctxwatch.formats.values import mapping
from ctxwatch.sdk.background import harmless, reader
from ctxwatch.sdk.calls import (
    WATCHER,
    Call,
    failure,
    recorded_here,
    say_unrecorded,
    wait_for_reader,
    watcher_for_call,
    wrap_method,
)
from ctxwatch.sdk.watcher import Exchange, Watcher

_Function = Callable[..., Any]
_SENT = (
    *("messages", "input", "instructions", "tools", "functions", "previous_response_id"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "context_management"),
)
_UNREAD = (
    *("text_completion", "atext_completion", "create_batch", "acreate_batch"),
    *("anthropic_messages", "anthropic.messages.create", "anthropic.messages.acreate"),
)
_READING = "_ctxwatch_reading"  # the attribute of a stream


def request_of(params: Json) -> bytes:
    """Made at once, as the caller goes on to change its list of messages."""
    sent = {key: params[key] for key in _SENT if params.get(key) is not None}
    sent["model"] = str(params.get("model", "")).rpartition("/")[2]
    return bytes(encode(plain(sent)))


@cache
def tap(litellm: ModuleType) -> None:
    for name, endpoint in (("completion", CHAT), ("responses", RESPONSES)):
        for function in (getattr(litellm, name), getattr(litellm, f"a{name}")):
            _wrap_in_place(function, partial(_recording, litellm, endpoint))
    for path in _UNREAD:
        with suppress(AttributeError):  # not in every version
            *parents, name = path.split(".")
            module = reduce(getattr, parents, litellm)
            setattr(module, name, _announcing(litellm, path, getattr(module, name)))


def _wrap_in_place(function: Any, wrap: Callable[[_Function], _Function]) -> None:
    """Wrap what LiteLLM's own decorator calls, so that a name imported earlier is watched too.

    That is also below its cache and its retries: what is seen is what reached the provider.
    """
    while hasattr(getattr(function, "__wrapped__", None), "__wrapped__"):
        function = function.__wrapped__
    for cell in function.__closure__ or ():
        if cell.cell_contents is getattr(function, "__wrapped__", function):
            cell.cell_contents = wrap(cell.cell_contents)
            return
    raise CtxwatchError(f"`{function.__name__}` of this version of LiteLLM cannot be recorded")


def _announcing(litellm: ModuleType, name: str, send: _Function) -> _Function:
    """Some of these go on through `completion`, where only some of their calls would be seen."""

    def announce() -> None:
        if watcher_for_call(litellm):
            say_unrecorded(f"calls of LiteLLM's `{name}`")

    @wraps(send)
    def announced(*args: Any, **kwargs: Any) -> Any:
        announce()
        with recorded_here():
            return send(*args, **kwargs)

    @wraps(send)
    async def announced_async(*args: Any, **kwargs: Any) -> Any:
        announce()
        with recorded_here():
            return await send(*args, **kwargs)

    return announced_async if iscoroutinefunction(send) else announced


def _recording(litellm: ModuleType, endpoint: str, send: _Function) -> _Function:
    positional = ("model", "messages") if endpoint == CHAT else ("input", "model")

    def begin(args: tuple[Any, ...], kwargs: Json) -> _Request | None:
        with harmless():
            if watcher := watcher_for_call(litellm):
                params = dict(zip(positional, args, strict=False), **kwargs)
                return _Request(watcher, endpoint, request_of(params))
        return None

    @wraps(send)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        if not (request := begin(args, kwargs)):
            return send(*args, **kwargs)
        if request.must_wait:
            reader.wait()
        try:
            with recorded_here():
                response = send(*args, **kwargs)
        except Exception as error:
            request.failed(error).end()
            raise
        if call := request.answered(response):
            call.end()
        return response

    @wraps(send)
    async def recorded_async(*args: Any, **kwargs: Any) -> Any:
        if not (request := begin(args, kwargs)):
            return await send(*args, **kwargs)
        if request.must_wait:
            await wait_for_reader()
        try:
            with recorded_here():
                response = await send(*args, **kwargs)
        except Exception as error:
            await request.failed(error).end_async()
            raise
        if call := request.answered(response):
            await call.end_async()
        return response

    return recorded_async if iscoroutinefunction(send) else recorded


class _Request:
    def __init__(self, watcher: Watcher, endpoint: str, body: bytes) -> None:
        self._watcher, self._exchange = watcher, Exchange(endpoint, body, now(), 200, bytes)
        self.must_wait = watcher._sending(body)

    def failed(self, error: Exception) -> Call:
        return Call(self._watcher, failure(self._exchange, error))

    def answered(self, response: Any) -> Call | None:
        """None for a stream, which ends its call by itself."""
        with harmless():
            steps = {"__next__": _next, "__anext__": _anext}
            if not any(hasattr(response, name) for name in steps):
                body = bytes(encode(plain(response)))  # now, as the caller may change it
                return Call(self._watcher, self._exchange._replace(read_body=lambda: body))
            # The stream keeps its type, which LiteLLM's router and its callers check.
            for name, wrapper in {**steps, "close": _close, "aclose": _aclose}.items():
                if hasattr(response, name):
                    wrap_method(type(response), name, wrapper)
            reading = _Reading(self._watcher, self._exchange)
            vars(response).update({WATCHER: self._watcher, _READING: reading})
        return None


class _Reading:
    def __init__(self, watcher: Watcher, exchange: Exchange) -> None:
        self._is_chat = exchange.endpoint == CHAT
        self._chunks: list[Any] = []
        self.call = Call(watcher, exchange._replace(read_body=partial(_as_events, self._chunks)))

    def note(self, stream: Any, chunk: Any = None) -> None:
        """A chat's stream keeps all its chunks, with the usage that it hides from the caller."""
        with harmless():
            if self._is_chat and hasattr(stream, "chunks"):
                self._chunks += stream.chunks[len(self._chunks) :]
            elif chunk is not None:
                self._chunks.append(chunk)


def _as_events(chunks: list[Any]) -> bytes:
    events = [mapping(plain(chunk)) for chunk in chunks]
    usage: Json = {}
    for event in events:  # a provider may count the input in one chunk, and the output in another
        usage = _greatest(usage, mapping(event.get("usage")))
    return b"".join(b"data: %b\n\n" % bytes(encode(each)) for each in (*events, {"usage": usage}))


def _greatest(earlier: Any, later: Any) -> Any:
    if type(earlier) is dict and type(later) is dict:
        return earlier | {key: _greatest(earlier.get(key), later[key]) for key in later}
    return max(earlier, later) if type(earlier) is int and type(later) is int else later


def _next(step: _Function, stream: Any) -> Any:
    reading: _Reading = vars(stream)[_READING]
    try:
        chunk = step(stream)
    except Exception:  # its end, too
        reading.note(stream)
        reading.call.end()
        raise
    reading.note(stream, chunk)
    return chunk


async def _anext(step: _Function, stream: Any) -> Any:
    reading: _Reading = vars(stream)[_READING]
    try:
        chunk = await step(stream)
    except Exception:
        reading.note(stream)
        await reading.call.end_async()
        raise
    reading.note(stream, chunk)
    return chunk


def _close(close: _Function, stream: Any, /, *args: Any, **kwargs: Any) -> Any:
    reading: _Reading = vars(stream)[_READING]
    reading.note(stream)
    reading.call.end()
    return close(stream, *args, **kwargs)


async def _aclose(close: _Function, stream: Any, /, *args: Any, **kwargs: Any) -> Any:
    reading: _Reading = vars(stream)[_READING]
    reading.note(stream)
    await reading.call.end_async()
    return await close(stream, *args, **kwargs)
