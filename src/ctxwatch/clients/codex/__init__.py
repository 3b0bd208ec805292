"""Codex CLI: one "rollout" file per thread, in a folder per day."""

import os
from collections.abc import Iterable

from ctxwatch.clients.base import Agent, McpIdentity, part
from ctxwatch.clients.codex import limits
from ctxwatch.clients.codex.folders import homes as homes
from ctxwatch.core.events import THINKING, Facts, Json, Naming, Run, Trigger, Window

_RECORD_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")


class Codex(Agent):
    name = "codex"
    title = "Codex"
    bytes_per_token = 3.7
    tokens_per_item = 10
    reader = "reader:CodexReader"
    silently_clears = (THINKING,)  # at each new turn
    folder_variable = "CODEX_HOME"
    script_tool = "exec"
    calls = part("calls:CodexCalls")
    hooks = part("hooks:CodexDialect")
    host = part("install:CodexHost")
    remedies = part("remedies:CodexRemedies")
    mcp = McpIdentity("codex", run_key="threadId", loads_on_demand=True)
    telemetry = part("telemetry:CodexTelemetry")
    todos = part("todos:CodexTodos")

    def folders(self) -> list[str]:
        kinds = ("sessions", "archived_sessions")
        return [os.path.join(folder, kind) for folder in homes() for kind in kinds]

    def is_transcript(self, path: str) -> bool:
        return path.endswith((".jsonl", ".jsonl.zst"))

    def recognises(self, record: Json) -> bool:
        if record.get("type") in _RECORD_TYPES:
            return "payload" in record
        # The first versions wrote a bare header, and then bare items.
        return "type" not in record and "id" in record and "instructions" in record

    def supersedes(self, path: str, other: str) -> bool:
        from ctxwatch.clients.codex.rollouts import is_later_rollout

        return is_later_rollout(path, other)

    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        from ctxwatch.clients.codex.rollouts import later_rollouts

        return later_rollouts(path)

    def titles(self) -> dict[str, Naming]:
        from ctxwatch.clients.codex.titles import thread_names

        return thread_names()

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        return limits.windows(facts, cwd)

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return limits.triggers(facts, cwd, window)
