"""Gemini CLI: a chat is one JSON document in older versions, and a change log in newer ones."""

import os
from collections.abc import Iterable

from ctxwatch.clients.base import Agent, McpIdentity, part
from ctxwatch.clients.gemini import settings
from ctxwatch.clients.todos import TodoTool
from ctxwatch.core.events import CONFIGURED, DEFAULT, Facts, Json, Run, Trigger, Window
from ctxwatch.formats.config_files import folders_from, home, positive_number
from ctxwatch.formats.config_files import load_json as load_json
from ctxwatch.formats.values import mapping as mapping

WINDOW = 1_048_576
GEMMA_WINDOW = 256_000
COMPRESSION_SHARE = 0.5


class Gemini(Agent):
    name = "gemini"
    title = "Gemini CLI"
    unlogged_calls = "Gemini CLI's unlogged calls for summaries and its web tools"
    bytes_per_token = 3.7
    tokens_per_item = 10
    reader = "reader:GeminiReader"
    folder_variable = "GEMINI_CLI_HOME"
    side_files = ("logs.json", "projects.json")
    hooks = part("hooks:GeminiDialect")
    host = part("install:GeminiHost")
    remedies = part("remedies:GeminiRemedies")
    mcp = McpIdentity("gemini-cli")
    todos = TodoTool("write_todos", "todos", "description")

    def folders(self) -> list[str]:
        in_sandbox = home(".cache", ".gemini")  # macOS's sandbox may not write to the usual folder
        return [os.path.join(folder, "tmp") for folder in (*homes(), in_sandbox)]

    def is_transcript(self, path: str) -> bool:
        folder = os.path.dirname(path)
        if "chats" not in (os.path.basename(folder), os.path.basename(os.path.dirname(folder))):
            return False
        # Resuming an old chat copies its document into a change log of the same name.
        return path.endswith(".jsonl") or (
            path.endswith(".json") and not os.path.exists(path + "l")
        )

    def recognises(self, record: Json) -> bool:
        is_header = "projectHash" in record or "startTime" in record or "messages" in record
        return is_header and "sessionId" in record and "type" not in record

    def supersedes(self, path: str, other: str) -> bool:
        return path == f"{other}l"  # the log that carries a document on

    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        folder = os.path.join(os.path.dirname(path), os.path.basename(run.id))
        _, _, files = next(os.walk(folder), (folder, [], []))
        return filter(self.is_transcript, (os.path.join(folder, file) for file in files))

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        size = GEMMA_WINDOW if (facts.model or "").lower().startswith("gemma-4") else WINDOW
        return [Window(size, size, DEFAULT)]

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        layers = settings.layers(homes()[0], cwd)
        share = positive_number(settings.lookup(layers, "model", "compressionThreshold")[0])
        found = [Trigger(int(window.tokens * min(share, 1)), CONFIGURED)] if share else []
        return [*found, Trigger(int(window.tokens * COMPRESSION_SHARE), DEFAULT)]


def homes() -> list[str]:
    """The folder in use first."""
    moved = [os.path.join(folder, ".gemini") for folder in folders_from("GEMINI_CLI_HOME")]
    return list(dict.fromkeys([*moved, home(".gemini")]))
