"""Runs that `ctxwatch proxy` records: the tool traffic between one client and its MCP servers."""

import re

from ctxwatch.clients import agent_named, all_clients
from ctxwatch.clients.base import Client
from ctxwatch.core.events import ASSUMED, Facts, Trigger, Window
from ctxwatch.core.settings import Settings

PROXY = "proxy"
BYTES_PER_TOKEN = 3.5


class Proxy(Client):
    """`Facts.version` holds the name and version of the program that started the proxies."""

    name = PROXY
    title = "MCP proxy"
    bytes_per_token = BYTES_PER_TOKEN
    tokens_per_item = 10
    gauge_note = "A proxy's gauge is an estimate of tool traffic only, and may span several chats."

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return [Trigger(None, ASSUMED)]


def idle_ms(settings: Settings) -> int:
    return round(settings.proxy_idle_minutes * 60_000)


def client_greeting_as(greeting: str) -> Client | None:
    """By the name that it gives an MCP server."""
    name = greeting.lower()
    # Whole words only, or "pipecat" would pass for "pi".
    rests = ((c, name.removeprefix(c.mcp.greeting)) for c in all_clients() if c.mcp)
    return next((c for c, rest in rests if rest != name and not rest[:1].isalpha()), None)


def greetings_by_mark() -> dict[str, str]:
    """By the key that a client adds to the `_meta` of its calls."""
    return {c.mcp.mark: c.mcp.greeting for c in all_clients() if c.mcp and c.mcp.mark}


def client_behind(facts: Facts) -> str:
    """The program that started a run's proxies: by our name for it, else by its own."""
    greeting = re.sub(r" v?\d\S*$", "", facts.version or "") or "unknown client"
    client = client_greeting_as(greeting)
    return client.name if client else greeting


def is_alerted_elsewhere(facts: Facts) -> bool:
    """Whether a transcript shows the same calls, with the results that alerts are raised by."""
    agent = agent_named(client_behind(facts))
    return bool(agent and agent.logs_tool_results)


def tool_name(server: str, tool: str) -> str:
    """As Claude Code and Codex spell it, so that runs of different clients compare."""
    return f"mcp__{server}__{tool}"


def split_name(tool: str) -> tuple[str, str] | None:
    """The server and the tool in `mcp__server__tool`, or in Gemini CLI's `mcp_server_tool`."""
    separator = "__" if tool.startswith("mcp__") else "_"
    prefix, *parts = tool.split(separator, 2)
    return (parts[0], parts[1]) if prefix == "mcp" and len(parts) == 2 and all(parts) else None
