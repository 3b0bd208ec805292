"""What Claude Code tells its hooks and its status line."""

import os
from contextlib import suppress
from typing import ClassVar

from ctxwatch.clients.hooks import (
    COMPACTED,
    COMPACTING,
    STARTED,
    STEP,
    STOP,
    SUMMARISED,
    Dialect,
    HookCall,
    StatusCall,
)
from ctxwatch.core.events import LONG_LIFETIME_MS, SHORT_LIFETIME_MS, Json, PlanUsage, now
from ctxwatch.formats.values import amount, count, epoch_time, mapping, name, string

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_CACHE_LIFETIMES_MS = {"5m": SHORT_LIFETIME_MS, "1h": LONG_LIFETIME_MS}
_PLAN_LIMITS = {"five_hour": ("", 300), "seven_day": ("", 10_080), "spend_limit": ("spend", 0)}


class ClaudeCodeDialect(Dialect):
    client = "claude-code"
    events: ClassVar = {
        "SessionStart": COMPACTED,
        "UserPromptSubmit": STEP,
        "PostToolBatch": STEP,  # once a round, and also after calls that failed to start
        "Stop": STOP,
        "PreCompact": COMPACTING,
        "SubagentStop": SUMMARISED,
    }
    other_events: ClassVar = dict.fromkeys(("PostToolUse", "PostToolUseFailure"), STEP)
    announces_compaction = True

    def read(self, payload: Json) -> HookCall:
        call = super().read(payload)
        if call.moment == SUMMARISED:
            # The client drops the summariser's own thinking.
            written = string(payload.get("last_assistant_message"))
            call.summary = written.rpartition("</analysis>")[2]
            if payload.get("agent_type") != "":  # a real subagent, not the summariser
                call.moment = None
        elif call.moment == COMPACTED and payload.get("source") != "compact":
            call.moment = STARTED
        elif agent := name(payload.get("agent_id")):
            call.run_id = f"{call.session_id}:{agent}"
            call.transcript = _subagent_file(call.transcript, agent)
        return call

    def answer(self, call: HookCall, to_user: str, to_agent: str) -> str:
        # Whatever this hook prints goes to the summariser as it is.
        return to_agent if call.moment == COMPACTING else super().answer(call, to_user, to_agent)

    def recognises_status(self, payload: Json) -> bool:
        return "exceeds_200k_tokens" in payload

    def read_status(self, payload: Json) -> StatusCall:
        call, context = StatusCall(self, payload), mapping(payload.get("context_window"))
        usage, percent = context.get("current_usage", {}), context.get("used_percentage")
        call.version = name(payload.get("version")) or None
        call.is_before_first_request = usage is None
        if "input_tokens" in mapping(usage):
            with suppress(ValueError):  # then the transcript tells
                call.used = sum(count(usage.get(key)) for key in _INPUT_COUNTS)
        # The percentage is rounded, and stops at 100.
        if call.used and isinstance(percent, int | float) and 1 <= percent < 100:
            call.works_to = [int(100 * call.used / (percent + slack)) for slack in (0.5, -0.5)]
        cache = mapping(payload.get("prompt_cache"))
        if lifetime_ms := _CACHE_LIFETIMES_MS.get(name(cache.get("ttl"))):
            call.cache = epoch_time(cache.get("expires_at")), lifetime_ms
        for key, (title, minutes) in _PLAN_LIMITS.items():
            limit = mapping(mapping(payload.get("rate_limits")).get(key))
            used, resets_at = (
                amount(limit.get("used_percentage")),
                epoch_time(limit.get("resets_at")),
            )
            if used is not None and resets_at:
                call.plan += (PlanUsage(now(), title, minutes, used, resets_at),)
        return call


def _subagent_file(parent: str, agent: str) -> str:
    """Hooks name the parent's transcript even inside a subagent."""
    file = f"agent-{os.path.basename(agent)}.jsonl"
    for folder, _, files in os.walk(os.path.join(os.path.splitext(parent)[0], "subagents")):
        if file in files:
            return os.path.join(folder, file)
    return os.path.join(os.path.dirname(parent), file)  # as before version 2.1
