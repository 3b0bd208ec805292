"""Listens to a PraisonAI Agent where its requests leave.

Its hooks would not do: they miss streamed turns, and every request after a tool call. So a few of
its attributes are wrapped, in a way that leaves all agents but the watched ones as they were.
"""

import functools
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ctxwatch.compat.praisonai.llm import WATCHER, tap_llm, watcher_of
from ctxwatch.sdk.background import harmless
from ctxwatch.sdk.tap import http_client_of, tap, watcher_on
from ctxwatch.sdk.watcher import Watcher


def is_agent(target: object) -> bool:
    module = sys.modules.get("praisonaiagents.agent.agent")
    return module is not None and isinstance(target, module.Agent)


def tap_agent(agent: Any, watcher: Watcher) -> None:
    _wrap_agent_class()
    vars(agent)[WATCHER] = watcher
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
                http, watcher = http_client_of(client), watcher_of(owner)
                if http and watcher and watcher_on(http) is not watcher:
                    tap(http, watcher)
            return client

        return property(get)

    clients = {name: tapping(getattr(base, name).fget) for name in ("sync_client", "async_client")}
    return type(base.__name__, (base,), clients)
