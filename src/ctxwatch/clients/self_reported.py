"""Runs with no transcript, which an agent reports itself through the MCP tools or a hook."""

from ctxwatch.clients.base import Client
from ctxwatch.core.events import REPORTED, Facts, Trigger, Window

MEMORY, BUDGET, CANARY = "mcp-memory", "mcp-budget", "mcp-canary"
CANARY_HOOK = "context-canary"  # also the id of its one run
SELF_REPORTED = (MEMORY, BUDGET, CANARY, CANARY_HOOK)


class _SelfReported(Client):
    # Their items are counted exactly, so there is nothing to scale.
    bytes_per_token = 1.0

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return [Trigger(None, REPORTED)]


class MemorySession(_SelfReported):
    name = MEMORY
    title = "MCP memory"
    is_self_filled = True


class BudgetRun(_SelfReported):
    has_chosen_limit = True
    name = BUDGET
    title = "MCP budget"
    loop_rule = "same-tool"


class CanaryRun(_SelfReported):
    name = CANARY
    title = "MCP estimate"


class CanaryHook(_SelfReported):
    """What Context Canary's own hook sends to the server's WebSocket."""

    name = CANARY_HOOK
    title = "Context Canary"
    counts_whole_history = True
