"""The agents that ctxwatch can watch. A new one is a folder here and a line in CLIENTS."""

from ctxwatch.clients.base import Client, TranscriptClient, UnknownClient
from ctxwatch.clients.claude_code import ClaudeCode
from ctxwatch.clients.codex import Codex
from ctxwatch.clients.cursor import Cursor
from ctxwatch.clients.gemini import Gemini
from ctxwatch.clients.programs import AnthropicProgram, OpenAIProgram, PraisonAgent
from ctxwatch.clients.proxy import Proxy
from ctxwatch.clients.self_reported import BudgetRun, CanaryHook, CanaryRun, MemorySession

CLIENTS: dict[str, Client] = {
    client.name: client
    for client in (
        ClaudeCode(),
        Codex(),
        Gemini(),
        Cursor(),
        Proxy(),
        MemorySession(),
        BudgetRun(),
        CanaryRun(),
        CanaryHook(),
        OpenAIProgram(),
        AnthropicProgram(),
        PraisonAgent(),
    )
}
TRANSCRIPT_CLIENTS = {
    name: client for name, client in CLIENTS.items() if isinstance(client, TranscriptClient)
}


def client_named(name: str) -> Client:
    """The client of a stored run. A newer ctxwatch may have recorded one that this one lacks."""
    return CLIENTS.get(name) or UnknownClient(name)
