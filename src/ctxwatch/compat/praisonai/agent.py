"""Listens to a PraisonAI Agent where its requests leave.

Its hooks would not do: they miss streamed turns, and every request after a tool call. So a few of
its attributes are wrapped, in a way that leaves all agents but the watched ones as they were.
"""

import functools
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from importlib import import_module
from typing import Any

from ctxwatch.core.events import Json, now
from ctxwatch.formats.model_api.answers import CHAT, RESPONSES
from ctxwatch.formats.model_api.requests import encode
from ctxwatch.formats.plain import plain
from ctxwatch.sdk.background import harmless, reader
from ctxwatch.sdk.calls import WATCHER, recorded_here, wait_for_reader, watcher_of
from ctxwatch.sdk.litellm_tap import request_of
from ctxwatch.sdk.tap import http_client_of, tap
from ctxwatch.sdk.watcher import Exchange, Watcher


def is_agent(target: object) -> bool:
    module = sys.modules.get("praisonaiagents.agent.agent")
    return module is not None and isinstance(target, module.Agent)


def tap_agent(agent: Any) -> None:
    _wrap_agent_class()
    agent._unified_dispatcher = None  # it holds the client of earlier turns


@functools.cache
def _wrap_agent_class() -> None:
    agent_type = import_module("praisonaiagents").Agent
    shared_client, make_llm = agent_type._openai_client.fget, agent_type._ensure_llm_instance

    def openai_client(agent: Any) -> Any:
        client = shared_client(agent)
        if (watcher := watcher_of(agent)) and client is not None:
            with harmless():
                client = agent._Agent__openai_client = _own_client(client, watcher)
        return client

    def llm_instance(agent: Any) -> Any:
        llm = make_llm(agent)
        if (watcher := watcher_of(agent)) and llm is not None:
            with harmless():
                tap_llm(llm, watcher)
        return llm

    agent_type._openai_client = property(openai_client)
    agent_type._ensure_llm_instance = llm_instance


def _own_client(client: Any, watcher: Watcher) -> Any:
    """All agents share one client, on which their requests could not be told apart."""
    tapped = _tapped_client_type()
    if type(client) is tapped.__base__:
        client = tapped(client.api_key, client.base_url, client.max_retries)
    vars(client)[WATCHER] = watcher
    return client


@functools.cache
def _tapped_client_type() -> Any:
    base = import_module("praisonaiagents.llm.openai_client").OpenAIClient

    def tapping(made_by: Callable[[Any], Any]) -> property:
        def get(owner: Any) -> Any:
            client = made_by(owner)  # the async one is made anew for each event loop
            with harmless():
                watcher = watcher_of(owner)
                if watcher and watcher_of(client) is not watcher and http_client_of(client):
                    vars(client)[WATCHER] = watcher
                    tap(client)
            return client

        return property(get)

    clients = {name: tapping(getattr(base, name).fget) for name in ("sync_client", "async_client")}
    return type(base.__name__, (base,), clients)


def tap_llm(llm: object, watcher: Watcher) -> None:
    """Listen to PraisonAI's `LLM`, through which an Agent reaches models by way of LiteLLM."""
    _wrap_llm_class()
    vars(llm)[WATCHER] = watcher


@functools.cache
def _wrap_llm_class() -> None:
    llm_type = import_module("praisonaiagents.llm.llm").LLM
    # The first takes a function and its keywords. The second takes them as a dict, reads the
    # stream itself, and returns a tuple that ends with the whole response.
    for name in ("_call_with_retry", "_stream_responses_api"):
        setattr(llm_type, name, _watched(getattr(llm_type, name)))
        setattr(llm_type, f"{name}_async", _watched_async(getattr(llm_type, f"{name}_async")))


def _watched(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def watched(llm: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := _LlmCall.of(llm, args, kwargs)):
            return call(llm, *args, **kwargs)
        if exchange.begin():
            reader.wait()
        try:
            with recorded_here():
                response = call(llm, *args, **kwargs)
        except Exception as error:
            exchange.end_and_wait(error)
            raise
        if kwargs.get("stream") and hasattr(response, "__next__"):
            return exchange.relay(response)
        exchange.end_and_wait(response)
        return response

    return watched


def _watched_async(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    async def watched(llm: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := _LlmCall.of(llm, args, kwargs)):
            return await call(llm, *args, **kwargs)
        if exchange.begin():
            await wait_for_reader()
        try:
            with recorded_here():
                response = await call(llm, *args, **kwargs)
        except Exception as error:
            exchange.end(error)
            raise
        if kwargs.get("stream") and hasattr(response, "__anext__"):
            return exchange.relay_async(response)
        if exchange.end(response):
            await wait_for_reader()
        return response

    return watched


class _LlmCall:
    """One call of LiteLLM, which speaks OpenAI's dialects whoever the provider is."""

    def __init__(self, watcher: Watcher, params: Json) -> None:
        self._watcher, self._sent_at = watcher, now()
        self._endpoint = CHAT if "messages" in params else RESPONSES
        self._request = request_of(params)

    @classmethod
    def of(cls, llm: object, args: tuple[Any, ...], kwargs: Json) -> "_LlmCall | None":
        params = args[0] if args and type(args[0]) is dict else kwargs
        with harmless():
            if (watcher := watcher_of(llm)) and params.keys() & {"messages", "input"}:
                return cls(watcher, params)
        return None

    def begin(self) -> bool:
        """Returns whether the caller must wait for a snapshot, as `end` does."""
        return self._watcher._sending(self._request)

    def end(self, outcome: Any) -> bool:
        """With a response, the list of a stream's chunks, or an error."""

        def body() -> bytes:
            if type(outcome) is list:
                return b"".join(b"data: %b\n\n" % bytes(encode(plain(each))) for each in outcome)
            return bytes(encode(plain(outcome[-1] if type(outcome) is tuple else outcome)))

        status = 500 if isinstance(outcome, Exception) else 200
        exchange = Exchange(self._endpoint, self._request, self._sent_at, status, body)
        return self._watcher._answered(exchange)

    def end_and_wait(self, outcome: Any) -> None:
        if self.end(outcome):
            reader.wait()

    def relay(self, stream: Any) -> Iterator[Any]:
        chunks = []
        try:
            for chunk in stream:
                chunks.append(chunk)
                yield chunk
        finally:
            self.end_and_wait(chunks)

    async def relay_async(self, stream: Any) -> AsyncIterator[Any]:
        chunks = []
        try:
            async for chunk in stream:
                chunks.append(chunk)
                yield chunk
        finally:
            waits = self.end(chunks)
        if waits:
            await wait_for_reader()
