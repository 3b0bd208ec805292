"""Runs with no transcript, which an agent reports itself through the MCP tools."""

from ctxwatch.clients.base import Client
from ctxwatch.events import REPORTED, Facts, Trigger, Window

MEMORY, BUDGET, CANARY = SELF_REPORTED = ("mcp-memory", "mcp-budget", "mcp-canary")


class _SelfReported(Client):
    # Their items are counted exactly, so there is nothing to scale.
    bytes_per_token = 1.0
    tokens_per_item = 0

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        return [Window(facts.window, facts.window, REPORTED)] if facts.window else []

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return [Trigger(None, REPORTED)]


class MemorySession(_SelfReported):
    name = MEMORY
    title = "MCP memory"


class BudgetRun(_SelfReported):
    has_chosen_limit = True
    name = BUDGET
    title = "MCP budget"
    loop_rule = "same-tool"


class CanaryRun(_SelfReported):
    name = CANARY
    title = "MCP estimate"
