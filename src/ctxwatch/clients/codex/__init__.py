"""Codex CLI: one "rollout" file per thread, in a folder per day."""

import os
from collections.abc import Iterable

from ctxwatch.clients.base import Agent, McpIdentity, part
from ctxwatch.clients.todos import TodoTool as TodoTool
from ctxwatch.core.events import (
    ASSUMED,
    CONFIGURED,
    DEFAULT,
    REPORTED,
    Facts,
    Json,
    Run,
    Trigger,
    Window,
)
from ctxwatch.formats.config_files import folders_from, home, positive_number, toml_value
from ctxwatch.formats.reader import Reader as Reader

USUAL_MODEL_WINDOW = 272_000
# Shares of the model's window: the part that Codex works to, and where it compacts.
USABLE_PERCENT = 95
COMPACT_PERCENT = 90
_RECORD_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")


class Codex(Agent):
    name = "codex"
    title = "Codex"
    bytes_per_token = 3.7
    tokens_per_item = 10
    reader = "reader:CodexReader"
    folder_variable = "CODEX_HOME"
    script_tool = "exec"
    hooks = part("hooks:CodexDialect")
    host = part("install:CodexHost")
    mcp = McpIdentity("codex", run_key="threadId", loads_on_demand=True)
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

    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        from ctxwatch.clients.codex.rollouts import later_rollouts

        return later_rollouts(path)

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        found = []
        if facts.window:
            size = round(facts.window * 100 / USABLE_PERCENT)
            found.append(Window(facts.window, size, REPORTED))
        if chosen := _setting("model_context_window", cwd):
            found.append(Window(max(1, chosen * USABLE_PERCENT // 100), chosen, CONFIGURED))
        if not facts.model or facts.model.lower().startswith(("gpt-5", "gpt-6")):
            usable = USUAL_MODEL_WINDOW * USABLE_PERCENT // 100
            found.append(Window(usable, USUAL_MODEL_WINDOW, ASSUMED))
        return found

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        usual = window.model_tokens * COMPACT_PERCENT // 100
        found = [Trigger(usual, DEFAULT)]
        if chosen := _setting("model_auto_compact_token_limit", cwd):
            found.insert(0, Trigger(min(chosen, usual), CONFIGURED))
        return found


def homes() -> list[str]:
    """The folder in use first."""
    return list(dict.fromkeys([*folders_from("CODEX_HOME"), home(".codex")]))


def _setting(key: str, cwd: str | None) -> int | None:
    folders = [os.path.join(cwd, ".codex"), homes()[0]] if cwd else [homes()[0]]
    for folder in folders:
        if value := positive_number(toml_value(os.path.join(folder, "config.toml"), key)):
            return int(value)
    return None
