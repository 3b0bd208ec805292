"""The registry of clients. A new agent is a folder here and a line in `REGISTRY`."""

from collections.abc import Iterator
from functools import cache

from ctxwatch.clients.base import Agent, Client, UnknownClient, load

# By name, where its class is. Each is imported on first use, so a hook loads only its own client.
REGISTRY = {
    "claude-code": "ctxwatch.clients.claude_code:ClaudeCode",
    "codex": "ctxwatch.clients.codex:Codex",
    "gemini": "ctxwatch.clients.gemini:Gemini",
    "pi": "ctxwatch.clients.pi:Pi",
    "copilot": "ctxwatch.clients.copilot:Copilot",
    "claude-desktop": "ctxwatch.clients.claude_desktop:ClaudeDesktop",
    "cursor": "ctxwatch.clients.cursor:Cursor",
    "opencode": "ctxwatch.clients.opencode:OpenCode",
    "proxy": "ctxwatch.clients.proxy:Proxy",
    "mcp-memory": "ctxwatch.clients.self_reported:MemorySession",
    "mcp-budget": "ctxwatch.clients.self_reported:BudgetRun",
    "mcp-canary": "ctxwatch.clients.self_reported:CanaryRun",
    "context-canary": "ctxwatch.clients.self_reported:CanaryHook",
    "openai": "ctxwatch.clients.programs:OpenAIProgram",
    "anthropic": "ctxwatch.clients.programs:AnthropicProgram",
    "opentelemetry": "ctxwatch.clients.programs:TracedProgram",
    "custom": "ctxwatch.clients.programs:ReportingProgram",
    "google-genai": "ctxwatch.clients.programs:GenAIProgram",
    "bedrock": "ctxwatch.clients.programs:BedrockProgram",
    "litellm": "ctxwatch.clients.programs:LiteLLMProgram",
    "praisonai": "ctxwatch.clients.programs:PraisonAgent",
}


def client_named(name: str) -> Client:
    """A newer ctxwatch may have recorded a client that this one lacks: that gets a stand-in."""
    return _instance(REGISTRY[name]) if name in REGISTRY else UnknownClient(name)


def agent_named(name: str) -> Agent | None:
    return _agent(REGISTRY[name]) if name in REGISTRY else None


def all_clients() -> Iterator[Client]:
    return map(client_named, REGISTRY)


def all_agents() -> Iterator[Agent]:
    yield from _agents(*REGISTRY.values())


def client_titles() -> dict[str, str]:
    """By name, of the clients that runs are recorded under."""
    return {client.name: client.title for client in all_clients() if client.has_runs}


@cache
def _agents(*places: str) -> list[Agent]:
    return list(filter(None, map(_agent, places)))


@cache
def _agent(place: str) -> Agent | None:
    return client if isinstance(client := _instance(place), Agent) else None


@cache
def _instance(place: str) -> Client:
    client: Client = load(place)()
    return client
